#include "server/jobs/job_history.h"

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"

namespace tilewise::server {
namespace {

class JobHistoryTest : public testing::Test {
 protected:
  // `bytes` makes a few jobs fill a limit.
  uint64_t Finish(const std::string& request_id, bool has_effects = false, size_t bytes = 0) {
    Job job;
    job.status.set_id(++last_id_);
    job.status.set_request_id(request_id);
    job.status.mutable_error()->mutable_message()->resize(bytes, 'x');
    *job.status.mutable_end_time() = TimestampIn();
    job.request.has_effects = has_effects;
    history_.AddRequest(request_id, last_id_);
    history_.Add(job);
    history_.Forget(Clock::now());
    return last_id_;
  }

  void FinishMany(size_t count) {
    for (size_t i = 0; i < count; ++i) Finish("");
  }

  JobHistory history_;
  uint64_t last_id_ = 0;
};

TEST_F(JobHistoryTest, ARequestIdOutlastsLaterJobsForItsTime) {
  const uint64_t plain = Finish("");
  const uint64_t chosen = Finish("chosen");
  FinishMany(2 * JobHistory::kMaxJobs);
  EXPECT_FALSE(history_.Find(plain));
  const Clock::time_point end = Clock::now() + JobHistory::kRequestLifetime;
  EXPECT_TRUE(history_.Forget(end - std::chrono::hours(1)).empty());
  EXPECT_EQ(history_.FindRequest("chosen"), chosen);
  EXPECT_EQ(history_.Forget(end + std::chrono::hours(1)), std::vector{chosen});
  EXPECT_FALSE(history_.FindRequest("chosen"));
}

TEST_F(JobHistoryTest, ASettledJobStaysOnlyWhileItIsRecent) {
  const uint64_t early = Finish("early");
  const uint64_t late = Finish("late");
  EXPECT_TRUE(history_.Settle(early));
  EXPECT_FALSE(history_.Settle(early));
  FinishMany(1);
  EXPECT_TRUE(history_.Find(early));
  FinishMany(JobHistory::kMaxJobs);
  EXPECT_FALSE(history_.Find(early));
  EXPECT_TRUE(history_.Settle(late));
  EXPECT_EQ(history_.Forget(Clock::now()), std::vector{late});
}

TEST_F(JobHistoryTest, NoLoadMakesItForgetAJobWithEffects) {
  constexpr size_t kLarge = 32 << 20;
  Finish("repeatable");
  Finish("effects", /*has_effects=*/true);
  for (int i = 0; i < 4; ++i) Finish(absl::StrCat("a", i), /*has_effects=*/false, kLarge);
  EXPECT_FALSE(history_.FindRequest("repeatable"));
  EXPECT_TRUE(history_.CheckRoom({.has_effects = true}).ok());
  for (int i = 0; i < 17; ++i) Finish(absl::StrCat("b", i), /*has_effects=*/true, kLarge);
  EXPECT_TRUE(absl::IsResourceExhausted(history_.CheckRoom({.has_effects = true})));
  EXPECT_TRUE(history_.CheckRoom({.has_effects = false}).ok());
  EXPECT_TRUE(history_.FindRequest("effects"));
}

}  // namespace
}  // namespace tilewise::server
