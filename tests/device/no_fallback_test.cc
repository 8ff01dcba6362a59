// A vendor's back end does all of its work on the device.
#include <algorithm>
#include <vector>

#include "tests/device/mirror.h"
#include "tests/support/backend.h"
#include "worker/device/spectral_kernels.h"

namespace tilewise {
namespace {

// So any other test fails if it reaches a default kernel that works on the host.
TEST(NoFallbackTest, AStreamOfAGpuHasNoCpuStream) {
  if (TestDeviceOptions().kind == DeviceKind::kCpu) GTEST_SKIP() << "the device is the CPU";
  const auto stream = TestDevice().NewStream().value();
  bool ran = false;
  stream->RunOnHost({}, {}, [&](Stream&) { ran = true; });
  EXPECT_FALSE(ran);
  EXPECT_TRUE(absl::IsInternal(stream->Synchronize()));
}

// No algorithm takes single steps on a device with its own memory, so no other test does.
TEST(NoFallbackTest, SingleStepsOfTheChaseEqualWholeSweeps) {
  if (const DeviceKind kind = TestDeviceOptions().kind;
      kind != DeviceKind::kCpu && kind != DeviceKind::kSycl) {
    GTEST_SKIP() << "the device has only whole sweeps";
  }
  constexpr ScalarType kType = ScalarType::kFloat64;
  constexpr ChaseLayout kLayout{.order = 37, .width = 8};
  constexpr Index kSweeps = 5;
  constexpr Shape kShape{2 * kLayout.width, kLayout.order};
  std::vector<double> start(kShape.elements());
  for (Index j = 0; j < kShape.cols; ++j) {
    for (Index i = 0; i <= std::min(kLayout.width, kShape.cols - j - 1); ++i) {
      start[i + j * kShape.rows] = 1.0 / static_cast<double>(1 + (3 * i + 5 * j) % 7);
    }
  }
  Stream& stream = TestDevice().stream();
  const Buffer memory = TestDevice().Allocate(kShape.elements() * SizeOf(kType)).value();
  const Buffer spare = TestDevice().Allocate(kShape.rows * SizeOf(kType)).value();
  const View band = memory.view(kType, kShape);
  const auto after = [&](const auto& chase) {
    std::vector<double> values = start;
    stream.CopyToDevice(values.data(), band.data, band.bytes());
    chase();
    stream.CopyToHost(band.data, values.data(), band.bytes());
    EXPECT_EQ(stream.Synchronize(), absl::OkStatus());
    return values;
  };
  const std::vector<double> swept = after([&] {
    stream.spectral().ChaseSweeps(band, 0, kSweeps, kLayout, {},
                                  spare.view(ScalarType::kInt64, {kSweeps + 1, 1}));
  });
  const std::vector<double> stepped = after([&] {
    for (Index sweep = 0; sweep < kSweeps; ++sweep) {
      for (Index step = 0; sweep + 1 + step * kLayout.width < kLayout.order; ++step) {
        stream.spectral().ChaseStep(band, sweep, step, spare.view(kType, {kLayout.width, 1}), {});
      }
    }
  });
  EXPECT_NE(swept, start);
  EXPECT_EQ(stepped, swept);
}

}  // namespace
}  // namespace tilewise
