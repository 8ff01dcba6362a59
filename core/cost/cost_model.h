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

// One core of a cluster with InfiniBand.
inline constexpr Rates kOneCore{20e-6, 2e9, 40e9, 10e9, 80e9};

// `known`, with the rates that it lacks taken from `others`, which has a flop rate.
Rates FillRates(Rates known, const Rates& others);

// The pool's rates. Those that it had no memory or no peer to measure are one core's.
Rates RatesOf(const PoolShape& pool);

// The parts add up: on a CPU the copies of a transfer take the cores' time even when they travel
// beside a product.
double PredictSeconds(const PoolShape& pool, ScalarType type, const Work& work);

}  // namespace tilewise
