#include "worker/device/array_kernels.h"
#include "worker/device/cuda/families.h"
#include "worker/device/cuda/launch_arrays.h"

namespace tilewise {
namespace {

class CudaArrays final : public ArrayKernels {
 public:
  explicit CudaArrays(CudaStream& stream) : stream_(stream) {}

  void Random(uint64_t seed, RandomLaw law, const Positions& positions, View to) override {
    if (to.empty()) return;
    gpu::Random(stream_.Use(), seed, law, positions, to);
    stream_.Check("the random number kernel", cudaGetLastError());
  }

 private:
  CudaStream& stream_;
};

}  // namespace

std::unique_ptr<ArrayKernels> NewCudaArrays(CudaStream& stream) {
  return std::make_unique<CudaArrays>(stream);
}

}  // namespace tilewise
