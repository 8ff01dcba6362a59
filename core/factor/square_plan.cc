// Plans the Cholesky and Lu steps.
#include "core/factor/square_plan.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/errors/cause.h"
#include "core/factor/blocking.h"
#include "core/factor/cholesky_cost.h"
#include "core/product/precision_plan.h"
#include "core/status_macros.h"
#include "core/verify/verify_plan.h"

namespace tilewise {
namespace {

// LU keeps so many lists of row numbers on the host.
constexpr Index kRowLists = 5;

absl::Status PlanCholesky(const v1::Cholesky& cholesky, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, SquareOperand("A", cholesky.a(), planner));
  ASSIGN_OR_RETURN(const Distribution l, planner.AddOutput(a.type, a.shape()));
  ASSIGN_OR_RETURN(const Cost cost, AddCholesky(cholesky.triangle(), a, l, planner));
  planner.AddPhase(a.type, cost);
  if (cholesky.verify()) PlanVerification(planner, {a.distribution, l}, l.rows.size);
  PlanUpdatePrecision(planner, a.type, l, Accuracy::kAny, WidestCholeskyPanel(planner, l));
  return absl::OkStatus();
}

absl::Status PlanLu(const v1::Lu& lu, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", lu.a()));
  ASSIGN_OR_RETURN(const Distribution factors, planner.AddOutput(a.type, a.shape()));
  planner.AllowAllTypes();
  RETURN_IF_ERROR(planner.AddOutput(ScalarType::kInt64, {a.shape().rows, 1}).status());
  planner.AddPhase(a.type, AddLu(a, factors, planner));
  if (lu.verify()) {
    PlanVerification(planner, {a.distribution, factors}, a.shape().cols,
                     MovedProbeCost(a.distribution));
  }
  PlanUpdatePrecision(planner, a.type, factors, Accuracy::kFull, planner.plan().panel_width());
  return absl::OkStatus();
}

const bool kRegistered =
    OperationTable<Planner>::Add(PlanCholesky) && OperationTable<Planner>::Add(PlanLu);

}  // namespace

absl::StatusOr<PlannedOperand> SquareOperand(std::string_view label, const v1::Operand& operand,
                                             Planner& planner, std::string_view advice) {
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand(label, operand));
  if (a.shape().rows == a.shape().cols) return a;
  return LinearAlgebraError(
      absl::StrCat(label, " is ", ToString(a.shape()), "; it must be square", advice));
}

absl::StatusOr<Cost> AddCholesky(v1::HermitianPart part, const PlannedOperand& a,
                                 const Distribution& l, Planner& planner) {
  if (!v1::HermitianPart_IsValid(part)) {
    return absl::InvalidArgumentError(absl::StrCat(part, " is not a known triangle"));
  }
  const DeviceProfile& device = planner.pool().device;
  const Index width = PanelWidthAt(l, 0, CholeskyPanelWidth(device));
  const Index n = l.rows.size;
  planner.SetAlgorithm("cholesky", l, width);
  planner.AddFlops(a.type, std::pow(static_cast<double>(n), 3) / 3);
  const Cost upper = CopyCost(a.distribution.Transposed(), l);
  const Cost cost =
      InSequence({part == v1::HERMITIAN_PART_UPPER ? upper : CopyCost(a.distribution, l),
                  CholeskyCost(l, device)});
  if (part != v1::HERMITIAN_PART_UNSPECIFIED) return cost;
  return InSequence({cost, StructureCost(a.distribution, device), {0, upper.workspace}});
}

Index WidestCholeskyPanel(const Planner& planner, const Distribution& l) {
  return PanelWidthAt(l, 0, DeepCholeskyPanelWidth(planner.pool().device));
}

// The pivots; a few panels beside the rows; and where rows are split, a whole panel with its
// pieces, and a row of blocks of U.
Cost LuCost(const Distribution& a, const Distribution& factors, const DeviceProfile& device) {
  const auto [m, n] = factors.shape();
  const Index k = std::min(m, n);
  const Index width = std::min(k, PanelWidthAt(factors, 0, LuPanelWidth(device)));
  const auto [rows, cols] = factors.MaxLocalShape();
  Cost cost{0, 2 * k + 2};
  if (k > width) cost = cost + MoveRowsCost(factors.Sub({0, 0, m, width}), m, device);
  if (factors.cols.parts() > 1) cost = cost + Cost{rows * k / 2, 4 * width * rows};
  if (factors.rows.parts() > 1) {
    cost = cost + Cost{k * (2 * cols + m / factors.grid().ranks()), 2 * width * (m + cols)} +
           MoveRowsCost(factors, 2 * width, device);
  }
  return InSequence({CopyCost(a, factors), cost});
}

Cost AddLu(const PlannedOperand& a, const Distribution& factors, Planner& planner) {
  const DeviceProfile& device = planner.pool().device;
  const auto [shorter, longer] = std::minmax<double>({1.0 * a.shape().rows, 1.0 * a.shape().cols});
  planner.SetAlgorithm("lu", factors, PanelWidthAt(factors, 0, LuPanelWidth(device)));
  planner.AddFlops(a.type, shorter * shorter * (longer - shorter / 3));
  planner.AddHostBytes(kRowLists * a.shape().rows * SizeOf(ScalarType::kInt64));
  return LuCost(a.distribution, factors, device);
}

}  // namespace tilewise
