#include "worker/device/accuracy_kernels.h"
#include "worker/device/cuda/families.h"
#include "worker/device/cuda/launch_accuracy.h"
#include "worker/device/cuda/launch_probes.h"

namespace tilewise {
namespace {

class CudaProbes final : public verify::ProbeKernels {
 public:
  explicit CudaProbes(CudaStream& stream) : ProbeKernels(stream), stream_(stream) {}

  void FillProbe(GlobalIndices indices, double scale, View x) override {
    stream_.Launch("the probe kernel", gpu::FillProbe, indices, scale, x);
  }

  void AddProduct(Coefficient alpha, const verify::Piece& a, ConstView x, View y) override {
    stream_.Launch("the probe product kernel", gpu::AddProbeProduct, alpha, a, x, y);
  }

  void AddRowSquares(const verify::Piece& a, ConstView x, View y) override {
    stream_.Launch("the row norm kernel", gpu::AddRowSquares, a, x, y);
  }

  void FindWorst(ConstView y, View worst) override {
    stream_.Launch("the residual kernel", gpu::FindWorstRatio, y, worst);
  }

 private:
  CudaStream& stream_;
};

class CudaAccuracy final : public AccuracyKernels {
 public:
  explicit CudaAccuracy(CudaStream& stream)
      : AccuracyKernels(stream), stream_(stream), probes_(stream) {}

  void SumSquares(ConstView a, View sums) override {
    stream_.Launch("the norm kernel", gpu::SumSquares, a, sums);
  }

  void DivideColumns(ConstView divisors, View a) override {
    stream_.Launch("the column scaling kernel", gpu::DivideColumns, divisors, a);
  }

  void DoubledProduct(Op op, ConstView a, ConstView x, View terms) override {
    stream_.Launch("the double-double product kernel", gpu::DoubledProduct, op, a, x, terms);
  }

  verify::ProbeKernels& probes() override { return probes_; }

 private:
  CudaStream& stream_;
  CudaProbes probes_;
};

}  // namespace

std::unique_ptr<AccuracyKernels> NewCudaAccuracy(CudaStream& stream) {
  return std::make_unique<CudaAccuracy>(stream);
}

}  // namespace tilewise
