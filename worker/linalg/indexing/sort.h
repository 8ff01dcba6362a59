// A stable sort of each line of a matrix. Collective.
#pragma once

#include "absl/status/status.h"
#include "worker/linalg/context.h"

namespace tilewise::indexing {

struct SortOptions {
  int axis = 0;
  bool descending = false;
  // The output is where each element came from.
  bool positions = false;
};

absl::Status Sort(Context& ctx, const SortOptions& options, const Operand& a, const DistView& to);

}  // namespace tilewise::indexing
