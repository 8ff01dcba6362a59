#include "worker/linalg/cyclic/lbfgs.h"

#include <optional>
#include <vector>

#include "core/status_macros.h"
#include "worker/linalg/cyclic/projection.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

History HistoryOf(const v1::Operand& message, StepScope& scope) {
  Shard& shard = scope.input_shard(message);
  return {shard.spec, scope.ctx().pool(), scope.ctx().rank(), shard.buffer.data(), shard.history};
}

// Makes `numbers`, the version and the count of pairs the step's output, in whatever layout.
absl::Status Describe(const History& history, std::vector<double> numbers, StepScope& scope) {
  numbers.push_back(static_cast<double>(history.state().version));
  numbers.push_back(static_cast<double>(history.ring().size()));
  const DistView output = scope.output(0);
  const Axis& rows = output.distribution.rows;
  std::vector<double> mine(output.local.rows);
  for (Index i = 0; i < output.local.rows; ++i) {
    mine[i] = numbers[rows.GlobalIndex(i, rows.PartOf(output.rank))];
  }
  return StoreDoubles(scope.ctx(), mine, output.local);
}

// A history that has just been allocated is empty.
absl::Status ExecuteCreate(const v1::LbfgsCreate&, StepScope&) { return absl::OkStatus(); }

absl::Status ExecutePush(const v1::LbfgsPush& push, StepScope& scope) {
  const History history = HistoryOf(push.history(), scope);
  RETURN_IF_ERROR(PushPair(scope.ctx(), history, scope.operand(push.step()),
                           scope.operand(push.gradient_change()), push.expected_version()));
  return Describe(history, {history.state().last_accepted ? 1.0 : 0.0}, scope);
}

absl::Status ExecuteApply(const v1::LbfgsApply& apply, StepScope& scope) {
  const auto product = apply.hessian() ? ApplyHessian : ApplyInverseHessian;
  return product(scope.ctx(), HistoryOf(apply.history(), scope),
                 apply.has_gamma() ? std::optional(apply.gamma()) : std::nullopt,
                 scope.operand(apply.vector()), scope.output(0));
}

absl::Status ExecuteInspect(const v1::LbfgsInspect& inspect, StepScope& scope) {
  return Describe(HistoryOf(inspect.history(), scope), {}, scope);
}

using Table = OperationTable<StepScope>;
const bool kRegistered = Table::Add(ExecuteCreate) && Table::Add(ExecutePush) &&
                         Table::Add(ExecuteApply) && Table::Add(ExecuteInspect);

}  // namespace
}  // namespace tilewise
