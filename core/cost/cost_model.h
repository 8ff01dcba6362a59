// Predicts a rank's time from its work and the pool's rates. Pure.
#pragma once

#include "core/distribution.h"

namespace tilewise {

// What the busiest rank does.
struct Work {
  double flops = 0;  // real ones
  double received_bytes = 0;
  double exchanges = 0;
  double memory_bytes = 0;  // read and written outside BLAS
};

// The pool's rates, with those that it lacks taken from what is usual on its kind of device.
Rates RatesOf(const PoolShape& pool);

// The parts add up: on a CPU the copies of a transfer take the cores' time even when they travel
// beside a product.
double PredictSeconds(const PoolShape& pool, ScalarType type, const Work& work);

}  // namespace tilewise
