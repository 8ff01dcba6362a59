#include "worker/device/cuda/families.h"
#include "worker/device/cuda/launch_elements.h"

namespace tilewise {
namespace {

class CudaElements final : public ElementKernels {
 public:
  explicit CudaElements(CudaStream& stream) : ElementKernels(stream), stream_(stream) {}

  void Fill(Coefficient value, View to) override {
    stream_.Launch("the fill kernel", gpu::Fill, value, to);
  }

  void Axpby(Coefficient alpha, Op op, ConstView from, Coefficient beta, View to) override {
    gpu::Axpby(stream_.Use(),
               {alpha, beta, /*transpose=*/op != Op::kNone, /*conjugate=*/op == Op::kAdjoint}, from,
               to);
    stream_.Check("the axpby kernel", cudaGetLastError());
  }

  void Conjugate(View view) override {
    gpu::Axpby(stream_.Use(), {.conjugate = true}, view, view);
    stream_.Check("the conjugation kernel", cudaGetLastError());
  }

  void CopyRuns(ConstView from, View to, std::span<const Run> rows, std::span<const Run> cols,
                bool accumulate) override {
    stream_.Launch("the copy kernel", gpu::CopyRuns, from, to, rows, cols, accumulate);
  }

 private:
  CudaStream& stream_;
};

}  // namespace

std::unique_ptr<ElementKernels> NewCudaElements(CudaStream& stream) {
  return std::make_unique<CudaElements>(stream);
}

}  // namespace tilewise
