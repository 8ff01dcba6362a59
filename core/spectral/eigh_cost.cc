// The workspace and the traffic of the eigensolver.
#include <algorithm>

#include "core/householder/blocking.h"
#include "core/householder/costs.h"
#include "core/spectral/chase_layout.h"
#include "core/spectral/eigh_blocking.h"
#include "core/spectral/eigh_choice.h"
#include "core/spectral/layouts.h"

namespace tilewise {
namespace {

// So many values of type `of`, in elements of `type`.
Index Elements(Index count, ScalarType of, ScalarType type) {
  return CeilDiv(count * SizeOf(of), SizeOf(type));
}

// Of mirroring any part of the matrix. A part may be cut into larger panels than the whole.
Cost MirrorCost(const Distribution& a) {
  if (HeldWhole(a)) return {};
  const Cost whole = CopyCost(a.Transposed(), a);
  return {whole.received / 2, 2 * whole.workspace};
}

// cuSOLVER's workspace is under 4n² + 256·n beyond a fixed part. LAPACK's is on the host.
Cost DirectCost(const PoolShape& pool, const EighProblem& problem, const Distribution& v) {
  const Index n = problem.order;
  const Distribution a = EighLayout(pool, n);
  const Distribution whole = OnFirstRank(pool, {n, n});
  const Index routine = pool.device.lanes > 1 ? n * (4 * n + 256) + (1 << 17) : 0;
  const Cost deliver = problem.vectors > 0 ? CopyCost(whole.Sub(Whole(v.shape())), v) : Cost{};
  return Holding((HeldWhole(a) ? 0 : n * n) + n,
                 {HeldWhole(a) ? Cost{} : TransferCost(a, whole), {0, routine}, deliver});
}

// The gathered reflectors and their partners, a panel's products, and its QR.
Cost BandCost(const PoolShape& pool, const Distribution& a, Index width) {
  const Index n = a.rows.size;
  if (n <= width) return {};
  const Index rows = a.rows.MaxLocalSize();
  const Index pairs = 2 * std::min(DeferredColumns(pool), n - width);
  const Cost qr = QrCost(pool, a.Sub({0, 0, n, width}));
  const Cost panel{0, qr.workspace + width * (2 * rows + n + pairs + 3 * width)};
  const Index mirrors = CeilDiv(n, 3 * DeferredColumns(pool));
  const Cost travel{HeldWhole(a) ? 0 : n * n + mirrors * MirrorCost(a).received, 0};
  return Holding(pairs * (2 * rows + (HeldWhole(a) ? 0 : n)),
                 {panel, {0, MirrorCost(a).workspace}, travel});
}

Cost TwoStageCost(const PoolShape& pool, const EighProblem& problem, const Distribution& v) {
  const auto [type, n, k] = problem;
  const auto doubles = [&](Index count) {
    return Elements(count, ScalarType::kFloat64, problem.type);
  };
  const auto reals = [&](Index count) {
    return Elements(count, RealType(problem.type), problem.type);
  };
  const Distribution a = EighLayout(pool, n);
  const Index width = BandWidth(pool, type);
  const Index band = 2 * width * n;
  const Index kept = k > 0 ? ChaseLayout{n, width, pool.grid.ranks()}.LocalShape().elements() : 0;
  const Index leaf = std::min(n, LeafOrder(pool, n));
  const Index tables = doubles(MergeLevels(pool, n) * kMergeTableColumns * n) + reals(leaf * n);
  const Cost values =
      InSequence({Holding(band, {BandCost(pool, a, width)}),
                  {0, band + kept + doubles(n) + n + 2 * width},
                  {0, kept + tables + doubles((leaf + kLeafTableColumns + 2) * n)}});
  if (k == 0) return Holding(n, {values});

  const Distribution y = VectorRowsLayout(pool, n, k);
  const Index mine = y.rows.MaxLocalSize();
  const Index chunk = std::min(mine, LeastVectorChunk(pool));
  const Cost descent{0, tables + doubles(mine) + reals((2 * chunk + MergePanelWidth(pool, n)) * n)};
  const Index prepared =
      Elements(PreparedGroupElements(width, n), Promote(type, ScalarType::kFloat64), type);
  const Cost undo_chase = Cost{0, prepared} + (HeldWhole(a) ? Cost{} : Cost{n * n / 2, 2 * band});
  const Index count = std::max<Index>(0, n - width);
  const Distribution vectors = a.Sub({n - count, 0, count, count});
  const Shape factors = BlockFactorsShape(pool, count);
  const Cost undo_band =
      Holding(factors.elements(),
              {{0, count + 5 * factors.rows * factors.rows},
               ApplyQCost(pool, vectors, Side::kRight, y.Sub({0, n - count, k, count}))});
  return Holding(n, {values, Holding(Held(y), {Holding(kept, {descent, undo_chase}), undo_band,
                                               CopyCost(y.Transposed(), v)})});
}

}  // namespace

Cost EighCost(const PoolShape& pool, const EighProblem& problem, EighMethod method,
              const Distribution& v) {
  if (problem.order == 0) return {};
  const bool direct = method == EighMethod::kDirect || problem.order == 1;
  const Cost solve = direct ? DirectCost(pool, problem, v) : TwoStageCost(pool, problem, v);
  // The eigenvalues, on their way to the output.
  return Holding(2 * problem.order + 2, {MirrorCost(EighLayout(pool, problem.order)), solve});
}

}  // namespace tilewise
