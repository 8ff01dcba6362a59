// Where a cyclic step works, which its plan and its algorithm must agree on. Pure.
#pragma once

#include "core/distribution.h"

namespace tilewise {

// The distribution in which the result is computed: its own if no column of it is split.
inline Distribution WholeColumns(const PoolShape& pool, const Distribution& result) {
  return result.rows.parts() == 1 ? result : pool.Distribute(result.shape(), Layout::kWide);
}

// Whether the kernels can read op(A), of `shape`, as it is stored. A row serves as a strided
// column.
constexpr bool ReadableInRing(ScalarType type, Op op, Shape shape) {
  return op == Op::kNone || (shape.cols == 1 && (op == Op::kTranspose || !IsComplex(type)));
}

}  // namespace tilewise
