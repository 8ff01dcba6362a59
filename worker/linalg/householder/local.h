// Small operations on a rank's own part of a matrix.
#pragma once

#include <algorithm>
#include <optional>

#include "worker/device/lapack.h"
#include "worker/linalg/context.h"

namespace tilewise {

// `from` is dealt as `to` is, and may be its local part.
inline void CopyTrapezoid(Context& ctx, Trapezoid part, ConstView from, const DistView& to,
                          double factor = 1) {
  ctx.stream().lapack().CopyTrapezoid(part, to.distribution, to.rank, factor, from, to.local);
}

// The diagonal of a square matrix, as one row.
inline View DiagonalOf(View square) {
  return {square.data, square.type, 1, square.cols, square.ld + 1};
}

// The first rows of a matrix, as many as it has columns.
template <typename Byte>
BasicDistView<Byte> TopSquare(const BasicDistView<Byte>& matrix) {
  return matrix.Sub({0, 0, matrix.shape().cols, matrix.shape().cols});
}

// The rows and columns of a matrix from (first, first) on, `cols` wide. They end `band` rows
// below the diagonal.
inline Rect FromDiagonal(Shape shape, Index first, Index cols,
                         std::optional<Index> band = std::nullopt) {
  return {first, first, std::min(shape.rows - first, cols + band.value_or(shape.rows)), cols};
}

}  // namespace tilewise
