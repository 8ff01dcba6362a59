#include "core/plan/verify.h"

#include "core/qr_strategy.h"
#include "core/verify_strategy.h"

namespace tilewise {

void PlanVerification(Planner& planner, const std::vector<Distribution>& matrices, Index norms,
                      const std::optional<PlannedReflectors>& q) {
  constexpr ScalarType kDouble = ScalarType::kFloat64;
  constexpr Index kHostVectors = 12;
  Cost cost = ProbeCost(matrices, norms);
  if (q) {
    const Cost apply =
        ApplyQCost(planner.pool(), q->vectors, Side::kLeft, ColumnBeside(q->vectors), q->stored);
    const auto doubles = [&](Index count) {
      return CeilDiv(count * SizeOf(q->type), SizeOf(kDouble));
    };
    cost = {cost.received + doubles(apply.received), cost.workspace + doubles(apply.workspace)};
  }
  planner.AddPhase(kDouble, cost);
  planner.AddHostBytes(kHostVectors * norms * SizeOf(kDouble));
}

}  // namespace tilewise
