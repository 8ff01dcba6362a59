#include "core/plan/svd.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/plan/planner.h"
#include "core/qr_strategy.h"
#include "core/status_macros.h"
#include "core/svd_strategy.h"

namespace tilewise {
namespace {

constexpr Index kUsualOversampling = 10;
constexpr int kUsualPowerIterations = 2;

// `count` triplets, from a square of this order.
absl::StatusOr<SvdLayouts> AddTriplets(const PlannedOperand& a, Index count, Index order,
                                       bool vectors, Planner& planner) {
  SvdLayouts outputs;
  ASSIGN_OR_RETURN(outputs.s, planner.AddOutput(RealType(a.type), {count, 1}));
  if (vectors) {
    ASSIGN_OR_RETURN(outputs.u, planner.AddOutput(a.type, {a.shape().rows, count}));
    ASSIGN_OR_RETURN(outputs.vh, planner.AddOutput(a.type, {count, a.shape().cols}));
  }
  planner.AddHostBytes(SvdHostElements(order) * SizeOf(a.type));
  // Singular vectors are not unique, so ranks that worked alone might keep different copies.
  planner.RequireAllRanks();
  return outputs;
}

absl::Status PlanSvd(const v1::Svd& svd, Planner& planner) {
  const PoolShape& pool = planner.pool();
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", svd.a()));
  const auto [m, n] = a.shape();
  const Index k = std::min(m, n);
  if (k > kMaxSvdOrder) {
    return absl::InvalidArgumentError(
        absl::StrCat("A is ", ToString(a.shape()), " but the SVD takes a shorter side of at most ",
                     kMaxSvdOrder, "; the truncated SVD gives the leading part of any matrix"));
  }
  ASSIGN_OR_RETURN(const SvdLayouts outputs, AddTriplets(a, k, k, !svd.values_only(), planner));
  planner.AddPhase(a.type, SvdCost(pool, a.distribution, outputs));
  planner.SetAlgorithm("qr-svd", FactoredLayout(pool, {std::max(m, n), k}),
                       BlockFactorsShape(pool, k).rows);
  planner.AddFlops(a.type, SvdFlops(a.shape(), !svd.values_only()));
  return absl::OkStatus();
}

absl::Status PlanTruncatedSvd(const v1::TruncatedSvd& svd, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", svd.a()));
  const auto wrong = [](const auto&... words) {
    return absl::InvalidArgumentError(absl::StrCat(words...));
  };
  const Index shorter = std::min(a.shape().rows, a.shape().cols);
  if (svd.rank() < 1 || svd.rank() > shorter) {
    return wrong("rank is ", svd.rank(), " but A is ", ToString(a.shape()),
                 "; it must be at least 1 and at most the shorter side");
  }
  if (svd.oversampling() < 0) {
    return wrong("oversampling is ", svd.oversampling(), "; it must be 0 or more");
  }
  const int iterations = PowerIterations(svd);
  if (iterations < 0 || iterations > kMaxPowerIterations) {
    return wrong("power_iterations is ", iterations, "; it must be from 0 to ",
                 kMaxPowerIterations);
  }
  const Index width = SketchWidth(svd, a.shape());
  if (width > kMaxSvdOrder) {
    return wrong("rank and oversampling make a sketch of ", width, " columns and the limit is ",
                 kMaxSvdOrder, "; lower one of them");
  }
  ASSIGN_OR_RETURN(const SvdLayouts outputs,
                   AddTriplets(a, svd.rank(), width, /*vectors=*/true, planner));
  planner.AddPhase(a.type,
                   TruncatedSvdCost(planner.pool(), a.distribution, width, iterations, outputs));
  planner.SetAlgorithm("randomized-svd", a.distribution, width);
  planner.AddFlops(a.type, TruncatedSvdFlops(a.shape(), svd.rank(), width, iterations));
  return absl::OkStatus();
}

const bool kRegistered =
    OperationTable<Planner>::Add(PlanSvd) && OperationTable<Planner>::Add(PlanTruncatedSvd);

}  // namespace

Index SketchWidth(const v1::TruncatedSvd& svd, Shape a) {
  const Index spare = std::min(a.rows, a.cols) - svd.rank();
  return svd.rank() +
         std::min(spare, svd.has_oversampling() ? svd.oversampling() : kUsualOversampling);
}

int PowerIterations(const v1::TruncatedSvd& svd) {
  return svd.has_power_iterations() ? svd.power_iterations() : kUsualPowerIterations;
}

}  // namespace tilewise
