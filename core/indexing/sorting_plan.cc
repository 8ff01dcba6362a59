// The steps that work along the lines of a matrix.
#include "absl/strings/str_cat.h"
#include "core/indexing/lines.h"
#include "core/indexing/operands_plan.h"
#include "core/status_macros.h"

namespace tilewise::indexing {
namespace {

absl::StatusOr<PlannedOperand> LinesOf(const auto& step, Planner& planner) {
  if (step.axis() != 0 && step.axis() != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("the axis is ", step.axis(), "; it must be 0 or 1"));
  }
  planner.AllowAllTypes();
  return planner.Operand("A", step.a());
}

absl::Status PlanSort(const v1::Sort& sort, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, LinesOf(sort, planner));
  const ScalarType type = sort.positions() ? ScalarType::kInt64 : a.type;
  ASSIGN_OR_RETURN(const Distribution output, AddOutputBeside(planner, type, a.distribution));
  const PoolShape& pool = planner.pool();
  return Conclude(
      planner, SortsAcrossRanks(a.distribution, sort.axis(), pool) ? "sample-sort" : "redistribute",
      output, SortCost(a.type, a.distribution, sort.axis(), sort.positions(), output, pool));
}

absl::Status PlanScan(const v1::Scan& scan, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, LinesOf(scan, planner));
  ASSIGN_OR_RETURN(const Distribution output,
                   AddOutputBeside(planner, ScanType(a.type), a.distribution));
  planner.AddFlops(a.type, static_cast<double>(a.shape().elements()));
  return Conclude(planner, "redistribute", output,
                  ScanCost(a.type, a.distribution, scan.axis(), output, planner.pool()));
}

absl::Status PlanSearch(const v1::SearchSorted& search, Planner& planner) {
  planner.AllowAllTypes();
  ASSIGN_OR_RETURN(const PlannedOperand sorted,
                   planner.Operand("the sorted vector", search.sorted()));
  RETURN_IF_ERROR(CheckVector("the sorted vector", sorted.shape()));
  ASSIGN_OR_RETURN(const PlannedOperand values,
                   planner.OperandOfSameType("the matrix of values", search.values()));
  ASSIGN_OR_RETURN(const Distribution output,
                   AddOutputBeside(planner, ScalarType::kInt64, values.distribution));
  return Conclude(planner, "route", output,
                  SearchCost(sorted.type, AsColumn(sorted.distribution), values.distribution,
                             output, planner.pool()));
}

using Table = OperationTable<Planner>;
const bool kRegistered = Table::Add(PlanSort) && Table::Add(PlanScan) && Table::Add(PlanSearch);

}  // namespace
}  // namespace tilewise::indexing
