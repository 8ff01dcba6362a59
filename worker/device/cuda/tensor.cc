#include <optional>

#include "worker/device/cuda/byte_product.h"
#include "worker/device/cuda/families.h"
#include "worker/device/cuda/launch_residues.h"

namespace tilewise {
namespace {

class CudaTensor final : public TensorKernels {
 public:
  explicit CudaTensor(CudaStream& stream) : stream_(stream), multiplier_(stream) {}

  void TakeNorms(const LineSet& lines, double* norms, double* unevenness) override {
    stream_.Launch("the kernel of norms", gpu::TakeLineNorms, lines, norms, unevenness);
  }

  void Measure(const LineSet& lines, double* largest, double* fineness) override {
    stream_.Launch("the measuring kernel", gpu::MeasureLines, lines, largest, fineness);
  }

  void Gauge(const LineSet& lines, const double* norms, const BytePlanes& to) override {
    stream_.Launch("the gauging kernel", gpu::GaugeLines, lines, norms, to);
  }

  void Split(const LineSet& lines, LineScales scales, const ResidueSystem& system,
             const BytePlanes& to) override {
    stream_.Launch("the residue kernel", gpu::SplitLines, lines, scales, system, to);
  }

  void Multiply(const BytePlanes& a, const BytePlanes& b, bool accumulate,
                const SumPlanes& sums) override {
    if (stream_.status().ok()) stream_.Fail(multiplier_.Queue(a, b, accumulate, sums));
  }

  void FindLeast(const SumPlanes& sums, int32_t* least) override {
    stream_.Launch("the minimum kernel", gpu::FindLeastSum, sums, least);
  }

  void Shrink(const ResidueSystem& system, const SumPlanes& sums) override {
    stream_.Launch("the remainder kernel", gpu::ShrinkSums, system, sums);
  }

  void Rebuild(const ResidueSystem& system, const SumPlanes& sums, LineScales rows, LineScales cols,
               const Blend& result) override {
    stream_.Launch("the rebuilding kernel", gpu::RebuildSums, system, sums, rows, cols, result);
  }

  int sum_bytes() override { return ProductPairs() > 0 ? 1 : TensorKernels::sum_bytes(); }

  void MultiplyAndRebuild(const ResidueSystem& system, const BytePlanes& a, const BytePlanes& b,
                          const SumPlanes& sums, LineScales rows, LineScales cols,
                          const Blend& result) override {
    if (ProductPairs() == 0 || !gpu::ResiduePlanes::Takes(system)) {
      return TensorKernels::MultiplyAndRebuild(system, a, b, sums, rows, cols, result);
    }
    if (!stream_.status().ok()) return;
    const gpu::ResiduePlanes residues(sums);
    stream_.Check("the product of residues",
                  gpu::MultiplyToResidues(stream_.Use(), ProductPairs(), system, a, b, residues));
    stream_.Launch("the joining kernel", gpu::RebuildResidues, system, residues, rows, cols,
                   result);
  }

 private:
  int ProductPairs() {
    stream_.gpu().Select();
    if (!product_pairs_) product_pairs_ = gpu::CountProductPairs();
    return *product_pairs_;
  }

  CudaStream& stream_;
  ByteMultiplier multiplier_;
  std::optional<int> product_pairs_;
};

}  // namespace

std::unique_ptr<TensorKernels> NewCudaTensor(CudaStream& stream) {
  return std::make_unique<CudaTensor>(stream);
}

}  // namespace tilewise
