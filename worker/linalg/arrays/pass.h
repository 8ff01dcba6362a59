// Lines up the operands of element-wise work and reductions, panel by panel. Collective.
#pragma once

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/arrays/passes.h"
#include "worker/device/array_kernels.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Visits the panels of a matrix in turn, with a chance to cancel between them. An empty one has
// none.
absl::Status ForEachPanel(Context& ctx, Shape shape, Cut cut, Index width,
                          absl::FunctionRef<absl::Status(Rect)> visit);

// A program's value at each position of its operands, with rows, columns and numbers broadcast.
struct Computed {
  Shape shape() const;
  std::vector<PassOperand> PassOperands() const;

  const Program& program;
  std::span<const Operand> operands;
};

// Visits this rank's elements of each panel of `over`, with their place among all of its elements.
absl::Status ForEachPanel(Context& ctx, const Computed& computed, const Distribution& over,
                          const CopyStrategy& pass,
                          absl::FunctionRef<absl::Status(Rect, const Elements&)> visit);

// A row, a column or a number, with each element on every rank that will need it.
struct Broadcast {
  // Copies the operand only if it is not there already.
  static absl::StatusOr<Broadcast> Over(Context& ctx, const Operand& operand,
                                        const Distribution& to);

  Scratch copy;
  Strided local;  // by `to`'s local indices
};

// `mine` has an element for each of this rank's rows of `a`. Returns them by the rows of the column
// `to`, with one column for each part of `a.cols`; nothing on a rank that has none of `to`.
absl::StatusOr<Scratch> GatherParts(Context& ctx, const Distribution& a, ConstView mine,
                                    const Distribution& to);

}  // namespace tilewise
