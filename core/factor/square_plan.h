// The checks and costs of Cholesky and LU, for every step that factors a square matrix.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "core/plan/planner.h"

namespace tilewise {

// `advice` ends the error for an operand that is not square.
absl::StatusOr<PlannedOperand> SquareOperand(std::string_view label, const v1::Operand& operand,
                                             Planner& planner, std::string_view advice = "");

// These name the algorithm and add its flops. They return the cost of bringing A to where its
// factors lie, and of factoring it there.
absl::StatusOr<Cost> AddCholesky(v1::HermitianPart part, const PlannedOperand& a,
                                 const Distribution& l, Planner& planner);
Cost AddLu(const PlannedOperand& a, const Distribution& factors, Planner& planner);

// That cost for LU alone, which may not run.
Cost LuCost(const Distribution& a, const Distribution& factors, const DeviceProfile& device);

// What moving the rows of a probe adds to PlanVerification.
inline Cost MovedProbeCost(const Distribution& a) { return {0, 8 * a.rows.MaxLocalSize()}; }

// For PlanUpdatePrecision.
Index WidestCholeskyPanel(const Planner& planner, const Distribution& l);

}  // namespace tilewise
