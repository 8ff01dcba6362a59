#include "core/spectral/svd_plan.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "core/cost/cost_model.h"
#include "core/householder/blocking.h"
#include "core/householder/costs.h"
#include "core/plan/planner.h"
#include "core/product/precision_plan.h"
#include "core/spectral/layouts.h"
#include "core/spectral/svd_choice.h"
#include "core/status_macros.h"
#include "core/verify/verify_plan.h"

namespace tilewise {
namespace {

constexpr Index kUsualOversampling = 10;
constexpr int kMaxPowerIterations = 1000;

absl::Status Wrong(const auto&... words) {
  return absl::InvalidArgumentError(absl::StrCat(words...));
}

// The singular vectors among the outputs. Empty if they are not wanted.
struct Vectors {
  Distribution u;
  Distribution vh;
};

// `count` values, and so many left and right vectors.
absl::StatusOr<Vectors> AddTriplets(const PlannedOperand& a, Index count,
                                    std::optional<Shape> vectors, Planner& planner) {
  Vectors outputs;
  RETURN_IF_ERROR(planner.AddOutput(RealType(a.type), {count, 1}).status());
  if (vectors) {
    ASSIGN_OR_RETURN(outputs.u, planner.AddOutput(a.type, {a.shape().rows, vectors->rows}));
    ASSIGN_OR_RETURN(outputs.vh, planner.AddOutput(a.type, {vectors->cols, a.shape().cols}));
  }
  // Singular vectors are not unique, so ranks that worked alone might keep different copies.
  planner.RequireAllRanks();
  return outputs;
}

absl::StatusOr<SvdStrategy> StrategyFor(v1::SvdMethod asked, const TriangleProblem& problem,
                                        const PoolShape& pool) {
  if (!v1::SvdMethod_IsValid(asked)) return Wrong(asked, " is not a known method");
  if (asked == v1::SVD_METHOD_UNSPECIFIED) return ChooseSvdStrategy(pool, problem);
  if (asked == v1::SVD_METHOD_POLAR) return ChooseSvdStrategy(pool, problem, SvdMethod::kPolar);
  if (problem.order > kMaxDirectSvdOrder) {
    return Wrong("the direct method takes an order of at most ", kMaxDirectSvdOrder, ", not ",
                 problem.order, "; leave the method out");
  }
  return ChooseSvdStrategy(pool, problem, SvdMethod::kDirect);
}

// Comes after all other flops and phases, which all ranks share. `longest` is the most that a rank
// holds of any side of a matrix.
void AddTriangle(const TriangleProblem& problem, SvdStrategy strategy, Index longest,
                 Planner& planner) {
  const PoolShape& pool = planner.pool();
  const Work shared{.flops = planner.plan().flops() / pool.grid.ranks(), .exchanges = 1};
  planner.plan().set_predicted_seconds(PredictSeconds(pool, problem.type, shared) +
                                       TriangleSvdSeconds(pool, problem, strategy));
  planner.AddFlops(problem.type, TriangleSvdFlops(problem, strategy));
  planner.AddHostBytes(TriangleSvdHostBytes(problem, strategy));
  if (strategy.method == SvdMethod::kDirect) return;
  const Distribution square = TriangleLayout(pool, problem.order, strategy.method);
  const GemmStrategy product = ChooseGemmStrategy(square, square, square, pool.device);
  ProductSizes typical = LocalSizes(square, square, square, product.stationary);
  typical.k = std::min(typical.k, product.panel_width);
  const Index edge = std::max(longest, 2 * problem.order);
  PlanPrecision(planner, problem.type, {edge, edge, edge}, typical, Accuracy::kFull);
}

Index LongestLocalSide(const Distribution& a) {
  return std::max(a.rows.MaxLocalSize(), a.cols.MaxLocalSize());
}

// QR, the SVD of R, and the product with Q.
absl::Status PlanWhole(const PlannedOperand& a, const Vectors& outputs, bool vectors,
                       v1::SvdMethod method, Planner& planner) {
  const PoolShape& pool = planner.pool();
  const auto [m, n] = a.shape();
  const bool wide = m < n;
  const TriangleProblem problem{a.type, std::min(m, n), vectors};
  const Index k = problem.order;
  ASSIGN_OR_RETURN(const SvdStrategy strategy, StrategyFor(method, problem, pool));
  const Distribution tall = FactoredLayout(pool, {std::max(m, n), k});
  const Distribution square = TriangleLayout(pool, k, strategy.method);
  const Distribution& expanded = wide ? outputs.vh : outputs.u;
  planner.SetAlgorithm(Name("qr-svd", strategy), tall, BlockFactorsShape(pool, k).rows);
  if (k == 0) return absl::OkStatus();
  planner.AddPhase(a.type,
                   Holding(HeldFactors(pool, tall),
                           {CopyCost(wide ? a.distribution.Transposed() : a.distribution, tall),
                            QrCost(pool, tall), TriangleSvdCost(pool, problem, strategy, tall),
                            Holding(vectors ? 2 * Held(square) : 0,
                                    {PlaceOnTopCost(square, outputs.u),
                                     PlaceOnTopCost(square.Transposed(), outputs.vh)}),
                            ApplyQCost(pool, tall, wide ? Side::kRight : Side::kLeft, expanded)}));
  planner.AddFlops(a.type,
                   QrFlops(a.shape()) +
                       ApplyQFlops(tall.shape(), wide ? expanded.rows.size : expanded.cols.size));
  AddTriangle(problem, strategy, std::max(LongestLocalSide(tall), LongestLocalSide(expanded)),
              planner);
  return absl::OkStatus();
}

absl::Status PlanSvd(const v1::Svd& svd, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", svd.a()));
  const Index k = std::min(a.shape().rows, a.shape().cols);
  std::optional<Shape> vectors;
  if (!svd.values_only()) vectors = svd.full_matrices() ? a.shape() : Shape{k, k};
  ASSIGN_OR_RETURN(const Vectors outputs, AddTriplets(a, k, vectors, planner));
  if (svd.verify()) {
    const Distribution values = planner.pool().Distribute({k, 1}, Layout::kReplicated);
    PlanVerification(planner, {a.distribution, outputs.u, outputs.vh, values}, k,
                     {0, 4 * k * planner.pool().grid.ranks()});
  }
  return PlanWhole(a, outputs, vectors.has_value(), svd.method(), planner);
}

// One side of a truncated SVD: its basis, the block that is multiplied, and the singular vectors.
struct PlannedSide {
  PlannedSide(const PoolShape& pool, const Sketch& sketch, Index rows)
      : basis(FactoredLayout(pool, {rows, sketch.blocks() * sketch.width})),
        block(basis.Sub({0, 0, rows, sketch.width})),
        kept(basis.Sub({0, 0, rows, sketch.kept_blocks() * sketch.width})),
        held(Held(basis) + sketch.blocks() * (HeldFactors(pool, block) - Held(block)) +
             Held(block) + (sketch.power_iterations ? 0 : Held(kept))) {
    const Index width = sketch.width;
    const auto at = [&](const Distribution& matrix, Index row, Index col) {
      return matrix.Sub({row * width, col * width, rows - row * width, width});
    };
    for (Index j = 0; j < sketch.blocks(); ++j) {
      const Distribution vectors = at(basis, j, j);
      const Distribution all_kept = kept.Sub({j * width, 0, vectors.rows.size, kept.cols.size});
      cost = InSequence({cost, CopyCost(block, at(basis, 0, j)), QrCost(pool, vectors),
                         ApplyQCost(pool, vectors, Side::kLeft, all_kept)});
      for (Index later = j; later < sketch.blocks(); ++later) {
        cost = InSequence({cost, ApplyQCost(pool, vectors, Side::kLeft, at(basis, j, later)),
                           ApplyQCost(pool, vectors, Side::kLeft, at(block, j, 0))});
      }
    }
    cost = InSequence({cost, ColumnsCost(kept.MaxLocalShape())});
  }

