#include "server/jobs/pool_model.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/cost/cost_model.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise::server {
namespace {

constexpr int64_t kMaxRanks = 65536;
// Planning a step visits every rank.
constexpr int64_t kMaxRankSteps = 1 << 20;

// The machines that a model can name: one core, and one H100, of a cluster with InfiniBand. The
// H100 stands for the other vendors' cards too.
constexpr PoolShape kExampleCpu{.memory_bytes = int64_t{8} << 30, .rates = kOneCore};
constexpr PoolShape kExampleCuda{
    .block = 1024,
    .device = {.lanes = Index{132} * 2048, .own_memory = true, .tensor_cores = true},
    .memory_bytes = int64_t{72} << 30,
    .rates = {20e-6, 40e9, 55e12, 2.8e12, 55e12, 1250e12}};

// 0 leaves `value` as it is.
template <typename T>
absl::Status Take(std::string_view name, T given, double most, T& value) {
  if (!(given >= 0 && static_cast<double>(given) <= most)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the modelled pool's ", name, " is ", given, "; it must be from 0 to ", most));
  }
  if (given > 0) value = given;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PoolShape> ModelledPool(const v1::PoolModel& model, PoolShape real, int steps) {
  PoolShape pool = real;
  const std::string& kind = model.device();
  if (!kind.empty() && kind != "cpu" && kind != "cuda" && kind != "hip" && kind != "sycl") {
    return absl::InvalidArgumentError("the modelled pool's device must be cpu, cuda, hip or sycl");
  }
  const bool card = kind.empty() ? real.device.own_memory : kind != "cpu";
  const PoolShape& example = card ? kExampleCuda : kExampleCpu;
  if (card != real.device.own_memory) {
    pool = example;
    pool.grid = real.grid;
  }
  int ranks = real.grid.ranks();
  RETURN_IF_ERROR(Take("ranks", model.ranks(), kMaxRanks, ranks));
  if (int64_t{ranks} * steps > kMaxRankSteps) {
    return absl::InvalidArgumentError(absl::StrCat(ranks, " ranks times ", steps,
                                                   " steps is above the limit of ", kMaxRankSteps));
  }
  if (ranks != real.grid.ranks()) pool.grid = Grid::NearSquare(ranks);
  pool.held_bytes = 0;
  RETURN_IF_ERROR(Take("memory limit", model.memory_limit_bytes(), 0x1p56, pool.memory_bytes));
  RETURN_IF_ERROR(Take("block size", model.block_size(), 1 << 20, pool.block));
  const Rates given = FromProto(model.rates());
  Rates rates;
  for (const auto& [name, rate] : {std::pair("latency", &Rates::latency_seconds),
                                   std::pair("bandwidth", &Rates::bytes_per_second),
                                   std::pair("flop rate", &Rates::flops_per_second),
                                   std::pair("memory rate", &Rates::memory_bytes_per_second),
                                   std::pair("float32 rate", &Rates::single_flops_per_second),
                                   std::pair("integer rate", &Rates::integer_ops_per_second)}) {
    RETURN_IF_ERROR(Take(name, given.*rate, 1e30, rates.*rate));
  }
  pool.rates = FillRates(rates, FillRates(pool.rates, example.rates));
  if (!pool.device.tensor_cores) pool.rates.integer_ops_per_second = 0;
  return pool;
}

}  // namespace tilewise::server
