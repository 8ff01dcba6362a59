#include "server/memory/step_admission.h"

#include "absl/strings/match.h"
#include "gtest/gtest.h"

namespace tilewise::server {
namespace {

constexpr PoolShape kPool{
    .device = {.own_memory = true}, .memory_bytes = 100, .host_memory_bytes = 300};

TEST(StepAdmission, RefusesAHostPeakPastTheLimit) {
  v1::StepPlan plan;
  plan.set_peak_host_bytes_per_rank(300);
  EXPECT_TRUE(CheckStepFits(plan, 0, kPool).ok());
  plan.set_peak_host_bytes_per_rank(301);
  const absl::Status status = CheckStepFits(plan, 0, kPool);
  EXPECT_TRUE(absl::IsResourceExhausted(status));
  EXPECT_TRUE(absl::StrContains(status.message(), "needs 301 bytes of host memory")) << status;
}

TEST(StepAdmission, OnlyAStreamedStepMayLeaveItsMatricesInHostMemory) {
  v1::StepPlan plan;
  plan.set_output_bytes_per_rank(40);
  plan.set_workspace_bytes_per_rank(10);
  EXPECT_TRUE(CheckStepFits(plan, 50, kPool).ok());
  EXPECT_TRUE(absl::StrContains(CheckStepFits(plan, 51, kPool).message(), "needs 101 bytes"));
  plan.set_streamed(true);
  EXPECT_TRUE(CheckStepFits(plan, 200, kPool).ok());
  plan.set_workspace_bytes_per_rank(101);
  EXPECT_TRUE(absl::IsResourceExhausted(CheckStepFits(plan, 200, kPool)));
}

}  // namespace
}  // namespace tilewise::server
