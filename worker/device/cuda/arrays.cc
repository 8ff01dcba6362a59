#include "worker/device/array_kernels.h"
#include "worker/device/cuda/families.h"
#include "worker/device/cuda/launch_arrays.h"

namespace tilewise {
namespace {

class CudaArrays final : public ArrayKernels {
 public:
  explicit CudaArrays(CudaStream& stream) : stream_(stream) {}

  void Random(uint64_t seed, RandomDistribution distribution, const Positions& positions,
              View to) override {
    if (to.empty()) return;
    gpu::Random(stream_.Use(), seed, distribution, positions, to);
    stream_.Check("the random number kernel", cudaGetLastError());
  }

  void KeepBand(Band band, const Positions& positions, ConstView from, View to) override {
    if (to.empty()) return;
    gpu::KeepBand(stream_.Use(), band, positions, from, to);
    stream_.Check("the triangle kernel", cudaGetLastError());
  }

  void Reduce(LineReduction how, const Elements& terms, View to) override {
    if (to.empty()) return;
    gpu::Reduce(stream_.Use(), how, terms, to);
    stream_.Check("the reduction kernel", cudaGetLastError());
  }

 private:
  void RunEvaluate(const Elements& elements, View to) override {
    gpu::Evaluate(stream_.Use(), elements, to);
    stream_.Check("the element-wise kernel", cudaGetLastError());
  }

  CudaStream& stream_;
};

}  // namespace

std::unique_ptr<ArrayKernels> NewCudaArrays(CudaStream& stream) {
  return std::make_unique<CudaArrays>(stream);
}

}  // namespace tilewise
