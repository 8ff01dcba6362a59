#include "core/householder/least_squares_layouts.h"

#include <algorithm>
#include <cmath>

namespace tilewise {
namespace {

bool IsReplicated(const Distribution& distribution) {
  return distribution.rows.spread == Spread::kNone && distribution.cols.spread == Spread::kNone;
}

}  // namespace

bool SuitsSeminormal(const LeastSquaresCase& problem) {
  // With more columns or right-hand sides, flops count for more than passes, and QR needs no more.
  constexpr Index kMaxColumns = 256;
  const auto [m, n] = problem.a.shape();
  return problem.a.rows.spread == Spread::kWorld && !problem.refined && n <= kMaxColumns &&
         m >= 4 * n && problem.b.cols.size <= n / 2 + 1;
}

// Two rounds leave an error of (ε·condition²)², which must stay well below QR's ε·condition.
double MaxSeminormalCondition(const LeastSquaresCase& problem, ScalarType type) {
  constexpr Index kMaxDoubledColumns = 4;  // each costs a pass over A without BLAS
  return problem.b.cols.size > kMaxDoubledColumns ? kPlainSeminormalCondition
                                                  : std::pow(Epsilon(type), -0.25);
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

}  // namespace tilewise
