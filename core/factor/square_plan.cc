// Plans the Cholesky and Solve steps.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/factor/blocking.h"
#include "core/factor/triangular_choice.h"
#include "core/factor/triangular_plan.h"
#include "core/plan/planner.h"
#include "core/product/precision_plan.h"
#include "core/status_macros.h"
#include "core/verify/verify_plan.h"

namespace tilewise {
namespace {

absl::StatusOr<PlannedOperand> SquareOperand(const v1::Operand& operand, std::string_view advice,
                                             Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", operand));
  if (a.shape().rows == a.shape().cols) return a;
  return absl::InvalidArgumentError(
      absl::StrCat("A is ", ToString(a.shape()), "; it must be square", advice));
}

// Names the factorization, and returns its panel width. It takes `thirds`·n³/3 flops.
Index Describe(std::string_view name, double thirds, Index widest, ScalarType type,
               const Distribution& factors, Planner& planner) {
  const Index width = PanelWidthAt(factors, 0, widest);
  const auto n = static_cast<double>(factors.rows.size);
  planner.SetAlgorithm(name, factors, width);
  planner.AddFlops(type, thirds * n * n * n / 3);
  return width;
}

// Returns the cost: the copy into L, then a few panels beside L's rows and beside its columns.
absl::StatusOr<Cost> AddCholesky(v1::HermitianPart part, const PlannedOperand& a,
                                 const Distribution& l, Planner& planner) {
  if (!v1::HermitianPart_IsValid(part)) {
    return absl::InvalidArgumentError(absl::StrCat(part, " is not a known triangle"));
  }
  const DeviceProfile& device = planner.pool().device;
  const Index width = Describe("cholesky", 1, CholeskyPanelWidth(device), a.type, l, planner);
  const Index n = l.rows.size;
  const auto [rows, cols] = l.MaxLocalShape();
  const Cost panels{(rows + cols) * n / 2, width * (5 * rows + 3 * cols + 2 * width)};
  const Cost upper = CopyCost(a.distribution.Transposed(), l);
  const Cost cost =
      InSequence({part == v1::HERMITIAN_PART_UPPER ? upper : CopyCost(a.distribution, l),
                  Holding(n + 2, {HeldWhole(l) ? Cost{} : panels})});
  if (part != v1::HERMITIAN_PART_UNSPECIFIED) return cost;
  return InSequence({cost, StructureCost(a.distribution, device), {0, upper.workspace}});
}

Index WidestCholeskyPanel(const Planner& planner, const Distribution& l) {
  return PanelWidthAt(l, 0, DeepCholeskyPanelWidth(planner.pool().device));
}

absl::Status PlanCholesky(const v1::Cholesky& cholesky, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, SquareOperand(cholesky.a(), "", planner));
  ASSIGN_OR_RETURN(const Distribution l, planner.AddOutput(a.type, a.shape()));
  ASSIGN_OR_RETURN(const Cost cost, AddCholesky(cholesky.triangle(), a, l, planner));
  planner.AddPhase(a.type, cost);
  if (cholesky.verify()) PlanVerification(planner, {a.distribution, l}, l.rows.size);
  PlanUpdatePrecision(planner, a.type, l, Accuracy::kAny, WidestCholeskyPanel(planner, l));
  return absl::OkStatus();
}

// Two rounds of products and substitutions on three sets of probes.
Cost LuConditionCost(const Distribution& lu, const DeviceProfile& device) {
  const Distribution probes{lu.rows.Replicated(), lu.rows.Replicated().Sub(0, kProbes)};
  const Cost round = InSequence(
      {TrsmCost(lu, probes, device), TrsmCost(lu.Transposed(), probes, device),
       GemmCost(lu, probes, probes, device), GemmCost(lu.Transposed(), probes, probes, device)});
  return Holding(3 * Held(probes), {round, round, ColumnsCost(probes.shape())});
}

absl::Status PlanSolve(const v1::Solve& solve, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a,
                   SquareOperand(solve.a(), ", or use least squares", planner));
  ASSIGN_OR_RETURN(const PlannedOperand b, planner.OperandOfSameType("B", solve.b()));
  const Index n = a.shape().rows;
  if (b.shape().rows != n) {
    return absl::InvalidArgumentError(absl::StrCat("A is ", ToString(a.shape()), " but B is ",
                                                   ToString(b.shape()), "; B must have ", n,
                                                   " rows"));
  }
  RETURN_IF_ERROR(CheckRcond(solve.rcond()));
  ASSIGN_OR_RETURN(const Distribution x, planner.AddOutput(a.type, b.shape()));

  const DeviceProfile& device = planner.pool().device;
  const Distribution factors = FactorsOf(planner.pool(), a.distribution,
                                         solve.positive_definite() ? Layout::kGrid : Layout::kWide);
  const bool estimated = !solve.has_rcond() || solve.rcond() > 0;
  if (solve.positive_definite()) {
    ASSIGN_OR_RETURN(const Cost factor, AddCholesky(solve.triangle(), a, factors, planner));
    planner.AddPhase(
        a.type, Holding(Held(factors), {factor, estimated ? ConditionCost(factors, device) : Cost{},
                                        CopyCost(b.distribution, x), TrsmCost(factors, x, device),
                                        TrsmCost(factors.Transposed(), x, device)}));
  } else if (solve.triangle() == v1::HERMITIAN_PART_UNSPECIFIED) {
    // The scaled A, its factors, pivots and scales; then the scaled B, the solution and the
    // residual.
    const Index width = Describe("lu", 2, LuPanelWidth(device), a.type, factors, planner);
    const Cost panels = HeldWhole(factors) ? Cost{} : Cost{n * n / 2, 4 * width * n};
    const Cost condition = estimated ? LuConditionCost(factors, device) : Cost{};
    const Distribution sides = RightSidesOf(planner.pool(), factors, x);
    const Cost sweep = TrsmCost(factors, sides, device);
    const Cost refine =
        Holding(3 * Held(sides), {CopyCost(b.distribution, sides), sweep, sweep,
                                  GemmCost(factors, sides, sides, device),
                                  ColumnsCost(sides.MaxLocalShape()), CopyCost(sides, x)});
    planner.AddPhase(a.type, Holding(2 * Held(factors) + 6 * n, {CopyCost(a.distribution, factors),
                                                                 panels, condition, refine}));
  } else {
    return absl::InvalidArgumentError(
        "triangle needs positive_definite; for a triangular matrix, use a triangular solve");
  }
  if (solve.verify()) {
    PlanVerification(planner, {a.distribution, b.distribution, x}, std::max(n, b.shape().cols));
  }
  PlanUpdatePrecision(planner, a.type, factors, Accuracy::kFull,
                      solve.positive_definite() ? WidestCholeskyPanel(planner, factors)
                                                : planner.plan().panel_width());
  // Two substitutions, and after LU a residual.
  planner.AddFlops(a.type, (solve.positive_definite() ? 2 : 4) * static_cast<double>(n) *
                               static_cast<double>(b.shape().elements()));
  return absl::OkStatus();
}

const bool kRegistered =
    OperationTable<Planner>::Add(PlanCholesky) && OperationTable<Planner>::Add(PlanSolve);

}  // namespace
}  // namespace tilewise
