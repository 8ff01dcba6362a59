#include "core/check_strategy.h"

#include <algorithm>

#include "core/qr_strategy.h"
#include "core/triangular_strategy.h"
#include "core/verify_strategy.h"

namespace tilewise {
namespace {

// The room of a float64, in elements of the narrowest type.
constexpr Index kPerDouble = 2;

// The norms of a matrix's columns, taken by the kernels that test results.
Cost ProbedNormsCost(Index columns) {
  return {0, kPerDouble * ProbeCost({}, 2 * columns).workspace};
}

}  // namespace

Cost ZeroSearchCost(const Distribution& a, bool gpu) {
  const Index width = ZeroSearchWidth(gpu);
  const auto [rows, cols] = a.MaxLocalShape();
  // A block on the diagonal, and two results for each panel.
  return {0, std::min(width, rows) * std::min(width, cols) +
                 2 * kPerDouble * CeilDiv(a.cols.size, width)};
}

Cost HermitianCheckCost(const Distribution& a, bool gpu) {
  const auto [rows, cols] = a.MaxLocalShape();
  return InSequence(ZeroSearchCost(a, gpu), {0, rows + cols + kFiniteCheckCost.workspace});
}

Cost BlockFactorsCheckCost(Index k) { return InSequence({0, k}, ProbedNormsCost(1)); }

Cost FactorizationCheckCost(const PoolShape& pool, const Distribution& a,
                            const Distribution& vectors, Op stored) {
  const Index n = vectors.cols.size;
  if (n == 0) return {};
  const Distribution probe = pool.Distribute({n, 1}, Layout::kReplicated);
  const Distribution image = FirstColumn(vectors);
  const Distribution top = image.Sub({0, 0, n, 1});
  Cost cost = kFiniteCheckCost;
  for (const Cost phase :
       {ChooseCopyStrategy(probe, top).cost,
        ChooseTriangularStrategy(Side::kLeft, vectors.Sub({0, 0, n, n}), top, pool.gpu).cost,
        ApplyQCost(pool, vectors, Side::kLeft, image, stored),
        ChooseGemmStrategy(a, probe, image, pool.gpu).cost, ColumnNormsCost(image)}) {
    cost = InSequence(cost, phase);
  }
  return InSequence(ProbedNormsCost(n), Holding(n + image.rows.MaxLocalSize(), cost));
}

}  // namespace tilewise
