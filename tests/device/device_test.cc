#include "worker/device/device.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "tests/device/mirror.h"
#include "tests/support/backend.h"
#include "worker/device/block_cache.h"
#include "worker/device/cpu/host.h"

namespace tilewise {
namespace {

constexpr int64_t kMiB = 1 << 20;
constexpr ScalarType kDouble = ScalarType::kFloat64;

TEST(DeviceTest, DescribesItself) {
  const DeviceInfo& info = TestDevice().info();
  EXPECT_EQ(info.kind == "cpu", TestDevice().host_accessible());
  const DeviceKind kind = TestDeviceOptions().kind;
  EXPECT_EQ(info.kind.starts_with(std::string(NameOf(kind)) + ":"), kind != DeviceKind::kCpu);
  EXPECT_GE(info.threads, 1);
  EXPECT_GE(info.total_bytes, info.free_bytes);
  EXPECT_GT(TestDevice().memory().limit, 0);
  EXPECT_LT(TestDevice().memory().limit, info.total_bytes);
}

TEST(DeviceTest, CountsMemoryAgainstTheLimit) {
  const auto device = TestBackend()
                          .OpenDevice({.kind = TestDeviceOptions().kind, .memory_limit = 8 * kMiB})
                          .value();
  EXPECT_EQ(device->Allocate(0).value().size(), 0);
  EXPECT_TRUE(absl::IsInvalidArgument(device->Allocate(-1).status()));
  Buffer large = device->Allocate(5 * kMiB).value();
  const Buffer small = device->Allocate(1).value();
  EXPECT_EQ(reinterpret_cast<uintptr_t>(small.data()) % 64, 0);
  const absl::Status refusal = device->Allocate(3 * kMiB).status();
  EXPECT_TRUE(absl::IsResourceExhausted(refusal));
  EXPECT_TRUE(absl::StrContains(refusal.message(), "3145728 bytes are needed but only 3145727"));
  large = Buffer();
  EXPECT_EQ(device->memory().in_use, 1);
  EXPECT_EQ(device->memory().peak, 5 * kMiB + 1);
  device->ResetPeak();
  EXPECT_EQ(device->memory().peak, 1);
  EXPECT_EQ(device->Allocate(8 * kMiB - 1).status(), absl::OkStatus());
}

TEST(DeviceTest, GoesOnAfterTheSystemRefusesMemory) {
  constexpr int64_t kHuge = int64_t{1} << 58;
  const auto device =
      TestBackend().OpenDevice({.kind = TestDeviceOptions().kind, .memory_limit = kHuge}).value();
  EXPECT_FALSE(device->Allocate(kHuge).ok());
  EXPECT_EQ(device->memory().in_use, 0);
  Mirror a(*device, kDouble, {3, 3});
  device->stream().Fill(1, a.Upload());
  a.Set(1);
  EXPECT_TRUE(a.Matches());
}

TEST(DeviceTest, BuffersMayBeDroppedWithWorkQueued) {
  Stream& stream = TestDevice().stream();
  const Shape shape{500, 500};
  Mirror sum(TestDevice(), kDouble, shape);
  sum.Set(0);
  const View total = sum.Upload();
  for (int term = 1; term <= 20; ++term) {
    const Buffer buffer = TestDevice().Allocate(shape.elements() * 8).value();
    stream.Fill(term, buffer.view(kDouble, shape));
    stream.Axpby(1, Op::kTranspose, buffer.view(kDouble, shape), 1, total);
  }
  sum.Set(210);
  EXPECT_TRUE(sum.Matches());
}

TEST(DeviceTest, ThreadsCopyOnTheirOwnStreams) {
  const int64_t before = TestDevice().memory().in_use;
  const auto work = [](int thread) {
    const auto stream = TestDevice().NewStream().value();
    for (int round = 1; round <= 20; ++round) {
      const int64_t bytes = round * 100001;
      const Buffer pinned = TestDevice().AllocatePinned(bytes).value();
      const Buffer first = TestDevice().Allocate(bytes, *stream).value();
      const Buffer second = TestDevice().Allocate(bytes, *stream).value();
      stream->Memset(first.data(), thread * 20 + round, bytes);
      stream->Copy(first.data(), second.data(), bytes);
      stream->CopyToHost(second.data(), pinned.data(), bytes);
      EXPECT_EQ(stream->Synchronize(), absl::OkStatus());
      const std::vector<uint8_t> expected(bytes, thread * 20 + round);
      EXPECT_EQ(std::memcmp(pinned.data(), expected.data(), bytes), 0);
    }
  };
  {
    const std::jthread threads[] = {std::jthread(work, 0), std::jthread(work, 1),
                                    std::jthread(work, 2)};
  }
  EXPECT_EQ(TestDevice().memory().in_use, before);
}

TEST(DeviceTest, EventsOrderAndTimeStreams) {
  constexpr Shape kShape{600, 600};
  Stream& stream = TestDevice().stream();
  const auto other = TestDevice().NewStream().value();
  const Buffer a = TestDevice().Allocate(kShape.elements() * 8).value();
  const Buffer c = TestDevice().Allocate(kShape.elements() * 8).value();
  std::vector<double> host(kShape.elements());
  const Buffer registered = TestDevice().RegisterHost(host.data(), c.size()).value();
  TestDevice().PushRange("gemm");
  const auto start = stream.Record();
  const View ones = a.view(kDouble, kShape);
  stream.Fill(1, ones);
  for (int i = 0; i < 5; ++i) {
    stream.Gemm(Op::kNone, Op::kNone, 1, ones, ones, i > 0 ? 1 : 0, c.view(kDouble, kShape));
  }
  other->Wait(*stream.Record());
  other->CopyToHost(c.data(), host.data(), c.size());
  const auto end = other->Record();
  TestDevice().PopRange();
  EXPECT_GT(end->SecondsSince(*start).value(), 0);
  EXPECT_TRUE(end->Reached().value());
  EXPECT_EQ(std::ranges::count(host, 3000.0), kShape.elements());
}

TEST(DeviceTest, MismatchesAreStickyErrors) {
  Mirror a(TestDevice(), kDouble, {3, 2});
  Mirror b(TestDevice(), ScalarType::kFloat32, {3, 2});
  const View view = a.Upload();
  const View narrow = b.Upload();
  const tilewise::Run beyond[] = {{2, 0, 2}};
  const std::function<void(Stream&)> mistakes[] = {
      [&](Stream& s) { s.Copy(Op::kTranspose, view, view); },
      [&](Stream& s) { s.Copy(Op::kNone, narrow, view); },
      [&](Stream& s) { s.CopyRuns(view, view, beyond, beyond); },
      [&](Stream& s) { s.Gemm(Op::kNone, Op::kNone, 1, view, view, 0, view); },
      [&](Stream& s) { s.Gemv(Op::kNone, 1, view, view, 0, view.Cols(0, 1)); },
      [&](Stream& s) { s.Trsm(Side::kLeft, Uplo::kUpper, Op::kNone, Diag::kUnit, 1, view, view); },
      [&](Stream& s) { s.RankK(Uplo::kUpper, Op::kNone, Op::kNone, 1, view, 0, view); },
  };
  for (const auto& mistake : mistakes) {
    const auto stream = TestDevice().NewStream().value();
    mistake(*stream);
    stream->Fill(7, view);
    EXPECT_TRUE(absl::IsInternal(stream->Synchronize()));
    EXPECT_TRUE(a.Matches());
  }
}

// Two columns that lie more than 2³¹ elements apart. On a CPU the pages between stay untouched.
TEST(DeviceTest, LeadingDimensionsPass32Bits) {
  constexpr Index kLd = (Index{1} << 31) + 16;
  constexpr ScalarType kFloat = ScalarType::kFloat32;
  const auto device =
      TestBackend().OpenDevice({.kind = TestDeviceOptions().kind, .memory_limit = 5 * kLd}).value();
  const absl::StatusOr<Buffer> buffer = device->Allocate((kLd + 6) * 4);
  if (!buffer.ok()) GTEST_SKIP() << buffer.status();
  const View all{buffer->data(), kFloat, 6, 2, kLd};
  Stream& stream = device->stream();
  std::vector<float> host = {1, 2, 3, 4};
  const View packed = View::Packed(host.data(), kFloat, {2, 2});
  stream.CopyToDevice(packed, all.Rows(0, 2));
  stream.Copy(Op::kTranspose, all.Rows(0, 2), all.Rows(2, 2));
  stream.Gemm(Op::kNone, Op::kNone, 1, all.Rows(0, 2), all.Rows(2, 2), 0, all.Rows(4, 2));
  stream.CopyToHost(all.Rows(4, 2), packed);
  EXPECT_EQ(stream.Synchronize(), absl::OkStatus());
  EXPECT_EQ(host, (std::vector<float>{10, 14, 14, 20}));
}

TEST(BlockCacheTest, ReusesBlocksAndStaysWithinItsBounds) {
  int64_t held = 0;
  int acquired = 0;
  const auto acquire = [&](int64_t bytes) {
    held += bytes;
    ++acquired;
    return new std::byte[bytes];
  };
  const auto free = [&](std::byte* data, int64_t bytes) {
    held -= bytes;
    delete[] data;
  };
  {
    BlockCache cache({acquire, free}, 4 * kMiB);
    for (int i = 0; i < 5; ++i) EXPECT_TRUE(cache.Lend(kMiB - i).ok());
    EXPECT_EQ(acquired, 1);
    for (int64_t bytes = kMiB; bytes < 6 * kMiB; bytes += 100000) {
      EXPECT_TRUE(cache.Lend(bytes).ok());
      EXPECT_LE(held, 4 * kMiB);
    }
    cache.Release(cache.Take(kMiB / 2, /*room=*/0).value(), kMiB / 2);
    EXPECT_EQ(held, kMiB / 2);
  }
  EXPECT_EQ(held, 0);
}

HostResources ReadHostWith(std::vector<std::pair<std::string, std::string>> files) {
  std::string root = testing::TempDir() + "/host.XXXXXX";
  EXPECT_NE(mkdtemp(root.data()), nullptr);
  files.emplace_back("/proc/meminfo",
                     "MemTotal:   1000 kB\nMemFree: 1 kB\nMemAvailable:  800 kB\n");
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories(std::filesystem::path(root + name).parent_path());
    std::ofstream(root + name) << text;
  }
  HostResources host = ReadHostResources(root);
  std::filesystem::remove_all(root);
  return host;
}

TEST(HostTest, ObeysTheTightestControlGroup) {
  EXPECT_EQ(ReadHostWith({}).free_bytes, 800 * 1024);
  const HostResources version2 = ReadHostWith({
      {"/proc/self/cgroup", "0::/job/step\n"},
      {"/sys/fs/cgroup/job/cpu.max", "250000 100000\n"},
      {"/sys/fs/cgroup/job/memory.max", "5000\n"},
      {"/sys/fs/cgroup/job/memory.current", "3000\n"},
      {"/sys/fs/cgroup/job/memory.stat", "anon 1000\ninactive_file 1500\nactive_file 500\n"},
      {"/sys/fs/cgroup/job/step/cpu.max", "max 100000\n"},
      {"/sys/fs/cgroup/job/step/memory.max", "max\n"},
  });
  EXPECT_EQ(version2.core_quota, 2.5);
  EXPECT_EQ(version2.total_bytes, 5000);
  EXPECT_EQ(version2.free_bytes, 4000);
  const HostResources version1 = ReadHostWith({
      {"/proc/self/cgroup", "4:memory:/hidden\n3:cpu,cpuacct:/job\n"},
      {"/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n"},
      {"/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"},
      {"/sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "300000\n"},
      {"/sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n"},
      {"/sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n"},
      {"/sys/fs/cgroup/memory/memory.usage_in_bytes", "1000\n"},
  });
  EXPECT_EQ(version1.core_quota, 3);
  EXPECT_EQ(version1.free_bytes, 6000);
}

}  // namespace
}  // namespace tilewise
