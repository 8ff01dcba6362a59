#include "core/householder/reflectors_plan.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/householder/blocking.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

// Brings all of an operand to every rank, unless it is already there as it is.
void AddReplication(const v1::Operand& message, const PlannedOperand& operand, Planner& planner) {
  const Distribution whole = planner.pool().Distribute(operand.shape(), Layout::kReplicated);
  if (FromProto(message.op()) == Op::kNone && Aligned(operand.distribution, whole)) return;
  planner.AddHeldBytes(operand.shape().elements() * SizeOf(operand.type));
  planner.AddPhase(operand.type, CopyCost(operand.distribution, whole));
}

}  // namespace

Cost ProbeByQCost(const PoolShape& pool, const PlannedReflectors& q) {
  const Cost cost = ApplyQCost(pool, q.vectors, Side::kLeft, ColumnBeside(q.vectors), q.stored);
  const auto doubles = [&](Index count) { return CeilDiv(count * SizeOf(q.type), sizeof(double)); };
  return {doubles(cost.received), doubles(cost.workspace)};
}

absl::StatusOr<PlannedReflectors> PlanReflectors(const v1::Reflectors& q, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand vectors,
                   planner.OperandOfSameType("the reflector matrix", q.vectors()));
  ASSIGN_OR_RETURN(const PlannedOperand tau, planner.OperandOfSameType("tau", q.tau()));
  const auto [m, n] = vectors.shape();
  const Index k = tau.shape().rows;
  if (tau.shape().cols != 1 || k > std::min(m, n)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the reflectors are ", ToString(vectors.shape()), " but tau is ", ToString(tau.shape()),
        "; tau must be one column of at most ", std::min(m, n), " values"));
  }
  const PlannedReflectors planned{vectors.type, vectors.distribution.Sub({0, 0, m, k}),
                                  FromProto(q.vectors().op())};
  const Shape blocking = BlockFactorsShape(planner.pool(), k);
  AddReplication(q.tau(), tau, planner);
  if (!q.has_block_factors()) {
    planner.AddHeldBytes(blocking.elements() * SizeOf(vectors.type));
    planner.AddPhase(vectors.type,
                     BlockFactorsCost(planner.pool(), planned.vectors, planned.stored));
    planner.AddFlops(vectors.type,
                     static_cast<double>(blocking.elements()) * static_cast<double>(2 * m - k) / 2);
    return planned;
  }
  ASSIGN_OR_RETURN(const PlannedOperand factors,
                   planner.OperandOfSameType("block_factors", q.block_factors()));
  if (factors.shape() != blocking) {
    return absl::InvalidArgumentError(absl::StrCat(
        "block_factors is ", ToString(factors.shape()), " but those of ", k,
        " reflectors on this pool are ", ToString(blocking), "; leave it out, or build it again"));
  }
  AddReplication(q.block_factors(), factors, planner);
  planner.AddPhase(vectors.type, {0, k + 96});  // their diagonals, and the norm of one reflector
  return planned;
}

}  // namespace tilewise
