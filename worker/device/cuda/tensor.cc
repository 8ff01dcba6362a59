#include "worker/device/cuda/byte_product.h"
#include "worker/device/cuda/families.h"
#include "worker/device/cuda/launch_residues.h"

namespace tilewise {
namespace {

class CudaTensor final : public TensorKernels {
 public:
  explicit CudaTensor(CudaStream& stream) : stream_(stream), multiplier_(stream) {}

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

 private:
  CudaStream& stream_;
  ByteMultiplier multiplier_;
};

}  // namespace

std::unique_ptr<TensorKernels> NewCudaTensor(CudaStream& stream) {
  return std::make_unique<CudaTensor>(stream);
}

}  // namespace tilewise
