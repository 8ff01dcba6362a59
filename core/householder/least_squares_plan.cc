// Plans the LeastSquares step.
#include <algorithm>
#include <limits>
#include <optional>

#include "absl/strings/str_cat.h"
#include "core/factor/triangular_choice.h"
#include "core/factor/triangular_plan.h"
#include "core/householder/blocking.h"
#include "core/householder/least_squares_layouts.h"
#include "core/householder/reflectors_plan.h"
#include "core/product/precision_plan.h"
#include "core/spectral/layouts.h"
#include "core/spectral/svd_choice.h"
#include "core/status_macros.h"
#include "core/verify/verify_plan.h"

namespace tilewise {
namespace {

// The top left of `whole`, as large as `part`.
Distribution Head(const Distribution& whole, const Distribution& part) {
  return whole.Sub(Whole(part.shape()));
}

Cost DoubledResidualCost(const Distribution& a, const Distribution& x, const Distribution& c) {
  if (c.shape().empty()) return {};
  const Index width = std::min(DoubledTerms::kMaxWidth, c.cols.size);
  const DoubledTerms layout(a, c.Sub({0, 0, c.rows.size, width}));
  const Index held = Held(layout.factor) + Held(layout.terms) + Held(layout.gathered) +
                     Held(layout.sum) + layout.gathered.cols.size;
  const Index packed = std::max(
      {LargestPanel(x, Cut::kCols, width), LargestPanel(c, Cut::kCols, width), Held(layout.terms)});
  const Index unpacked = std::max(Held(layout.factor), Held(layout.gathered));
  if (a.copies() == a.grid().ranks() && c.copies() == a.grid().ranks()) return {0, held};
  return {unpacked * CeilDiv(c.cols.size, width), held + packed + unpacked};
}

// A copy of R for its condition, then one pair of work matrices as wide as B. Refinement adds a
// second pair and a copy of M. Without `q`, M is copied and factored first.
Cost SolveCost(const PoolShape& pool, const LeastSquaresCase& problem,
               const std::optional<PlannedReflectors>& q, const Distribution& x) {
  const auto [wide, m, top, bottom, square] = LeastSquaresLayouts(pool, problem);
  const Index k = m.cols.size;
  const Cost norms = ColumnsCost(top.MaxLocalShape()) + ColumnsCost(bottom.MaxLocalShape());
  if (k == 0) return Holding(Held(top), {wide ? Cost{} : CopyCost(problem.b, top), norms});
  const Distribution& vectors = q ? q->vectors : m;
  const Distribution r = Head(vectors, square);
  const Distribution tall = wide ? problem.a.Transposed() : problem.a;
  const Cost stack = CopyCost(tall, Head(m, tall));
  const Cost by_q = ApplyQCost(pool, vectors, Side::kLeft, top, q ? q->stored : Op::kNone);
  const Index pair = Held(top) + Held(bottom);
  Cost solve =
      InSequence({CopyCost(problem.b, wide ? bottom : Head(top, problem.b)), norms, by_q, by_q,
                  CopyCost(Head(top, bottom), bottom), CopyCost(bottom, Head(top, bottom)),
                  TrsmCost(r, bottom, pool.device), TrsmCost(r.Transposed(), bottom, pool.device),
                  CopyCost(wide ? Head(top, x) : bottom, x)});
  if (problem.refined || (!q && IsCheapToRefine(problem))) {
    solve = Holding(Held(m) + pair, {solve, solve, stack, DoubledResidualCost(m, bottom, top),
                                     DoubledResidualCost(m.Transposed(), top, bottom)});
  }
  solve = InSequence({ConditionCost(r, pool.device), Holding(pair + Held(bottom), {solve})});
  if (q) return solve;
  return Holding(Held(m) + k + BlockFactorsShape(pool, k).elements(),
                 {stack, QrCost(pool, m), solve});
}

// A residual beside A's rows, and a few whole matrices of the sizes of R and X.
Cost SeminormalCost(const PoolShape& pool, const LeastSquaresCase& problem, const Distribution& x) {
  const Index n = problem.a.cols.size;
  const Index leaf = LeafWidth(pool, ScalarType::kFloat32);
  const Distribution residual{problem.a.rows, x.cols.Replicated()};
  const Distribution solution = pool.Distribute(x.shape(), Layout::kReplicated);
  return Holding(
      Held(residual) + 4 * n * n + 2 * Held(solution) + 3 * leaf * leaf,
      {CopyCost(problem.b, residual), ColumnsCost(residual.MaxLocalShape()),
       ConditionCost(pool.Distribute({n, n}, Layout::kReplicated), pool.device),
       DoubledResidualCost(problem.a.Transposed(), residual, solution), CopyCost(solution, x)});
}

Cost FactorAndSolveCost(const PoolShape& pool, const LeastSquaresCase& problem,
                        const Distribution& x) {
  return InSequence({SuitsSeminormal(problem) ? SeminormalCost(pool, problem, x) : Cost{},
                     SolveCost(pool, problem, std::nullopt, x)});
}

// With damping, a given factorization reduces the problem to one for R and the top of Qᴴ·B.
Cost ReuseCost(const PoolShape& pool, const LeastSquaresCase& problem, const PlannedReflectors& q,
               const Distribution& x) {
  if (!problem.damped || q.vectors.cols.size == 0) return SolveCost(pool, problem, q, x);
  const auto [wide, m, top, bottom, square] = LeastSquaresLayouts(pool, {problem.a, problem.b});
  return Holding(Held(top) + Held(square),
                 {CopyCost(problem.b, top), ApplyQCost(pool, q.vectors, Side::kLeft, top, q.stored),
                  CopyCost(Head(q.vectors, square), square), ColumnsCost(top.MaxLocalShape()),
                  FactorAndSolveCost(pool, {square, Head(top, bottom), true}, x)});
}

// Of solving through the SVD of R, while M and its factors are held.
Cost BySvdCost(const PoolShape& pool, const TriangleProblem& triangle, SvdStrategy strategy,
               const PlannedReflectors& q, const Distribution& b, const Distribution& x) {
  const Index k = triangle.order;
  const bool wide = b.rows.size < x.rows.size;
  const Distribution square = TriangleLayout(pool, k, strategy.method);
  const Distribution d = FactoredLayout(pool, b.shape());
  const Distribution c = FactoredLayout(pool, {k, b.cols.size});
  return InSequence(
      {TriangleSvdCost(pool, triangle, strategy, q.vectors),
       Holding(2 * Held(square) + Held(d) + Held(c),
               {CopyCost(b, d), ApplyQCost(pool, q.vectors, Side::kLeft, wide ? x : d, q.stored),
                GemmCost(square.Transposed(), Head(d, c), c, pool.device), CopyCost(c, Head(d, c)),
                ColumnsCost(d.MaxLocalShape()), ColumnsCost(square.MaxLocalShape()),
                GemmCost(square, c, Head(x, c), pool.device)})});
}

// Adds the outputs and the phase that `minimum_norm` brings.
absl::StatusOr<SvdStrategy> PlanAnyRank(const v1::LeastSquares& solve, ScalarType type,
                                        const LeastSquaresCase& problem,
                                        const std::optional<PlannedReflectors>& q,
                                        const Distribution& x, Planner& planner) {
  if (problem.damped || problem.refined) {
    return absl::InvalidArgumentError(
        problem.damped ? "damp already makes the solution unique; leave minimum_norm out"
                       : "refine needs a matrix of full rank; leave minimum_norm out");
  }
  const PoolShape& pool = planner.pool();
  const Distribution m = LeastSquaresLayouts(pool, problem).m;
  const TriangleProblem triangle{type, m.cols.size};
  planner.AllowAllTypes();
  RETURN_IF_ERROR(planner.AddOutput(ScalarType::kInt64, {1, 1}).status());
  if (solve.singular_values()) {
    RETURN_IF_ERROR(planner.AddOutput(RealType(type), {triangle.order, 1}).status());
  }
  const SvdStrategy strategy = ChooseSvdStrategy(pool, triangle);
  if (triangle.order == 0) return strategy;
  // Ranks that worked alone might find different ranks.
  planner.RequireAllRanks();
  planner.AddHostBytes(TriangleSvdHostBytes(triangle, strategy));
  if (solve.singular_values()) {
    planner.AddFlops(type, TriangleSvdFlops({type, triangle.order, false}, strategy));
  }
  const PlannedReflectors factors = q.value_or(PlannedReflectors{type, m, Op::kNone});
  planner.AddPhase(
      type,
      Holding(q ? 0 : HeldFactors(pool, m),
              {BySvdCost(pool, triangle, strategy, factors, problem.b, x),
               TriangleSvdCost(pool, {type, triangle.order, false}, strategy, factors.vectors)}));
  return strategy;
}

absl::Status CheckDamp(double damp, ScalarType type) {
  return Dispatch(type, [&]<Scalar T>() {
    using Limits = std::numeric_limits<Real<T>>;
    if (damp == 0 || (damp >= Limits::min() && damp <= Limits::max())) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(
        "damp is ", damp, "; it must be 0, or a positive number that ", Name(type), " holds"));
  });
}

absl::StatusOr<PlannedReflectors> PlanFactorization(const v1::Reflectors& message,
                                                    const std::optional<PlannedOperand>& a,
                                                    Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedReflectors q, PlanReflectors(message, planner));
  ASSIGN_OR_RETURN(const PlannedOperand whole,
                   planner.Operand("the reflectors", message.vectors()));
  const auto wrong = [&](const auto&... words) {
    return absl::InvalidArgumentError(
        absl::StrCat("the factorization is of a ", ToString(whole.shape()), " matrix", words...));
  };
  if (a && a->shape() != whole.shape()) return wrong(" but A is ", ToString(a->shape()));
  if (whole.shape().rows < whole.shape().cols) {
    return wrong(", and a wide one needs that of its adjoint; give the matrix itself instead");
  }
  if (q.vectors.shape() != whole.shape()) {
    return wrong(" but tau is ", ToString(Shape{q.vectors.cols.size, 1}),
                 "; least squares needs a value for each column");
  }
  if (a && !a->shape().empty()) {  // A·p is compared with Q·R·p for one vector p
    const PoolShape& pool = planner.pool();
    const Index n = a->shape().cols;
    const Distribution image = FirstColumn(q.vectors);
    planner.AddPhase(
        q.type,
        Holding(Held(image) + 32 * (n + 3),
                {TrsmCost(q.vectors.Sub({0, 0, n, n}), image.Sub({0, 0, n, 1}), pool.device),
                 ApplyQCost(pool, q.vectors, Side::kLeft, image, q.stored),
                 GemmCost(a->distribution, pool.Distribute({n, 1}, Layout::kReplicated), image,
                          pool.device),
                 ColumnsCost(image.MaxLocalShape())}));
  }
  return q;
}

