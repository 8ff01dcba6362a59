#include <algorithm>

#include "core/diagnosis/sizes.h"
#include "core/plan/planner.h"

namespace tilewise {
namespace {

// The timings make do with the memory that is free, so that a full pool can be examined too.
absl::Status PlanDiagnose(const v1::Diagnose& diagnose, Planner& planner) {
  const PoolShape& pool = planner.pool();
  const bool compares = diagnose.full() && pool.device.own_memory;
  const int64_t timed = std::min(TimedBytes(TimedOrder(pool.device)), planner.SpareBytes() / 2);
  const int64_t bytes = std::max(timed, compares ? kConformanceBytes : 0);
  planner.SetAlgorithm(compares ? "timings and kernels" : "timings",
                       pool.Distribute({}, Layout::kGrid), 0);
  planner.AddHeldBytes(bytes);
  if (pool.device.own_memory) planner.AddHostBytes(bytes);
  planner.plan().set_predicted_seconds(compares ? 10 : 1);
  planner.RequireAllRanks();
  return absl::OkStatus();
}

const bool kRegistered = OperationTable<Planner>::Add(PlanDiagnose);

}  // namespace
}  // namespace tilewise
