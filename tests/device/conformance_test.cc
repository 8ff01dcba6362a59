#include "worker/device/conformance/conformance.h"

#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "gmock/gmock.h"
#include "tests/support/backend.h"
#include "tests/support/minimal_device.h"
#include "worker/device/conformance/self_test.h"

namespace tilewise::conformance {
namespace {

using testing::HasSubstr;

absl::Status Proceed(double) { return absl::OkStatus(); }

std::unique_ptr<Device> Flawed(double flaw, int64_t memory_limit = 0) {
  const DeviceOptions cpu{.kind = DeviceKind::kCpu, .threads = 1, .memory_limit = memory_limit};
  return NewMinimalDevice(TestBackend().OpenDevice(cpu).value(), flaw);
}

TEST(ConformanceTest, EveryKernelAgreesWithTheCpu) {
  if (TestDevice().host_accessible()) GTEST_SKIP() << "the CPU is what others are compared with";
  const std::vector<Outcome> outcomes = CompareWithCpu(TestDevice(), Depth::kFull, Proceed).value();
  EXPECT_GT(outcomes.size(), 500);
  for (const Outcome& outcome : outcomes) {
    EXPECT_EQ(outcome.failure, "") << outcome.kernel << " on " << Name(outcome.type);
    EXPECT_LE(outcome.error, 1);
  }
}

// The first is TensorFloat-32's rounding, and the second float32's.
TEST(ConformanceTest, FindsProductsThatAreSlightlyWrongOrNan) {
  for (const auto& [flaw, wrong_types] : {std::pair(0x1p-11, 4), {0x1p-24, 2}, {NAN, 4}, {0, 0}}) {
    const std::vector<Outcome> found =
        CompareWithCpu(*Flawed(flaw), Depth::kQuick, Proceed).value();
    int wrong = 0;
    for (const Outcome& outcome : found) {
      EXPECT_EQ(outcome.failure.empty(), outcome.error <= 1);
      if (outcome.kernel == "Gemm" && !outcome.failure.empty()) ++wrong;
    }
    EXPECT_EQ(wrong, wrong_types) << flaw;
  }
}

TEST(ConformanceTest, StopsWhenTold) {
  const auto halfway = [](double done) {
    return done < 0.5 ? absl::OkStatus() : absl::CancelledError();
  };
  EXPECT_EQ(CompareWithCpu(*Flawed(0), Depth::kQuick, halfway).status(), absl::CancelledError());
}

class SelfTestTest : public testing::Test {
 protected:
  SelfTestTest() { setenv("XDG_CACHE_HOME", cache_.c_str(), /*overwrite=*/1); }
  ~SelfTestTest() override { std::filesystem::remove_all(cache_); }

 private:
  const std::filesystem::path cache_ = testing::TempDir() + "/self_test_cache";
};

TEST_F(SelfTestTest, RefusesAWrongDeviceEveryTime) {
  for (int start = 0; start < 2; ++start) {
    const absl::Status status = SelfTest(*Flawed(0.01));
    EXPECT_TRUE(absl::IsFailedPrecondition(status)) << status;
    EXPECT_THAT(status.message(), HasSubstr("Gemm on float32"));
    EXPECT_THAT(status.message(), HasSubstr("on the CPU"));
  }
}

TEST_F(SelfTestTest, RunsOnlyAtTheFirstStart) {
  const std::unique_ptr<Device> first = Flawed(0);
  EXPECT_EQ(SelfTest(*first), absl::OkStatus());
  EXPECT_GT(first->memory().peak, 0);
  const std::unique_ptr<Device> second = Flawed(0);
  EXPECT_EQ(SelfTest(*second), absl::OkStatus());
  EXPECT_EQ(second->memory().peak, 0);
}

TEST_F(SelfTestTest, PassesWithoutAFolderToNoteIt) {
  setenv("XDG_CACHE_HOME", "/dev/null", /*overwrite=*/1);
  EXPECT_EQ(SelfTest(*Flawed(0)), absl::OkStatus());
  EXPECT_FALSE(SelfTest(*Flawed(0.01)).ok());
}

TEST_F(SelfTestTest, DoesNotPassWithoutMemory) {
  EXPECT_TRUE(absl::IsResourceExhausted(SelfTest(*Flawed(0, 4096))));
}

}  // namespace
}  // namespace tilewise::conformance
