// The kernels on a ring of slots.
#include <array>

#include "worker/device/conformance/checks.h"
#include "worker/device/cyclic.h"

namespace tilewise::conformance {
namespace {

// Its window wraps, and leaves a slot out if there are several.
Ring AnyRing(Trial& trial) {
  const auto slots = trial.Choose<Index>("slots", {1, 5, 33, 70});
  const Index oldest = slots + slots / 2;
  return {slots, oldest, oldest + std::max<Index>(1, slots - 1)};
}

void CyclicBlas(Trial& trial) {
  const Ring ring = AnyRing(trial);
  const bool adjoint = trial.Choose("adjoint", {false, true});
  const View square = trial.Regular(ring.slots);
  const View diagonal =
      trial.Matrix({ring.slots, 1}, [](Index, Index, Coefficient random) { return random + 2.0; });
  const View x = trial.Matrix({ring.slots, trial.Choose<Index>("columns", {1, 3})});
  const View y = trial.Matrix(x.shape());
  using enum CyclicRoutine;
  for (const CyclicRoutine routine : {kAxpby, kDmv, kDsv, kTrsv, kGemv, kHemv}) {
    trial.stream().cyclic().Apply({.routine = routine,
                                   .ring = ring,
                                   .adjoint = adjoint && routine != kAxpby && routine != kHemv,
                                   .alpha = Divides(routine) ? 1 : kAlpha,
                                   .a = routine == kAxpby      ? View()
                                        : TakesMatrix(routine) ? square
                                                               : diagonal,
                                   .x = x,
                                   .beta = Divides(routine) ? 0 : kBeta,
                                   .y = y,
                                   .result = trial.Matrix(x.shape())});
  }
}

void Pairs(Trial& trial) {
  const Ring ring = AnyRing(trial);
  const Shape shape{trial.Size("n"), ring.slots};
  const PairColumns pairs{ring, trial.Matrix(shape), trial.Matrix(shape)};
  const std::array<ConstView, 2> vectors{trial.Matrix({shape.rows, 1}),
                                         trial.Matrix({shape.rows, 1})};
  const View products = trial.Matrix(ScalarType::kFloat64, {ring.slots, 4});
  trial.stream().cyclic().Project(
      pairs, vectors, trial.Workspace(ScalarType::kFloat64, {4 * ring.slots, 8}), products);
  const View weights = trial.Matrix(ScalarType::kFloat64, {ring.slots, 2});
  trial.stream().cyclic().Combine(pairs, {2, weights.Cols(0, 1), weights.Cols(1, 1), -1},
                                  vectors[0], trial.Matrix({shape.rows, 1}));
}

}  // namespace

std::vector<Check> CyclicChecks() {
  return {{"Cyclic BLAS", CyclicBlas, Depth::kQuick},
          {"Project and Combine", Pairs, Depth::kFull, RealTypes()}};
}

}  // namespace tilewise::conformance
