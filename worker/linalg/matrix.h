// Local and distributed matrices in device memory.
#pragma once

#include "core/distribution.h"
#include "core/view.h"

namespace tilewise {

// One rank's view of a distributed matrix, or of a window of one. It owns nothing.
template <typename Byte>
struct BasicDistView {
  Distribution distribution;
  int rank = 0;
  BasicView<Byte> local;

  operator BasicDistView<const std::byte>() const
    requires(!std::is_const_v<Byte>)
  {
    return {distribution, rank, local};
  }

  ScalarType type() const { return local.type; }
  Shape shape() const { return distribution.shape(); }
  BasicDistView Sub(Rect rect) const {
    return {distribution.Sub(rect), rank, local.Sub(distribution.LocalRect(rect, rank))};
  }
};

using DistView = BasicDistView<std::byte>;
using ConstDistView = BasicDistView<const std::byte>;

// op(matrix), with no element moved.
struct Operand {
  ConstDistView matrix;
  Op op = Op::kNone;

  ScalarType type() const { return matrix.type(); }
  Shape shape() const { return Apply(op, matrix.shape()); }
  Distribution distribution() const { return matrix.distribution.After(op); }
  // `rect` is in op(matrix)'s indices.
  Operand Sub(Rect rect) const {
    if (op != Op::kNone) rect = {rect.col, rect.row, rect.cols, rect.rows};
    return {matrix.Sub(rect), op};
  }
  // The adjoint, as far as an op can say it: that of a transpose still lacks a conjugation.
  Operand Turned() const { return {matrix, op == Op::kNone ? Op::kAdjoint : Op::kNone}; }
};

}  // namespace tilewise
