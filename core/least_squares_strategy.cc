#include "core/least_squares_strategy.h"

#include <algorithm>
#include <initializer_list>
#include <numeric>

#include "core/qr_strategy.h"
#include "core/triangular_strategy.h"

namespace tilewise {
namespace {

Index Held(const Distribution& distribution) { return distribution.MaxLocalShape().elements(); }

bool IsReplicated(const Distribution& distribution) {
  return distribution.rows.spread == Spread::kNone && distribution.cols.spread == Spread::kNone;
}

Cost Phases(std::initializer_list<Cost> phases) {
  return std::accumulate(phases.begin(), phases.end(), Cost{}, InSequence);
}

Cost CopyCost(const Distribution& from, const Distribution& to) {
  return ChooseCopyStrategy(from, to).cost;
}

Distribution Head(const Distribution& whole, const Distribution& part) {
  return whole.Sub(Whole(part.shape()));
}

// Copying A into M.
Cost StackCost(const LeastSquaresLayouts& layouts, const Distribution& a) {
  const Distribution tall = layouts.wide ? a.Transposed() : a;
  return CopyCost(tall, Head(layouts.m, tall));
}

// All that follows the factorization.
Cost SolveCost(const PoolShape& pool, const LeastSquaresCase& problem,
               const LeastSquaresLayouts& layouts, const Distribution& vectors, Op stored,
               const Distribution& x) {
  const Distribution& top = layouts.top;
  const Distribution& bottom = layouts.bottom;
  const Distribution r = Head(vectors, layouts.square);
  const Distribution head = Head(top, bottom);
  const Cost load = CopyCost(problem.b, layouts.wide ? bottom : Head(top, problem.b));
  const Cost apply_q = ApplyQCost(pool, vectors, Side::kLeft, top, stored);
  const Cost solve = Holding(
      Held(bottom),
      Phases({load, ChooseTriangularStrategy(Side::kLeft, r.Transposed(), bottom, pool.gpu).cost,
              apply_q, CopyCost(head, bottom), CopyCost(bottom, head), apply_q,
              ChooseTriangularStrategy(Side::kLeft, r, bottom, pool.gpu).cost, ColumnNormsCost(top),
              ColumnNormsCost(bottom)}));
  const Index pair = Held(top) + Held(bottom);
  Cost cost = InSequence(solve, CopyCost(layouts.wide ? Head(top, x) : bottom, x));
  if (problem.refined) {
    const Cost round =
        Phases({StackCost(layouts, problem.a), solve, DoubledResidualCost(layouts.m, bottom, top),
                DoubledResidualCost(layouts.m.Transposed(), top, bottom)});
    cost = InSequence(cost, Holding(Held(layouts.m) + pair, round));
  }
  return InSequence(ConditionCost(r, pool.gpu), Holding(pair, cost));
}

Cost SeminormalCost(const PoolShape& pool, const LeastSquaresCase& problem, const Distribution& x) {
  if (!SuitsSeminormal(problem)) return {};
  const Index n = problem.a.cols.size;
  const Distribution residual{problem.a.rows, x.cols.Replicated()};
  const Distribution r = pool.Distribute({n, n}, Layout::kReplicated);
  const Distribution solution = pool.Distribute(x.shape(), Layout::kReplicated);
  const Index leaf = LeafWidth(pool, ScalarType::kFloat32);
  // A long product keeps two more matrices of its result's size.
  const Cost sums{pool.grid.ranks() > 1 ? Held(r) + 2 * Held(solution) : 0, 2 * Held(r)};
  return Holding(Held(residual) + 2 * Held(r) + 2 * Held(solution),
                 Phases({CopyCost(problem.b, residual),
                         ColumnNormsCost(residual),
                         sums,
                         {0, 3 * leaf * leaf + n},
                         ConditionCost(r, pool.gpu),
                         CopyCost(solution, x)}));
}

}  // namespace

bool SuitsSeminormal(const LeastSquaresCase& problem) {
  // With more columns or right-hand sides, flops count for more than passes, and QR needs no more.
  constexpr Index kMaxColumns = 256;
  const auto [m, n] = problem.a.shape();
  return problem.a.rows.spread == Spread::kWorld && !problem.refined && n <= kMaxColumns &&
         m >= 4 * n && problem.b.cols.size <= n / 2 + 1;
}

bool IsCheapToRefine(const LeastSquaresCase& problem) {
  constexpr Index kMaxProducts = Index{1} << 16;
  return problem.a.shape().elements() <= kMaxProducts / std::max<Index>(1, problem.b.cols.size);
}

LeastSquaresLayouts::LeastSquaresLayouts(const PoolShape& pool, const LeastSquaresCase& problem)
    : wide(problem.a.rows.size < problem.a.cols.size) {
  const Distribution a = wide ? problem.a.Transposed() : problem.a;
  const Index cols = a.cols.size;
  const Index rows = a.rows.size + (problem.damped ? cols : 0);
  const Index count = problem.b.cols.size;
  // M lies as A does, so that the copy stays on its rank.
  const bool replicated = IsReplicated(a);
  const Layout layout = replicated                        ? Layout::kReplicated
                        : a.rows.spread == Spread::kWorld ? Layout::kTall
                                                          : Layout::kGrid;
  // If every rank has all of A, the ranks share out the right-hand sides.
  const Layout beside = replicated && !IsReplicated(problem.b) ? Layout::kWide : layout;
  const auto small = [&](Shape shape, Layout if_replicated) {
    return pool.Distribute(shape, replicated ? if_replicated : pool.ChooseLayout(shape));
  };
  m = pool.Distribute({rows, cols}, layout);
  top = pool.Distribute({rows, count}, beside);
  bottom = small({cols, count}, beside);
  square = small({cols, cols}, layout);
}

Cost LeastSquaresCost(const PoolShape& pool, const LeastSquaresCase& problem,
                      const Distribution& x) {
  const LeastSquaresLayouts layouts(pool, problem);
  const Index k = layouts.m.cols.size;
  if (k == 0) return Holding(Held(layouts.top), ColumnNormsCost(layouts.top));
  LeastSquaresCase worst = problem;
  worst.refined |= IsCheapToRefine(problem);
  const Index factors = Held(layouts.m) + k + BlockFactorsShape(pool, k).elements();
  const Cost solve = Phases({StackCost(layouts, problem.a), QrCost(pool, layouts.m),
                             SolveCost(pool, worst, layouts, layouts.m, Op::kNone, x)});
  return InSequence(SeminormalCost(pool, problem, x), Holding(factors, solve));
}

Cost LeastSquaresCost(const PoolShape& pool, const LeastSquaresCase& problem,
                      const Distribution& vectors, Op stored, const Distribution& x) {
  if ((problem.damped && problem.refined) || vectors.cols.size == 0) {
    return LeastSquaresCost(pool, problem, x);
  }
  const LeastSquaresLayouts layouts(pool, {problem.a, problem.b, false, problem.refined});
  if (!problem.damped) return SolveCost(pool, problem, layouts, vectors, stored, x);
  const Distribution& top = layouts.top;
  const Distribution& square = layouts.square;
  const Cost solve =
      Phases({CopyCost(problem.b, top), ApplyQCost(pool, vectors, Side::kLeft, top, stored),
              CopyCost(Head(vectors, square), square), ColumnNormsCost(top),
              LeastSquaresCost(pool, {square, Head(top, layouts.bottom), true}, x)});
  return Holding(Held(top) + Held(square), solve);
}

DoubledTerms::DoubledTerms(const Distribution& a, const Distribution& c) {
  const Index width = c.cols.size;
  const Index own =
      2 * width * SliceCount(a.cols.MaxLocalSize(), a.rows.MaxLocalSize() * kMaxWidth);
  const Index all = own * a.cols.parts();
  const Axis whole = c.cols.Replicated();
  factor = {a.cols, whole};
  terms = {a.rows, {all, own, a.cols.spread, a.grid()}};
  gathered = {c.rows, whole.Sub(0, 2 * width + all)};
  sum = {c.rows, whole.Sub(0, 2 * width)};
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

}  // namespace tilewise
