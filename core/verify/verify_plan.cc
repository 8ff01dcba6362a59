#include "core/verify/verify_plan.h"

#include <algorithm>

namespace tilewise {

// Six probe vectors along each side and two gathered ones, of three numbers to an entry.
void PlanVerification(Planner& planner, const std::vector<Distribution>& matrices, Index norms,
                      Cost more) {
  constexpr Index kHostVectors = 12;
  Shape longest{1, 1};
  Index received = 0;
  for (const Distribution& matrix : matrices) {
    const auto [rows, cols] = matrix.MaxLocalShape();
    longest = {std::max(longest.rows, rows), std::max(longest.cols, cols)};
    received += (matrix.rows.parts() > 1 ? cols : 0) + (matrix.cols.parts() > 1 ? rows : 0);
  }
  planner.AddPhase(ScalarType::kFloat64,
                   more + Cost{3 * received, 3 * (6 * (longest.rows + longest.cols) + 2 * norms)});
  planner.AddHostBytes(kHostVectors * norms * SizeOf(ScalarType::kFloat64));
}

}  // namespace tilewise
