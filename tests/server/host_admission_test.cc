#include "server/host_admission.h"

#include "absl/strings/match.h"
#include "gtest/gtest.h"

namespace tilewise::server {
namespace {

TEST(HostAdmission, TheMostCrowdedHostSetsTheShare) {
  v1::Pool pool;
  for (const char* host : {"a", "b", "b", "c", "b"}) pool.add_ranks()->set_host(host);
  EXPECT_EQ(HostShare(pool, 1000), 300);
}

TEST(HostAdmission, RefusesAPeakPastTheLimit) {
  v1::StepPlan plan;
  plan.set_peak_host_bytes_per_rank(301);
  EXPECT_TRUE(CheckHostPeak(plan, 301).ok());
  const absl::Status status = CheckHostPeak(plan, 300);
  EXPECT_TRUE(absl::IsResourceExhausted(status));
  EXPECT_TRUE(absl::StrContains(status.message(), "needs 301 bytes of host memory")) << status;
}

}  // namespace
}  // namespace tilewise::server