absl::Status Plan(const v1::LeastSquares& solve, Planner& planner) {
  const PoolShape& pool = planner.pool();
  std::optional<PlannedOperand> a;
  std::optional<PlannedReflectors> q;
  if (solve.has_a() || !solve.has_factorization()) {
    ASSIGN_OR_RETURN(a, planner.Operand("A", solve.a()));
  } else if (solve.refine()) {
    return absl::InvalidArgumentError("refine needs A as well as its factorization");
  }
  if (solve.has_factorization()) {
    ASSIGN_OR_RETURN(q, PlanFactorization(solve.factorization(), a, planner));
  }
  ASSIGN_OR_RETURN(const PlannedOperand b, planner.OperandOfSameType("B", solve.b()));
  const LeastSquaresCase problem{q && !solve.refine() ? q->vectors : a->distribution,
                                 b.distribution, solve.damp() > 0, solve.refine()};
  const auto [m, n] = problem.a.shape();
  const Index count = b.shape().cols;
  if (b.shape().rows != m) {
    return absl::InvalidArgumentError(absl::StrCat("A is ", ToString(problem.a.shape()),
                                                   " but B is ", ToString(b.shape()),
                                                   "; they must have the same number of rows"));
  }
  RETURN_IF_ERROR(CheckDamp(solve.damp(), b.type));
  RETURN_IF_ERROR(CheckRcond(solve.rcond()));
  ASSIGN_OR_RETURN(const Distribution x, planner.AddOutput(b.type, {n, count}));
  RETURN_IF_ERROR(planner.AddOutput(RealType(b.type), {count, 1}).status());
  RETURN_IF_ERROR(planner.AddOutput(RealType(b.type), {1, 1}).status());
  SvdStrategy strategy;
  if (solve.minimum_norm()) {
    ASSIGN_OR_RETURN(strategy, PlanAnyRank(solve, b.type, problem, q, x, planner));
  } else if (solve.singular_values()) {
    return absl::InvalidArgumentError("singular_values needs minimum_norm");
  }

  const bool reused = q && !(problem.damped && problem.refined);
  planner.AddPhase(b.type,
                   reused ? ReuseCost(pool, problem, *q, x) : FactorAndSolveCost(pool, problem, x));
  if (solve.verify()) {
    PlanVerification(planner, {a ? a->distribution : q->vectors, b.distribution, x},
                     std::max(n, count), a ? Cost{} : ProbeByQCost(pool, *q));
  }
  const Distribution factored = LeastSquaresLayouts(pool, problem).m;
  PlanUpdatePrecision(planner, b.type, factored, Accuracy::kFull);
  const Index k = factored.cols.size;
  const char* const first_try =
      SuitsSeminormal(problem) && !solve.singular_values() ? "seminormal" : "cholesky-qr2";
  planner.SetAlgorithm(Name(reused ? "reused-qr" : first_try, strategy), factored,
                       BlockFactorsShape(pool, k).rows);
  if (!reused || problem.damped)
    planner.AddFlops(b.type, QrFlops(reused ? Shape{2 * k, k} : factored.shape()));
  planner.AddFlops(b.type, ApplyQFlops(factored.shape(), count) +
                               static_cast<double>(k * count) * static_cast<double>(k));
  return absl::OkStatus();
}

const bool kRegistered = OperationTable<Planner>::Add(Plan);

}  // namespace
}  // namespace tilewise
