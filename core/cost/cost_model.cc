#include "core/cost/cost_model.h"

namespace tilewise {

Rates FillRates(Rates known, const Rates& others) {
  if (known.flops_per_second > 0 && known.single_flops_per_second == 0) {
    // The rates of products go together.
    const double ratio = known.flops_per_second / others.flops_per_second;
    known.single_flops_per_second = ratio * others.single_flops_per_second;
    if (known.integer_ops_per_second == 0) {
      known.integer_ops_per_second = ratio * others.integer_ops_per_second;
    }
  }
  for (double Rates::* rate : {&Rates::latency_seconds, &Rates::bytes_per_second,
                               &Rates::flops_per_second, &Rates::memory_bytes_per_second,
                               &Rates::single_flops_per_second, &Rates::integer_ops_per_second}) {
    if (known.*rate == 0) known.*rate = others.*rate;
  }
  return known;
}

Rates RatesOf(const PoolShape& pool) { return FillRates(pool.rates, kOneCore); }

double PredictSeconds(const PoolShape& pool, ScalarType type, const Work& work) {
  const Rates rates = RatesOf(pool);
  const bool single = RealType(type) == ScalarType::kFloat32;
  return work.flops / (single ? rates.single_flops_per_second : rates.flops_per_second) +
         work.received_bytes / rates.bytes_per_second + work.exchanges * rates.latency_seconds +
         work.memory_bytes / rates.memory_bytes_per_second;
}

}  // namespace tilewise
