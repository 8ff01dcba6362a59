// How a Hermitian eigenproblem is solved, and what that costs. Pure.
#pragma once

#include "core/cost/panels.h"
#include "core/distribution.h"

namespace tilewise {

enum class EighMethod { kTwoStage, kDirect };

struct EighProblem {
  ScalarType type = ScalarType::kFloat64;
  Index order = 0;
  Index vectors = 0;  // how many are wanted
};

// Of the matrix that the solver overwrites.
Distribution EighLayout(const PoolShape& pool, Index order);

// The largest order that the device's own routine takes.
inline constexpr Index kMaxDirectOrder = 16384;

// Whether the ranks share the chase. Otherwise each repeats it. The results are the same.
bool ChasesInRing(const PoolShape& pool, ScalarType type, Index order);

// The seconds of each stage of the two-stage method.
struct EighStages {
  double total() const { return band + chase + values + vectors + undo_chase + undo_band; }

  double band = 0;
  double chase = 0;
  double values = 0;
  double vectors = 0;
  double undo_chase = 0;
  double undo_band = 0;
};

// At the pool's rates.
EighStages PredictEighStages(const PoolShape& pool, const EighProblem& problem);
double EighSeconds(const PoolShape& pool, const EighProblem& problem, EighMethod method);
EighMethod ChooseEighMethod(const PoolShape& pool, const EighProblem& problem);

// A multiply-add counts as 2, as for a real type.
double EighFlops(const EighProblem& problem, EighMethod method);

// Beside the overwritten matrix and the outputs. `v` is the vectors' layout, and empty without
// them.
Cost EighCost(const PoolShape& pool, const EighProblem& problem, EighMethod method,
              const Distribution& v);

}  // namespace tilewise
