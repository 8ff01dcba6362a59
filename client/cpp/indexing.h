// Choosing, moving and ordering elements of any type. A vector operand is a column. Any of these
// steps goes into a job, or runs alone by Compute.
#pragma once

#include <variant>

#include "client/cpp/elements.h"

namespace tilewise {

// The positions start, start + step and so on, which all lie within the axis.
struct Slice {
  Index start = 0;
  Index count = 0;
  Index step = 1;
};

// All positions of an axis, a slice, or an int64 row or column, whose negative indices count from
// the end.
using Selection = std::variant<std::monostate, Slice, Operand>;

struct Selected {
  Selection rows = {};
  Selection cols = {};
  // The vector of the elements (rows[i], cols[i]), in place of each row with each column.
  bool pointwise = false;
};

Step TakeStep(const Operand& a, const Selected& selected);
// `a` with the selected elements replaced by `values`, which are broadcast. The last value for a
// position stays. With `accumulate`, all are added to it.
Step PutStep(const Operand& a, const Selected& selected, const Operand& values,
             bool accumulate = false);
// The vector of the positions i·columns + j of the `count` elements that are not 0.
Step NonzeroStep(const Operand& a, Index count);
// Both shapes are read row after row.
Step ReshapeStep(const Operand& a, Shape shape);
// The int64 vector 0, 1, …, count − 1.
Step RangeStep(Index count);

struct SortOptions {
  // 0 sorts each column, and 1 each row.
  int axis = 0;
  bool descending = false;
  // Gives the int64 position in its line that each element came from.
  bool positions = false;
};

// Stable, with NaN as the largest value.
Step SortStep(const Operand& a, const SortOptions& options = {});
// Where each value would go in an ascending vector: before its equals, or to their right.
Step SearchSortedStep(const Operand& sorted, const Operand& values, Side side = Side::kLeft);
// Running sums or products down each column (axis 0) or along each row. Those of bool are int64.
Step CumulativeSumStep(const Operand& a, int axis = 0);
Step CumulativeProductStep(const Operand& a, int axis = 0);

}  // namespace tilewise
