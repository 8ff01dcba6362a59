#include "worker/device/cuda/families.h"
#include "worker/device/cuda/launch_indexing.h"
#include "worker/device/index_kernels.h"

namespace tilewise {
namespace indexing {
namespace {

class CudaIndexing final : public IndexKernels {
 public:
  explicit CudaIndexing(CudaStream& stream) : IndexKernels(stream), stream_(stream) {}

  void Enumerate(const Selection& slice, const GlobalIndices& indices, View to) override {
    stream_.Launch("the enumerating kernel", gpu::Enumerate, slice, indices, to);
  }

  void FindOutside(const Selection& list, View first) override {
    stream_.Memset(first.data, 0xFF, first.bytes());
    stream_.Launch("the check of indices", gpu::FindOutside, list, first);
  }

  void Locate(const Selection& selection, const Axis& axis, View owners, View locals) override {
    stream_.Launch("the locating kernel", gpu::Locate, selection, axis, owners, locals);
  }

  void Gather(const Strided& from, const Chosen& chosen, View to) override {
    stream_.Launch("the gather kernel", gpu::Gather, from, chosen, to);
  }

  void Scatter(const Strided& values, const Chosen& chosen, bool accumulate, View to,
               View work) override {
    stream_.Launch("the scatter kernel", [&](cudaStream_t handle) {
      stream_.Check("CUB's sort", gpu::Scatter(handle, values, chosen, accumulate, to, work));
    });
  }

  void FindNonzero(ConstView from, Index first, View positions, View count, View work) override {
    stream_.Launch("the nonzero kernel", gpu::FindNonzero, from, first, positions, count, work);
  }

  void Sort(const Sorting& how, const Strided& from, View values, View positions,
            View work) override {
    stream_.Launch("the sort kernels", [&](cudaStream_t handle) {
      stream_.Check("CUB's sort", gpu::Sort(handle, how, from, values, positions, work));
    });
  }

  void Search(const Searching& how, const Strided& sorted, Index length, const Strided& values,
              View to) override {
    stream_.Launch("the search kernel", gpu::Search, how, sorted, length, values, to);
  }

  void Scan(const Scanning& how, const Strided& from, ConstView before, View to,
            View work) override {
    stream_.Launch("the scan kernels", gpu::Scan, how, from, before, to, work);
  }

 private:
  CudaStream& stream_;
};

}  // namespace
}  // namespace indexing

std::unique_ptr<IndexKernels> NewCudaIndexing(CudaStream& stream) {
  return std::make_unique<indexing::CudaIndexing>(stream);
}

}  // namespace tilewise
