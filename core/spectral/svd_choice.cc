#include "core/spectral/svd_choice.h"

#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/cost/cost_model.h"
#include "core/factor/cholesky_cost.h"
#include "core/factor/triangular_choice.h"
#include "core/householder/blocking.h"
#include "core/householder/costs.h"
#include "core/product/gram_choice.h"
#include "core/spectral/layouts.h"
#include "core/spectral/polar_schedule.h"

namespace tilewise {
namespace {

constexpr std::string_view kPolarSuffix = "-polar";
constexpr std::string_view kTwoStageSuffix = "-two-stage";

// About what the estimates give for a matrix of random entries.
constexpr double kUsualLeastValue = 1e-6;
// The share of a product's rate that the factorizations and solves reach.
constexpr double kPolarEfficiency = 0.7;

double Cube(Index order) { return std::pow(static_cast<double>(order), 3); }

EighProblem EighOf(const TriangleProblem& problem) {
  return {problem.type, problem.order, problem.vectors ? problem.order : 0};
}

// The iteration, H = Xᴴ·R and U = X·V.
double FlopsAroundEigh(const TriangleProblem& problem) {
  return Cube(problem.order) *
         (PolarFlops(PolarSchedule(problem.type, kUsualLeastValue)) + (problem.vectors ? 3 : 1));
}

// Of factoring `a` and forming its Q beside it.
Cost OrthonormalizeCost(const PoolShape& pool, const Distribution& a) {
  return Holding(HeldFactors(pool, a) + Held(a),
                 {QrCost(pool, a), ApplyQCost(pool, a, Side::kLeft, a)});
}

// R and X, and what the steps and the tests of their result add.
Cost PolarCost(const PoolShape& pool, const Distribution& square) {
  const DeviceProfile& device = pool.device;
  const Index n = square.rows.size;
  const Distribution turned = square.Transposed();
  const Distribution stack = pool.Distribute({2 * n, n}, Layout::kGrid);
  const Distribution probes = pool.Distribute({n, kProbes}, Layout::kReplicated);
  const auto from_right = [&](const Distribution& triangle) {
    return ChooseTriangularStrategy(Side::kRight, triangle, square, device).cost;
  };
  const Cost by_qr =
      InSequence({OrthonormalizeCost(pool, stack),
                  Holding(2 * Held(stack), {from_right(stack.Sub({n, 0, n, n}).Transposed())})});
  const Cost gram = ChooseGramStrategy(turned, square, device).cost;
  const Cost by_cholesky =
      InSequence({gram, CholeskyCost(square, device), from_right(turned), from_right(square)});
  return Holding(
      2 * Held(square),
      {ConditionCost(square, device),
       Holding(HeldFactors(pool, square),
               {by_qr, QrCost(pool, square), ApplyQCost(pool, square, Side::kRight, square)}),
       Holding(2 * Held(square) + 3 * Held(probes),
               {by_cholesky, by_cholesky, by_cholesky, gram,
                GemmCost(square, square, square, device), TrsmCost(turned, square, device),
                CopyCost(turned, square), GemmCost(square, probes, probes, device),
                GemmCost(turned, probes, probes, device), ColumnsCost(probes.shape())})});
}

double PolarSeconds(const PoolShape& pool, const TriangleProblem& problem, EighMethod eigh) {
  const Index received =
      PolarCost(pool, TriangleLayout(pool, problem.order, SvdMethod::kPolar)).received;
  // Many short calls, most of them for the leaves of QR, cost as much as exchanges do.
  const Work work{.flops = (IsComplex(problem.type) ? 4 : 1) * FlopsAroundEigh(problem) /
                           (kPolarEfficiency * pool.grid.ranks()),
                  .received_bytes = static_cast<double>(received * SizeOf(problem.type)),
                  .exchanges = 250 + static_cast<double>(problem.order) / 2};
  return PredictSeconds(pool, problem.type, work) + EighSeconds(pool, EighOf(problem), eigh);
}

// Half of the reduction to a bidiagonal matrix is bound by memory. Nothing has timed the host of a
// device with its own memory, so that counts as one core.
double DirectSeconds(const PoolShape& pool, const TriangleProblem& problem) {
  const Work work{
      .flops = (IsComplex(problem.type) ? 4 : 1) * TriangleSvdFlops(problem, {SvdMethod::kDirect}),
      .memory_bytes = Cube(problem.order) * static_cast<double>(SizeOf(problem.type)) * 2 / 3};
  return PredictSeconds(pool.device.own_memory ? PoolShape() : pool, problem.type, work);
}

// The two methods give vectors of different signs, and a stored step does not say which one ran.
// So this follows the usual crossover, and not the rates, which differ from start to start.
EighMethod InnerEighMethod(const PoolShape& pool, Index order) {
  const Index on_cpus = pool.grid.ranks() == 1 ? 2048 : 512;
  return order <= (pool.device.lanes > 1 ? 3072 : on_cpus) ? EighMethod::kDirect
                                                           : EighMethod::kTwoStage;
}

}  // namespace

SvdStrategy ChooseSvdStrategy(const PoolShape& pool, const TriangleProblem& problem,
                              std::optional<SvdMethod> method) {
  const SvdStrategy direct{SvdMethod::kDirect};
  if (method == SvdMethod::kDirect || problem.order == 0) return direct;
  const SvdStrategy polar{SvdMethod::kPolar, InnerEighMethod(pool, problem.order)};
  if (method || problem.order > kMaxDirectSvdOrder) return polar;
  return PolarSeconds(pool, problem, polar.eigh) < DirectSeconds(pool, problem) ? polar : direct;
}

std::string Name(std::string_view stem, SvdStrategy strategy) {
  if (strategy.method == SvdMethod::kDirect) return std::string(stem);
  return absl::StrCat(stem, kPolarSuffix,
                      strategy.eigh == EighMethod::kTwoStage ? kTwoStageSuffix : "");
}

SvdStrategy SvdStrategyNamed(std::string_view algorithm) {
  return {
      absl::StrContains(algorithm, kPolarSuffix) ? SvdMethod::kPolar : SvdMethod::kDirect,
      absl::StrContains(algorithm, kTwoStageSuffix) ? EighMethod::kTwoStage : EighMethod::kDirect};
}

Distribution TriangleLayout(const PoolShape& pool, Index order, SvdMethod method) {
  return method == SvdMethod::kDirect ? OnFirstRank(pool, {order, order})
                                      : pool.Distribute({order, order}, Layout::kGrid);
}

double TriangleSvdFlops(const TriangleProblem& problem, SvdStrategy strategy) {
  // For gesdd: the reduction, divide and conquer, and two products with reflectors.
  return strategy.method == SvdMethod::kDirect
             ? (problem.vectors ? 28.0 : 8.0) / 3 * Cube(problem.order)
             : FlopsAroundEigh(problem) + EighFlops(EighOf(problem), strategy.eigh);
}

double TriangleSvdSeconds(const PoolShape& pool, const TriangleProblem& problem,
                          SvdStrategy strategy) {
  return strategy.method == SvdMethod::kDirect ? DirectSeconds(pool, problem)
                                               : PolarSeconds(pool, problem, strategy.eigh);
}

Cost TriangleSvdCost(const PoolShape& pool, const TriangleProblem& problem, SvdStrategy strategy,
                     const Distribution& factored) {
  const Index n = problem.order;
  const Distribution square = TriangleLayout(pool, n, strategy.method);
  const Cost extract = Holding(Held(square) + 2, {PlaceOnTopCost(factored, square)});
  const Index vectors = problem.vectors ? Held(square) : 0;
  if (strategy.method == SvdMethod::kDirect) return extract + Cost{0, vectors};

  const Distribution h = EighLayout(pool, n);
  const Distribution v = square.Sub({0, 0, n, EighOf(problem).vectors});
  const Cost eigh =
      Holding(Held(square) + Held(h) + n,
              {Holding(Held(square), {CopyCost(square, h)}),
               Holding(vectors, {EighCost(pool, EighOf(problem), strategy.eigh, v)})});
  const Cost left_vectors =
      Holding(vectors, {Holding(2 * vectors, {GemmCost(square, square, square, pool.device),
                                              ColumnsCost(square.MaxLocalShape())}),
                        OrthonormalizeCost(pool, square)});
  return InSequence(
      {extract, PolarCost(pool, square), eigh, problem.vectors ? left_vectors : Cost{}});
}

int64_t TriangleSvdHostBytes(const TriangleProblem& problem, SvdStrategy strategy) {
  // The square, the copy that LAPACK overwrites, both sets of vectors, and gesdd's work arrays.
  const Index squares = strategy.method == SvdMethod::kDirect ? 9 : 0;
  return problem.order * (squares * problem.order + 256) * SizeOf(problem.type);
}

Cost PlaceOnTopCost(const Distribution& from, const Distribution& to) {
  const Rect top = Intersect(Whole(from.shape()), Whole(to.shape()));
  return top.empty() ? Cost{} : CopyCost(from.Sub(top), to.Sub(top));
}

}  // namespace tilewise
