#include "core/cyclic/blas_plan.h"

#include <optional>

#include "absl/strings/str_cat.h"
#include "core/cyclic/ring_placement.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

absl::Status Invalid(const auto&... words) {
  return absl::InvalidArgumentError(absl::StrCat(words...));
}

absl::Status CheckWindow(const Ring& ring) {
  const auto wrong = [&](const auto&... words) {
    return Invalid("the window [", ring.oldest, ", ", ring.next, ") ", words...);
  };
  if (ring.slots == 0) return Invalid("x has no rows; a ring needs at least one slot");
  if (ring.oldest < 0) return wrong("starts below 0; logical indices are 0 or more");
  if (ring.next < ring.oldest) return wrong("ends before it starts; next must be oldest or more");
  if (ring.size() > ring.slots) {
    return wrong("has ", ring.size(), " indices but the ring has ", ring.slots, " slots");
  }
  return absl::OkStatus();
}

absl::Status CheckOptions(const v1::Cyclic& cyclic, ScalarType type, const Planner& planner) {
  if (cyclic.routine() == v1::CYCLIC_ROUTINE_UNSPECIFIED ||
      !v1::CyclicRoutine_IsValid(cyclic.routine())) {
    return Invalid("the routine is missing or unknown; give axpby, dmv, dsv, trsv, gemv or hemv");
  }
  const CyclicRoutine routine = FromProto(cyclic.routine());
  if (Divides(routine) && (cyclic.has_alpha() || cyclic.has_beta())) {
    return Invalid("dsv and trsv take no alpha or beta; leave them out");
  }
  if (routine == CyclicRoutine::kAxpby && cyclic.has_a()) {
    return Invalid("axpby takes no A; leave it out");
  }
  RETURN_IF_ERROR(planner.Number("alpha", cyclic.alpha(), type).status());
  return planner.Number("beta", cyclic.beta(), type).status();
}

absl::Status Plan(const v1::Cyclic& cyclic, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand x, planner.Operand("x", cyclic.x()));
  RETURN_IF_ERROR(CheckOptions(cyclic, x.type, planner));
  const CyclicRoutine routine = FromProto(cyclic.routine());
  const Ring ring{x.shape().rows, cyclic.oldest(), cyclic.next()};
  RETURN_IF_ERROR(CheckWindow(ring));

  const PoolShape& pool = planner.pool();
  const bool small =
      pool.ChooseLayout(x.shape()) == Layout::kReplicated && x.distribution.cols.parts() == 1;
  ASSIGN_OR_RETURN(
      const Distribution output,
      planner.AddOutput(x.type, x.shape(), small ? Layout::kReplicated : Layout::kWide));
  const Distribution where = WholeColumns(pool, output);
  const auto place = [&](const char* label, const v1::Operand& message,
                         const Distribution& wanted) -> absl::Status {
    std::optional<PlannedOperand> operand = x;
    if (&message != &cyclic.x()) {
      ASSIGN_OR_RETURN(operand, planner.OperandOfSameType(label, message));
    }
    if (operand->shape() != wanted.shape()) {
      return Invalid("x is ", ToString(x.shape()), ", so ", label, " must be ",
                     ToString(wanted.shape()), ", but it is ", ToString(operand->shape()));
    }
    PlanPlacement(planner, *operand, wanted,
                  ReadableInRing(x.type, FromProto(message.op()), wanted.shape()));
    return absl::OkStatus();
  };
  if (routine != CyclicRoutine::kAxpby) {
    const Shape shape{ring.slots, TakesMatrix(routine) ? ring.slots : 1};
    RETURN_IF_ERROR(place("A", cyclic.a(), pool.Distribute(shape, Layout::kReplicated)));
  }
  RETURN_IF_ERROR(place("x", cyclic.x(), where));
  if (cyclic.has_y()) RETURN_IF_ERROR(place("y", cyclic.y(), where));
  PlanComputeInto(planner, x.type, output, where);

  planner.SetAlgorithm("ring", where, 0);
  const auto count = static_cast<double>(ring.size());
  planner.AddFlops(x.type, (Divides(routine) ? 1 : 2) * count * (TakesMatrix(routine) ? count : 1) *
                               static_cast<double>(x.shape().cols));
  return absl::OkStatus();
}

void AddCopy(Planner& planner, ScalarType type, const Distribution& from, const Distribution& to,
             const Distribution& held) {
  planner.AddHeldBytes(held.MaxLocalShape().elements() * SizeOf(type));
  planner.AddPhase(type, CopyCost(from, to));
}

const bool kRegistered = OperationTable<Planner>::Add(Plan);

}  // namespace

CyclicRoutine FromProto(v1::CyclicRoutine routine) {
  return static_cast<CyclicRoutine>(routine - v1::CYCLIC_ROUTINE_AXPBY);
}

void PlanPlacement(Planner& planner, const PlannedOperand& operand, const Distribution& wanted,
                   bool usable) {
  if (usable && Aligned(operand.distribution, wanted)) return;
  AddCopy(planner, operand.type, operand.distribution, wanted, wanted);
}

void PlanComputeInto(Planner& planner, ScalarType type, const Distribution& to,
                     const Distribution& where) {
  if (!Aligned(where, to)) AddCopy(planner, type, where, to, where);
}

}  // namespace tilewise
