// The local kernels that choose, move and order elements: Stream::indexing().
//
// All take the six stored types. The caller has checked shapes, types and indices, and calls none
// with an empty output. `work` is packed and has the bytes that core/indexing/sort_bytes.h gives.
// Every default works on the host.
#pragma once

#include "worker/device/index_arguments.h"
#include "worker/device/stream.h"

namespace tilewise {

class IndexKernels {
 public:
  explicit IndexKernels(Stream& stream) : stream_(stream) {}
  virtual ~IndexKernels() = default;

  // to[i] = slice(indices(i)), in an int64 column.
  virtual void Enumerate(const indexing::Selection& slice, const GlobalIndices& indices, View to);
  // Sets the one int64 `first` to the first i whose index is out of bounds, or to −1.
  virtual void FindOutside(const indexing::Selection& list, View first);
  // For each selected index of `axis`, adds its part times the axis's stride to `owners`, and puts
  // its local index in `locals`. Both are int64 columns.
  virtual void Locate(const indexing::Selection& selection, const Axis& axis, View owners,
                      View locals);

  // to = from[chosen]
  virtual void Gather(const Strided& from, const indexing::Chosen& chosen, View to);
  // to[chosen] = values, or += if `accumulate`, row after row. `work` has ScatterBytes for each
  // list, or for the points. It may be empty if no position repeats.
  virtual void Scatter(const Strided& values, const indexing::Chosen& chosen, bool accumulate,
                       View to, View work);
  // Lists first + i for each element i of the column `from` that is not 0, at the top of
  // `positions`, which is as long. The one int64 `count` says how many. `work` has ScanBytes.
  virtual void FindNonzero(ConstView from, Index first, View positions, View count, View work);

  // A stable sort of each line. One of the outputs may be empty. `work` has SortBytes.
  virtual void Sort(const indexing::Sorting& how, const Strided& from, View values, View positions,
                    View work);
  // to = where each value would go among the elements of the column `sorted`.
  virtual void Search(const indexing::Searching& how, const Strided& sorted, Index length,
                      const Strided& values, View to);
  // The running sums or products of each line, the same on each call. Unless `before` is empty, it
  // is packed, and each line goes on from its element there. `work` has ScanBytes.
  virtual void Scan(const indexing::Scanning& how, const Strided& from, ConstView before, View to,
                    View work);

 protected:
  Stream& stream() const { return stream_; }

 private:
  Stream& stream_;
};

}  // namespace tilewise
