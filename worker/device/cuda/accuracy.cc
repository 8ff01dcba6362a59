#include "worker/device/accuracy_kernels.h"
#include "worker/device/cuda/families.h"
#include "worker/device/cuda/launch_accuracy.h"
#include "worker/device/cuda/launch_probes.h"

namespace tilewise {
namespace {

class CudaProbes final : public verify::ProbeKernels {
 public:
  explicit CudaProbes(CudaStream& stream) : stream_(stream) {}

  void FillProbe(GlobalIndices indices, double scale, View x) override {
    gpu::FillProbe(stream_.Use(), indices, scale, x);
    stream_.Check("the probe kernel", cudaGetLastError());
  }

  void AddProduct(Coefficient alpha, const verify::Piece& a, ConstView x, View y) override {
    gpu::AddProbeProduct(stream_.Use(), alpha, a, x, y);
    stream_.Check("the probe product kernel", cudaGetLastError());
  }

  void AddRowSquares(const verify::Piece& a, ConstView x, View y) override {
    gpu::AddRowSquares(stream_.Use(), a, x, y);
    stream_.Check("the row norm kernel", cudaGetLastError());
  }

  void FindWorst(ConstView y, View worst) override {
    gpu::FindWorstRatio(stream_.Use(), y, worst);
    stream_.Check("the residual kernel", cudaGetLastError());
  }

 private:
  CudaStream& stream_;
};

class CudaAccuracy final : public AccuracyKernels {
 public:
  explicit CudaAccuracy(CudaStream& stream) : stream_(stream), probes_(stream) {}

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
