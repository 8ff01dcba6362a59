#include "server/memory/step_admission.h"

#include "absl/strings/str_cat.h"

namespace tilewise::server {

absl::Status CheckStepFits(const v1::StepPlan& plan, int64_t input_bytes, const PoolShape& pool) {
  if (pool.device.own_memory && plan.peak_host_bytes_per_rank() > pool.host_memory_bytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("it needs ", plan.peak_host_bytes_per_rank(),
                     " bytes of host memory per rank but a rank has ", pool.host_memory_bytes,
                     "; raise --host-memory-limit, or use a pool with more hosts"));
  }
  const int64_t matrices = plan.streamed() ? 0 : input_bytes + plan.output_bytes_per_rank();
  const int64_t needed = matrices + plan.workspace_bytes_per_rank();
  if (!pool.overflows() || needed <= pool.memory_bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("it needs ", needed, " bytes per rank on the device but a rank has ",
                   pool.memory_bytes, "; use a pool with more ranks or memory"));
}

}  // namespace tilewise::server
