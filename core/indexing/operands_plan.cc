#include "core/indexing/operands_plan.h"

#include "absl/strings/str_cat.h"
#include "core/arrays/passes.h"

namespace tilewise::indexing {

absl::Status CheckVector(std::string_view label, Shape shape) {
  if (shape.rows == 1 || shape.cols == 1) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(label, " is ", ToString(shape), "; it must be one row or one column"));
}

Pick PickOf(const v1::Selection& selection, Index size, const std::optional<Distribution>& list) {
  if (list) return {.count = list->shape().elements(), .list = AsColumn(*list)};
  if (!selection.has_slice()) return Pick::All(size);
  const v1::Slice& slice = selection.slice();
  return {slice.count() > 0 ? slice.start() : 0, slice.count() > 1 ? slice.step() : 1,
          slice.count()};
}

absl::StatusOr<Distribution> AddOutputBeside(Planner& planner, ScalarType type,
                                             const Distribution& a) {
  const PoolShape& pool = planner.pool();
  for (const Layout layout : {pool.ChooseLayout(a.shape()), Layout::kGrid, Layout::kTall,
                              Layout::kWide, Layout::kReplicated}) {
    if (Aligned(a, pool.Distribute(a.shape(), layout))) {
      return planner.AddOutput(type, a.shape(), layout);
    }
  }
  return planner.AddOutput(type, a.shape());
}

absl::Status Conclude(Planner& planner, std::string_view travelling, const Distribution& output,
                      Cost cost) {
  planner.SetAlgorithm(cost.received == 0 ? "local" : travelling, output, 0);
  planner.AddPhase(kBytes, cost);
  return absl::OkStatus();
}

}  // namespace tilewise::indexing
