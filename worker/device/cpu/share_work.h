// Shares a pass over memory among the threads that the rank gives to BLAS.
#pragma once

#include <cblas.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/shape.h"

namespace tilewise {

// Calls work(begin, end) on consecutive ranges of the tasks, which touch `elements` in all.
inline void ShareWork(Index tasks, Index elements, absl::FunctionRef<void(Index, Index)> work) {
  // Less work than this does not pay for starting a thread.
  constexpr Index kMinElementsPerThread = Index{1} << 18;
  const Index threads =
      std::clamp<Index>(elements / kMinElementsPerThread, 1, openblas_get_num_threads());
  const Index share = CeilDiv(tasks, threads);
  std::vector<std::jthread> others;
  for (Index begin = share; begin < tasks; begin += share) {
    others.emplace_back(work, begin, std::min(tasks, begin + share));
  }
  work(0, share);
}

// Calls visit(column, first row, rows) on pieces of columns that cover a matrix that is not empty.
template <typename Visitor>
void ShareColumns(Shape shape, Visitor visit) {
  ShareWork(shape.elements(), shape.elements(), [&](Index begin, Index end) {
    for (Index j = begin / shape.rows; j * shape.rows < end; ++j) {
      const Index first = std::max<Index>(0, begin - j * shape.rows);
      visit(j, first, std::min(shape.rows, end - j * shape.rows) - first);
    }
  });
}

}  // namespace tilewise