  Distribution basis;
  Distribution block;
  Distribution kept;
  Index held;
  Cost cost;  // of filling the basis once
};

absl::Status CheckSettings(const v1::TruncatedSvd& svd, Shape a) {
  if (svd.rank() < 1 || svd.rank() > std::min(a.rows, a.cols)) {
    return Wrong("rank is ", svd.rank(), " but A is ", ToString(a),
                 "; it must be at least 1 and at most the shorter side");
  }
  if (svd.oversampling() < 0) {
    return Wrong("oversampling is ", svd.oversampling(), "; it must be 0 or more");
  }
  if (svd.power_iterations() < 0 || svd.power_iterations() > kMaxPowerIterations) {
    return Wrong("power_iterations is ", svd.power_iterations(), "; it must be from 0 to ",
                 kMaxPowerIterations);
  }
  if (svd.has_tolerance() && svd.has_power_iterations()) {
    return Wrong("power_iterations fixes the work, so tolerance has no effect; give one of them");
  }
  if (svd.tolerance() >= 0 && svd.tolerance() < 1) return absl::OkStatus();
  return Wrong("tolerance is ", svd.tolerance(), "; it must be at least 0 and below 1");
}

absl::Status PlanTruncatedSvd(const v1::TruncatedSvd& svd, Planner& planner) {
  const PoolShape& pool = planner.pool();
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", svd.a()));
  RETURN_IF_ERROR(CheckSettings(svd, a.shape()));
  const Index k = svd.rank();
  ASSIGN_OR_RETURN(const Vectors outputs, AddTriplets(a, k, Shape{k, k}, planner));
  const Sketch sketch = SketchOf(svd, a.shape());
  if (sketch.Covers(a.shape())) return PlanWhole(a, outputs, true, svd.method(), planner);

  const PlannedSide left(pool, sketch, a.shape().rows);
  const PlannedSide right(pool, sketch, a.shape().cols);
  const TriangleProblem problem{a.type, left.basis.cols.size};
  ASSIGN_OR_RETURN(const SvdStrategy strategy, StrategyFor(svd.method(), problem, pool));
  const Distribution square = TriangleLayout(pool, problem.order, strategy.method);
  // Without a fixed number, the figures are those of a spectrum that decays.
  const Index turns = sketch.power_iterations.value_or(sketch.blocks()) + 1;
  Cost products =
      InSequence({GemmCost(a.distribution, right.block, left.block, pool.device),
                  GemmCost(a.distribution.Transposed(), left.block, right.block, pool.device)});
  products.received *= turns;
  planner.AddPhase(a.type, Holding(left.held + right.held,
                                   {products, left.cost, right.cost,
                                    TriangleSvdCost(pool, problem, strategy, right.basis),
                                    Holding(2 * Held(square), {PlaceOnTopCost(square, left.kept),
                                                               PlaceOnTopCost(square, right.kept)}),
                                    PlaceOnTopCost(left.kept, outputs.u),
                                    PlaceOnTopCost(right.kept.Transposed(), outputs.vh)}));
  planner.SetAlgorithm(Name(sketch.power_iterations ? "randomized-svd" : "krylov-svd", strategy),
                       a.distribution, sketch.width);
  for (const PlannedSide* side : {&left, &right}) {
    const double product =
        2 * static_cast<double>(a.shape().elements()) * static_cast<double>(sketch.width);
    planner.AddFlops(a.type, static_cast<double>(turns) *
                                 (product + ApplyQFlops(side->basis.shape(), sketch.width)));
  }
  AddTriangle(problem, strategy,
              std::max({LongestLocalSide(a.distribution), LongestLocalSide(left.basis),
                        LongestLocalSide(right.basis)}),
              planner);
  return absl::OkStatus();
}

const bool kRegistered =
    OperationTable<Planner>::Add(PlanSvd) && OperationTable<Planner>::Add(PlanTruncatedSvd);

}  // namespace

Sketch SketchOf(const v1::TruncatedSvd& svd, Shape a) {
  const Index spare = std::min(a.rows, a.cols) - svd.rank();
  const Index oversampling = svd.has_oversampling() ? svd.oversampling() : kUsualOversampling;
  Sketch sketch{.width = svd.rank() + std::min(spare, oversampling), .seed = svd.seed()};
  if (svd.has_power_iterations()) sketch.power_iterations = svd.power_iterations();
  if (svd.has_tolerance()) sketch.tolerance = svd.tolerance();
  return sketch;
}

}  // namespace tilewise
