#include "core/svd_strategy.h"

#include <algorithm>

#include "core/qr_strategy.h"
#include "core/triangular_strategy.h"

namespace tilewise {
namespace {

Index Held(const Distribution& matrix) { return matrix.MaxLocalShape().elements(); }

// The reflectors and their block factors.
Index HeldFactors(const PoolShape& pool, const Distribution& factored) {
  return Held(factored) + BlockFactorsShape(pool, factored.cols.size).elements();
}

Cost FactorCost(const PoolShape& pool, const Distribution& factored) {
  return Holding(factored.cols.size, InSequence(QrCost(pool, factored), kFiniteCheckCost));
}

// The SVD of the R in `factored`, and the copies of its parts to the top of the outputs. `adjoint`
// tells whether R's left vectors go to Vᴴ.
Cost CoreCost(const PoolShape& pool, const Distribution& factored, bool adjoint,
              const SvdLayouts& outputs) {
  const Index order = factored.cols.size;
  const Distribution square = OnFirstRank(pool, {order, order});
  Cost cost = ChooseCopyStrategy(factored.Sub(Whole(square.shape())), square).cost;
  const auto deliver = [&](const Distribution& from, const Distribution& output) {
    const Rect top = Intersect(Whole(from.shape()), Whole(output.shape()));
    if (top.empty()) return;
    cost = InSequence(cost, ChooseCopyStrategy(from.Sub(top), output.Sub(top)).cost);
  };
  deliver(OnFirstRank(pool, {order, 1}), outputs.s);
  for (const Distribution& output : {outputs.u, outputs.vh}) {
    deliver(adjoint ? square.Transposed() : square, output);
  }
  return Holding(2 * Held(square) + order, cost);
}

// Golub and Van Loan's counts.
double CoreFlops(Index order, bool vectors) {
  const auto n = static_cast<double>(order);
  return (vectors ? 21 : 8.0 / 3) * n * n * n;
}

}  // namespace

Distribution FactoredLayout(const PoolShape& pool, Shape shape) {
  return pool.Distribute(shape, pool.ChooseLayout(shape));
}

Distribution OnFirstRank(const PoolShape& pool, Shape shape) {
  const Index block = std::max<Index>({1, shape.rows, shape.cols});
  return {{shape.rows, block, Spread::kWorld, pool.grid},
          {shape.cols, block, Spread::kNone, pool.grid}};
}

Cost SvdCost(const PoolShape& pool, const Distribution& a, const SvdLayouts& outputs) {
  if (a.shape().empty()) return {};
  const bool wide = a.rows.size < a.cols.size;
  const Distribution source = wide ? a.Transposed() : a;
  const Distribution factored = FactoredLayout(pool, source.shape());
  Cost cost = InSequence(ChooseCopyStrategy(source, factored).cost, FactorCost(pool, factored));
  cost = InSequence(cost, CoreCost(pool, factored, wide, outputs));
  cost = InSequence(cost, wide ? ApplyQCost(pool, factored, Side::kRight, outputs.vh)
                               : ApplyQCost(pool, factored, Side::kLeft, outputs.u));
  return Holding(HeldFactors(pool, factored), cost);
}

Cost TruncatedSvdCost(const PoolShape& pool, const Distribution& a, Index width,
                      int power_iterations, const SvdLayouts& outputs) {
  const Distribution range = FactoredLayout(pool, {a.rows.size, width});
  const Distribution corange = FactoredLayout(pool, {a.cols.size, width});
  const auto half_turn = [&](const Distribution& matrix, const Distribution& from,
                             const Distribution& to) {
    const Cost product = InSequence(ApplyQCost(pool, from, Side::kLeft, from),
                                    ChooseGemmStrategy(matrix, from, to, pool.gpu).cost);
    return InSequence(Holding(Held(from), product), FactorCost(pool, to));
  };
  Cost cost = InSequence(half_turn(a, corange, range), half_turn(a.Transposed(), range, corange));
  cost.received *= power_iterations + 1;
  cost = InSequence(cost, CoreCost(pool, corange, /*adjoint=*/true, outputs));
  cost = InSequence(cost, ApplyQCost(pool, range, Side::kLeft, outputs.u));
  cost = InSequence(cost, ApplyQCost(pool, corange, Side::kRight, outputs.vh));
  return Holding(HeldFactors(pool, range) + HeldFactors(pool, corange), cost);
}

// The square, the copy that LAPACK overwrites, both sets of vectors, and gesdd's work arrays.
Index SvdHostElements(Index order) { return order * (9 * order + 256); }

double SvdFlops(Shape a, bool vectors) {
  const auto [k, length] = std::minmax(a.rows, a.cols);
  // The zeros below the small factor save up to half of a product with Q.
  const double expansion = vectors ? ApplyQFlops({length, k}, k) / 2 : 0;
  return QrFlops(a) + CoreFlops(k, vectors) + expansion;
}

double TruncatedSvdFlops(Shape a, Index rank, Index width, int power_iterations) {
  double flops = CoreFlops(width, /*vectors=*/true);
  for (const Shape basis : {Shape{a.rows, width}, Shape{a.cols, width}}) {
    const double product = 2 * static_cast<double>(a.elements()) * static_cast<double>(width);
    flops += (power_iterations + 1) * (product + 2 * QrFlops(basis)) + ApplyQFlops(basis, rank) / 2;
  }
  return flops;
}

}  // namespace tilewise
