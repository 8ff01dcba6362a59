#include "worker/device/accuracy_kernels.h"
#include "worker/device/cuda/families.h"
#include "worker/device/cuda/launch_accuracy.h"

namespace tilewise {
namespace {

class CudaAccuracy final : public AccuracyKernels {
 public:
  explicit CudaAccuracy(CudaStream& stream) : stream_(stream) {}

  void SumSquares(ConstView a, View sums) override {
    gpu::SumSquares(stream_.Use(), a, sums);
    stream_.Check("the norm kernel", cudaGetLastError());
  }

  void DivideColumns(ConstView divisors, View a) override {
    gpu::DivideColumns(stream_.Use(), divisors, a);
    stream_.Check("the column scaling kernel", cudaGetLastError());
  }

  void ClearBelow(ConstView heights, View a) override {
    gpu::ClearBelow(stream_.Use(), heights, a);
    stream_.Check("the clearing kernel", cudaGetLastError());
  }

  void DoubledProduct(Op op, ConstView a, ConstView x, View terms) override {
    gpu::DoubledProduct(stream_.Use(), op, a, x, terms);
    stream_.Check("the double-double product kernel", cudaGetLastError());
  }

 private:
  CudaStream& stream_;
};

}  // namespace

std::unique_ptr<AccuracyKernels> NewCudaAccuracy(CudaStream& stream) {
  return std::make_unique<CudaAccuracy>(stream);
}

}  // namespace tilewise
