// Reads the operands and selections of the indexing steps, for their plans and on the ranks.
#pragma once

#include <string_view>

#include "core/indexing/picks.h"
#include "core/plan/planner.h"

namespace tilewise::indexing {

// A row or a column, as a column.
inline Distribution AsColumn(const Distribution& vector) {
  return vector.cols.size == 1 ? vector : vector.Transposed();
}

absl::Status CheckVector(std::string_view label, Shape shape);

// Of a valid selection from `size` positions. `list` is the distribution of its indices, if any.
Pick PickOf(const v1::Selection& selection, Index size, const std::optional<Distribution>& list);

// Adds an output of a's shape, in a layout that leaves `a` in place if there is one.
absl::StatusOr<Distribution> AddOutputBeside(Planner& planner, ScalarType type,
                                             const Distribution& a);

// Adds the step's cost in bytes, and names its algorithm by whether anything travels.
absl::Status Conclude(Planner& planner, std::string_view travelling, const Distribution& output,
                      Cost cost);

}  // namespace tilewise::indexing
