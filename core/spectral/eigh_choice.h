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

// At the pool's rates.
double EighSeconds(const PoolShape& pool, const EighProblem& problem, EighMethod method);
EighMethod ChooseEighMethod(const PoolShape& pool, const EighProblem& problem);

// A multiply-add counts as 2, as for a real type.
double EighFlops(const EighProblem& problem, EighMethod method);

// Beside the overwritten matrix and the outputs. `v` is the vectors' layout, and empty without
// them.
Cost EighCost(const PoolShape& pool, const EighProblem& problem, EighMethod method,
              const Distribution& v);

}  // namespace tilewise
