#include "core/cost/cost_model.h"

namespace tilewise {
namespace {

// One core, or one H100, of a cluster with InfiniBand.
constexpr Rates kUsualCpu{20e-6, 2e9, 40e9, 10e9};
constexpr Rates kUsualGpu{20e-6, 40e9, 55e12, 2.8e12};

}  // namespace

Rates RatesOf(const PoolShape& pool) {
  Rates rates = pool.rates;
  for (double Rates::* rate : {&Rates::latency_seconds, &Rates::bytes_per_second,
                               &Rates::flops_per_second, &Rates::memory_bytes_per_second}) {
    if (rates.*rate == 0) rates.*rate = (pool.gpu ? kUsualGpu : kUsualCpu).*rate;
  }
  return rates;
}

double PredictSeconds(const PoolShape& pool, ScalarType type, const Work& work) {
  const Rates rates = RatesOf(pool);
  // A GPU's float64 has tensor cores, which its float32 does not use.
  const double speed = !pool.gpu && RealType(type) == ScalarType::kFloat32 ? 2 : 1;
  return work.flops / (speed * rates.flops_per_second) +
         work.received_bytes / rates.bytes_per_second + work.exchanges * rates.latency_seconds +
         work.memory_bytes / rates.memory_bytes_per_second;
}

}  // namespace tilewise
