#include "core/spectral/eigh_choice.h"

#include <algorithm>

#include "core/cost/cost_model.h"
#include "core/spectral/eigh_blocking.h"

namespace tilewise {
namespace {

// A pool of several ranks gives one of them no larger a matrix than this many panels.
constexpr Index kMostGatheredPanels = 4;

// A device with many lanes is bound by the latency of each column's chain of kernels or steps.
// These were measured on an H200.
constexpr double kDirectSecondsPerColumn = 10e-6;
constexpr double kPanelSeconds = 320e-6;
constexpr double kChaseStepSeconds = 4e-6;
constexpr double kUndoSecondsPerReflector = 75e-9;
// What a core's chase, its secular equations and its way back through the chase reach of its
// rate for products.
constexpr double kChaseEfficiency = 0.25;
constexpr double kSecularFlopsPerEntry = 400;
constexpr double kUndoEfficiency = 0.75;

// Turns a problem's counts, as for a real type, into seconds.
struct Clock {
  double Flops(double flops) const {
    return PredictSeconds(pool, type, {.flops = flops * (IsComplex(type) ? 4 : 1)});
  }
  double RealFlops(double flops) const { return PredictSeconds(pool, type, {.flops = flops}); }
  double Reading(double elements) const {
    return PredictSeconds(pool, type, {.memory_bytes = elements * size()});
  }
  double Receiving(double elements, double exchanges) const {
    if (pool.grid.ranks() == 1) return 0;
    return PredictSeconds(pool, type,
                          {.received_bytes = elements * size(), .exchanges = exchanges});
  }
  double size() const { return static_cast<double>(SizeOf(type)); }

  const PoolShape& pool;
  ScalarType type;
};

bool IsBoundByLatency(const PoolShape& pool) { return pool.device.lanes > 1; }

double ChaseSecondsAlone(const PoolShape& pool, ScalarType type, double n) {
  if (IsBoundByLatency(pool)) return 2 * n * kChaseStepSeconds;
  const auto width = static_cast<double>(BandWidth(pool, type));
  return Clock{pool, type}.Flops(6 * n * n * width) / kChaseEfficiency;
}

// Each of the 2n exchanges also waits for the slowest neighbour.
double ChaseSecondsInRing(const PoolShape& pool, ScalarType type, double n) {
  return ChaseSecondsAlone(pool, type, n) / pool.grid.ranks() +
         Clock{pool, type}.Receiving(0, 4 * n);
}

// Half of the reduction in one stage reads the lower triangle for each column.
double DirectSeconds(const PoolShape& pool, const EighProblem& problem) {
  const Clock clock{pool, problem.type};
  const auto n = static_cast<double>(problem.order);
  const double vectors =
      problem.vectors > 0 ? clock.RealFlops(4 * n * n * n / 3) + clock.Flops(2 * n * n * n) : 0;
  return (IsBoundByLatency(pool) ? n * kDirectSecondsPerColumn : 0) + vectors +
         clock.Flops(2 * n * n * n / 3) +
         clock.Reading(n * n * n / (IsBoundByLatency(pool) ? 3 : 6)) +
         clock.Receiving(2 * n * n, 2);
}

}  // namespace

// Each square of the band has one owner.
Distribution EighLayout(const PoolShape& pool, Index order) {
  const Index block = BandWidth(pool, ScalarType::kFloat64);
  return {{order, block, Spread::kWorld, pool.grid}, {order, block, Spread::kNone, pool.grid}};
}

bool ChasesInRing(const PoolShape& pool, ScalarType type, Index order) {
  const auto n = static_cast<double>(order);
  return pool.grid.ranks() > 1 && !pool.device.own_memory &&
         ChaseSecondsInRing(pool, type, n) < 0.9 * ChaseSecondsAlone(pool, type, n);
}

EighStages PredictEighStages(const PoolShape& pool, const EighProblem& problem) {
  const Clock clock{pool, problem.type};
  const double ranks = pool.grid.ranks();
  const auto n = static_cast<double>(problem.order);
  const auto k = static_cast<double>(CeilDiv(problem.vectors, pool.grid.ranks()));
  const double panels = n / static_cast<double>(BandWidth(pool, problem.type));
  const double levels = MergeLevels(pool, problem.order);
  EighStages seconds{.band = clock.Flops(2 * n * n * n / ranks) + panels * kPanelSeconds +
                             clock.Receiving(n * n, 8 * panels),
                     .chase = ChasesInRing(pool, problem.type, problem.order)
                                  ? ChaseSecondsInRing(pool, problem.type, n)
                                  : ChaseSecondsAlone(pool, problem.type, n),
                     .values = clock.RealFlops(kSecularFlopsPerEntry * n * n / ranks) +
                               4 * levels * kPanelSeconds + clock.Receiving(0, 3 * levels)};
  if (problem.vectors == 0) return seconds;
  seconds.vectors = clock.RealFlops(2 * n * n * k) + clock.Reading(4 * levels * n * k);
  const double undo_latency =
      IsBoundByLatency(pool) ? n * panels / 2 * kUndoSecondsPerReflector : 0;
  seconds.undo_chase = std::max(undo_latency, clock.Flops(2 * n * n * k) / kUndoEfficiency) +
                       clock.Receiving(n * n / 2, panels / 2);
  seconds.undo_band = clock.Flops(2 * n * n * k) + clock.Receiving(n * n / 2 + n * k, panels);
  return seconds;
}

double EighSeconds(const PoolShape& pool, const EighProblem& problem, EighMethod method) {
  return method == EighMethod::kDirect ? DirectSeconds(pool, problem)
                                       : PredictEighStages(pool, problem).total();
}

EighMethod ChooseEighMethod(const PoolShape& pool, const EighProblem& problem) {
  const Index largest =
      pool.grid.ranks() > 1 ? kMostGatheredPanels * pool.device.panel_width() : kMaxDirectOrder;
  return problem.order <= largest &&
                 DirectSeconds(pool, problem) <= PredictEighStages(pool, problem).total()
             ? EighMethod::kDirect
             : EighMethod::kTwoStage;
}

// The fewest that each stage needs. Divide and conquer is counted as if nothing deflated.
double EighFlops(const EighProblem& problem, EighMethod method) {
  const auto n = static_cast<double>(problem.order);
  const auto k = static_cast<double>(problem.vectors);
  const double real = IsComplex(problem.type) ? 0.25 : 1;
  const double direct_vectors = k > 0 ? (2 + real * 4 / 3) * n : 0;
  return n * n *
         (4 * n / 3 + (method == EighMethod::kDirect ? direct_vectors : (4 + 2 * real) * k));
}

}  // namespace tilewise
