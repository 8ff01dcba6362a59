#include "core/factor_strategy.h"

#include <algorithm>
#include <initializer_list>

#include "core/triangular_strategy.h"

namespace tilewise {
namespace {

// The room of a float64, in elements of the narrowest type.
constexpr Index kPerDouble = 2;

Index Held(const Distribution& distribution) { return distribution.MaxLocalShape().elements(); }

Cost InTurn(std::initializer_list<Cost> phases) {
  Cost cost;
  for (const Cost phase : phases) cost = InSequence(cost, phase);
  return cost;
}

Cost CopyCost(const Distribution& from, const Distribution& to) {
  return ChooseCopyStrategy(from, to).cost;
}

Cost TrsmCost(const Distribution& a, const Distribution& b, bool gpu) {
  return ChooseTriangularStrategy(Side::kLeft, a, b, gpu).cost;
}

Cost DiagonalCost(const Distribution& a) { return {0, a.cols.MaxLocalSize()}; }

// The panels of the lower triangle, each brought beside `beside` while the one before is in use.
Cost PanelsCost(const Distribution& a, const Axis& beside, Index width) {
  if (HeldWhole(a)) return {};
  const Distribution wanted{beside, a.cols.Replicated()};
  const Distribution from{a.rows, wanted.cols};
  return {Held(wanted) / 2,
          3 * LargestPanel(wanted, Cut::kCols, width) + LargestPanel(from, Cut::kCols, width)};
}

Cost LuConditionCost(const Distribution& lu, bool gpu) {
  const Axis whole = lu.rows.Replicated();
  const Distribution probes{whole, whole.Sub(0, kProbes)};
  const auto product = [&](const Distribution& a) {
    return ChooseGemmStrategy(a, probes, probes, gpu).cost;
  };
  return Holding(3 * Held(probes), InTurn({product(lu),
                                           product(lu.Transposed()),
                                           product(lu),
                                           product(lu),
                                           TrsmCost(lu, probes, gpu),
                                           TrsmCost(lu, probes, gpu),
                                           TrsmCost(lu.Transposed(), probes, gpu),
                                           TrsmCost(lu.Transposed(), probes, gpu),
                                           ColumnNormsCost(probes),
                                           {0, kProbes * kProbes}}));
}

Cost GeneralSolveCost(const PoolShape& pool, const Distribution& a, const Distribution& b,
                      const Distribution& x, bool estimate_condition) {
  const Index n = a.rows.size;
  const Distribution lu = FactorsOf(Factorization::kLu, pool, a);
  const Distribution sides = RightSidesOf(pool, lu, x);
  const Cost scaling{0, 2 * kPerDouble * n};
  const Index width = PanelWidthAt(lu, 0, PanelWidth(Factorization::kLu, pool.gpu));
  // The scaled B, the solution and the residual.
  const Cost substitution = Holding(
      3 * Held(sides),
      InTurn({CopyCost(b, sides), scaling, TrsmCost(lu, sides, pool.gpu),
              TrsmCost(lu, sides, pool.gpu), ChooseGemmStrategy(lu, sides, sides, pool.gpu).cost,
              ColumnNormsCost(sides), CopyCost(sides, x)}));
  // The scaled A, its factors and the pivots.
  return Holding(
      2 * Held(lu) + kPerDouble * n,
      InTurn({kFiniteCheckCost, CopyCost(a, lu), scaling, PanelsCost(lu, lu.rows, width),
              DiagonalCost(lu), estimate_condition ? LuConditionCost(lu, pool.gpu) : Cost{},
              substitution}));
}

}  // namespace

Index PanelWidth(Factorization kind, bool gpu) {
  if (!gpu) return 256;
  return kind == Factorization::kCholesky ? 1024 : 512;
}

Index PanelWidthAt(const Distribution& a, Index first, Index widest) {
  const Index width = std::min(widest, a.cols.size - first);
  return HeldWhole(a) ? width : std::min(width, a.cols.block - first % a.cols.block);
}

Distribution FactorsOf(Factorization kind, const PoolShape& pool, const Distribution& a) {
  if (HeldWhole(a)) return pool.Distribute(a.shape(), Layout::kReplicated);
  return pool.Distribute(a.shape(), kind == Factorization::kLu ? Layout::kWide : Layout::kGrid);
}

Distribution RightSidesOf(const PoolShape& pool, const Distribution& factors,
                          const Distribution& x) {
  const bool alone = HeldWhole(factors) && HeldWhole(x);
  return pool.Distribute(x.shape(), alone ? Layout::kReplicated : Layout::kWide);
}

Cost CholeskyCost(const Distribution& a, const Distribution& l, bool gpu) {
  const Index width = PanelWidthAt(l, 0, PanelWidth(Factorization::kCholesky, gpu));
  const Cost left = PanelsCost(l, l.rows, width);
  const Cost right = PanelsCost(l, l.cols, width);
  // A diagonal block as it is sent and as it arrives, and the diagonal while the rest is copied.
  const Index blocks = (HeldWhole(l) ? 0 : 2 * width * width) + DiagonalCost(l).workspace;
  return InTurn({CopyCost(a, l),
                 kFiniteCheckCost,
                 {left.received + right.received, left.workspace + right.workspace + blocks}});
}

Cost SolveCost(Factorization kind, const PoolShape& pool, const Distribution& a,
               const Distribution& b, const Distribution& x, bool estimate_condition) {
  if (kind == Factorization::kLu) return GeneralSolveCost(pool, a, b, x, estimate_condition);
  const Distribution l = FactorsOf(kind, pool, a);
  return Holding(
      Held(l),
      InTurn({CholeskyCost(a, l, pool.gpu),
              estimate_condition ? ConditionCost(l.Transposed(), pool.gpu) : Cost{}, CopyCost(b, x),
              TrsmCost(l, x, pool.gpu), TrsmCost(l.Transposed(), x, pool.gpu)}));
}

}  // namespace tilewise
