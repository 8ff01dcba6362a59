#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/files/data_root.h"
#include "core/files/npy_panels.h"
#include "core/files/page_writers.h"
#include "core/plan/planner.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

absl::Status Plan(const v1::SaveNpy& save, Planner& planner) {
  planner.AllowAllTypes();
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", save.a()));
  RETURN_IF_ERROR(CheckDataPath(save.path()));
  // So that a request cannot replace a file of any other kind.
  if (!save.path().ends_with(".npy")) {
    return absl::InvalidArgumentError(absl::StrCat(save.path(), ": the name must end in .npy"));
  }
  if (save.vector() && a.shape().rows != 1 && a.shape().cols != 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        "A is ", ToString(a.shape()), "; only a single row or column can be saved as a vector"));
  }
  PlanNpyPanels(planner, a.type, a.distribution);
  if (planner.pool().grid.ranks() > 1) {
    // In one panel a rank may finish two pages for others: one that it began before, and a new one.
    const int64_t heads =
        std::min(2 * PageWriters::kPageBytes, a.shape().elements() * SizeOf(a.type));
    planner.AddHeldBytes(heads);
    if (planner.pool().device.own_memory) planner.AddHostBytes(heads);
  }
  planner.AllowHostMatrices();
  return absl::OkStatus();
}

const bool kRegistered = OperationTable<Planner>::Add(Plan);

}  // namespace
}  // namespace tilewise
