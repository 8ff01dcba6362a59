#include "core/indexing/operands_plan.h"
#include "core/status_macros.h"
#include "worker/linalg/indexing/flat.h"
#include "worker/linalg/indexing/scan.h"
#include "worker/linalg/indexing/search.h"
#include "worker/linalg/indexing/sort.h"
#include "worker/linalg/indexing/take_put.h"
#include "worker/runtime/step_scope.h"

namespace tilewise::indexing {
namespace {

// Reads the selections of a Take or a Put, and checks their indices.
absl::StatusOr<Picks> ReadPicks(const auto& step, StepScope& scope, Lists& lists) {
  const auto read = [&](const v1::Selection& selection, Index size, Operand& list) {
    if (!selection.has_indices()) return PickOf(selection, size, std::nullopt);
    list = scope.operand(selection.indices());
    if (list.shape().cols != 1) list = Turned(list);
    return PickOf(selection, size, list.distribution());
  };
  const Shape shape = scope.operand(step.a()).shape();
  const Picks picks{read(step.rows(), shape.rows, lists.rows),
                    read(step.cols(), shape.cols, lists.cols), step.pointwise()};
  RETURN_IF_ERROR(CheckIndices(scope.ctx(), shape, picks, lists));
  return picks;
}

absl::Status RunTake(const v1::Take& take, StepScope& scope) {
  Lists lists;
  ASSIGN_OR_RETURN(const Picks picks, ReadPicks(take, scope, lists));
  return Take(scope.ctx(), scope.operand(take.a()), picks, lists, scope.output(0));
}

absl::Status RunPut(const v1::Put& put, StepScope& scope) {
  Lists lists;
  ASSIGN_OR_RETURN(const Picks picks, ReadPicks(put, scope, lists));
  return Put(scope.ctx(), scope.operand(put.a()), picks, lists, scope.operand(put.values()),
             put.accumulate(), scope.output(0));
}

absl::Status RunNonzero(const v1::Nonzero& nonzero, StepScope& scope) {
  return Nonzero(scope.ctx(), scope.operand(nonzero.a()), scope.output(0));
}

absl::Status RunReshape(const v1::Reshape& reshape, StepScope& scope) {
  return Reshape(scope.ctx(), scope.operand(reshape.a()), scope.output(0));
}

absl::Status RunRange(const v1::Range&, StepScope& scope) {
  return Range(scope.ctx(), scope.output(0));
}

absl::Status RunSort(const v1::Sort& sort, StepScope& scope) {
  return Sort(scope.ctx(), {sort.axis(), sort.descending(), sort.positions()},
              scope.operand(sort.a()), scope.output(0));
}

absl::Status RunSearch(const v1::SearchSorted& search, StepScope& scope) {
  return SearchSorted(scope.ctx(), scope.operand(search.sorted()), scope.operand(search.values()),
                      search.right(), scope.output(0));
}

absl::Status RunScan(const v1::Scan& scan, StepScope& scope) {
  return Scan(scope.ctx(), scan.axis(), scan.product(), scope.operand(scan.a()), scope.output(0));
}

using Table = OperationTable<StepScope>;
const bool kRegistered = Table::Add(RunTake) && Table::Add(RunPut) && Table::Add(RunNonzero) &&
                         Table::Add(RunReshape) && Table::Add(RunRange) && Table::Add(RunSort) &&
                         Table::Add(RunSearch) && Table::Add(RunScan);

}  // namespace
}  // namespace tilewise::indexing
