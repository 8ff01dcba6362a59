#include "core/spectral/svd_plan.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/householder/blocking.h"
#include "core/householder/reflectors_plan.h"
#include "core/plan/planner.h"
#include "core/product/gemm_choice.h"
#include "core/spectral/layouts.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

constexpr Index kUsualOversampling = 10;
constexpr int kUsualPowerIterations = 2;

// The order of the largest square that one rank decomposes. That takes minutes, in one LAPACK call.
constexpr Index kMaxSvdOrder = 8192;
constexpr int kMaxPowerIterations = 1000;

// The singular vectors among the outputs. Empty if they are not wanted.
struct Vectors {
  Distribution u;
  Distribution vh;
};

// A factored matrix, with its τ and its block factors.
Index HeldFactors(const PoolShape& pool, const Distribution& a) {
  return Held(a) + a.cols.size + BlockFactorsShape(pool, a.cols.size).elements();
}

// Of the SVD of the R in `factored`, for which rank 0 holds two squares and a column, and of the
// copies to and from it. `op` is kAdjoint if R's left vectors go to Vᴴ.
Cost SquareCost(const PoolShape& pool, const Distribution& factored, Op op,
                const Vectors& outputs) {
  const Index order = factored.cols.size;
  const Distribution square = OnFirstRank(pool, {order, order});
  const auto deliver = [&](const Distribution& output) {
    const Rect top = Intersect(Whole(square.shape()), Whole(output.shape()));
    return top.empty() ? Cost{} : CopyCost(square.After(op).Sub(top), output.Sub(top));
  };
  return Holding(2 * Held(square) + 5 * order,
                 {CopyCost(factored.Sub(Whole(square.shape())), square), deliver(outputs.u),
                  deliver(outputs.vh)});
}

// Golub and Van Loan's counts.
double SquareFlops(Index order, bool vectors) {
  const auto n = static_cast<double>(order);
  return (vectors ? 21 : 8.0 / 3) * n * n * n;
}

// `count` triplets, from a square of this order.
absl::StatusOr<Vectors> AddTriplets(const PlannedOperand& a, Index count, Index order, bool vectors,
                                    Planner& planner) {
  Vectors outputs;
  RETURN_IF_ERROR(planner.AddOutput(RealType(a.type), {count, 1}).status());
  if (vectors) {
    ASSIGN_OR_RETURN(outputs.u, planner.AddOutput(a.type, {a.shape().rows, count}));
    ASSIGN_OR_RETURN(outputs.vh, planner.AddOutput(a.type, {count, a.shape().cols}));
  }
  // The square, the copy that LAPACK overwrites, both sets of vectors, and gesdd's work arrays.
  planner.AddHostBytes(order * (9 * order + 256) * SizeOf(a.type));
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
  ASSIGN_OR_RETURN(const Vectors outputs, AddTriplets(a, k, k, !svd.values_only(), planner));
  const bool wide = m < n;
  const Distribution tall = FactoredLayout(pool, {std::max(m, n), k});
  planner.AddPhase(
      a.type,
      Holding(HeldFactors(pool, tall),
              {CopyCost(wide ? a.distribution.Transposed() : a.distribution, tall),
               QrCost(pool, tall), SquareCost(pool, tall, wide ? Op::kAdjoint : Op::kNone, outputs),
               ApplyQCost(pool, tall, wide ? Side::kRight : Side::kLeft,
                          wide ? outputs.vh : outputs.u)}));
  planner.SetAlgorithm("qr-svd", tall, BlockFactorsShape(pool, k).rows);
  // The zeros below the small factor save up to half of a product with Q.
  const double expansion = svd.values_only() ? 0 : ApplyQFlops(tall.shape(), k) / 2;
  planner.AddFlops(a.type, QrFlops(a.shape()) + SquareFlops(k, !svd.values_only()) + expansion);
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
  ASSIGN_OR_RETURN(const Vectors outputs,
                   AddTriplets(a, svd.rank(), width, /*vectors=*/true, planner));
  const PoolShape& pool = planner.pool();
  const Distribution range = FactoredLayout(pool, {a.shape().rows, width});
  const Distribution corange = FactoredLayout(pool, {a.shape().cols, width});
  // Forms the Q of one basis, multiplies it by A, and factors the product as the other basis.
  const auto half_turn = [&](const Distribution& matrix, const Distribution& from,
                             const Distribution& to) {
    const double product =
        2 * static_cast<double>(a.shape().elements()) * static_cast<double>(width);
    planner.AddFlops(a.type, (iterations + 1) * (product + 2 * QrFlops(to.shape())) +
                                 ApplyQFlops(to.shape(), svd.rank()) / 2);
    const Cost cost = InSequence({Holding(Held(from), {ApplyQCost(pool, from, Side::kLeft, from),
                                                       GemmCost(matrix, from, to, pool.device)}),
                                  QrCost(pool, to)});
    return Cost{cost.received * (iterations + 1), cost.workspace};
  };
  planner.AddPhase(a.type, Holding(HeldFactors(pool, range) + HeldFactors(pool, corange),
                                   {half_turn(a.distribution, corange, range),
                                    half_turn(a.distribution.Transposed(), range, corange),
                                    SquareCost(pool, corange, Op::kAdjoint, outputs),
                                    ApplyQCost(pool, range, Side::kLeft, outputs.u),
                                    ApplyQCost(pool, corange, Side::kRight, outputs.vh)}));
  planner.SetAlgorithm("randomized-svd", a.distribution, width);
  planner.AddFlops(a.type, SquareFlops(width, /*vectors=*/true));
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
