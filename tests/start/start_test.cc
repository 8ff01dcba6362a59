// How ranks choose their device and transport, with a stand-in for the driver and the plug-in.
#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tests/support/backend.h"
#include "worker/gpu_kinds.h"

namespace tilewise {
namespace {

constexpr const char* kPlugin = "tests/start/libstand_in.so";
constexpr Grid kGrid{1, 2};
constexpr std::chrono::seconds kPatience{1};

testing::AssertionResult Says(std::string_view text, std::string_view part) {
  return testing::AssertionResult(absl::StrContains(text, part)) << text;
}

class StartTest : public testing::Test {
 protected:
  StartTest() {
    // Its soname is the driver's, so from here on the host seems to have an NVIDIA card.
    EXPECT_NE(dlopen(kPlugin, RTLD_NOW), nullptr) << dlerror();
    setenv("TILEWISE_CUDA_PLUGIN", kPlugin, /*overwrite=*/1);
  }

  std::unique_ptr<Device> Open(const char* fault, DeviceKind kind = DeviceKind::kAuto) {
    setenv("STAND_IN_FAULT", fault, /*overwrite=*/1);
    known_ = backend_.warnings().size();
    return backend_.OpenDevice({.kind = kind, .threads = 1}).value();
  }

  // The first since `Open`.
  std::string Warning() const {
    return backend_.warnings().size() > known_ ? backend_.warnings()[known_] : "";
  }

  Backend& backend_ = TestBackend();
  size_t known_ = 0;
};

TEST_F(StartTest, AutoSaysWhyItPassesOverAGpu) {
  EXPECT_FALSE(Open("")->host_accessible());
  EXPECT_EQ(Warning(), "");
  EXPECT_TRUE(Open("no card")->host_accessible());
  EXPECT_TRUE(Says(Warning(), "rank 1: no card"));
  EXPECT_TRUE(Open("no GPU")->host_accessible());
  EXPECT_TRUE(Says(Warning(), "CUDA finds no GPU"));
  EXPECT_FALSE(Open("no GPU", DeviceKind::kCuda)->host_accessible());
}

TEST_F(StartTest, MpiTakesOverFromATransportThatCannotStart) {
  for (const auto& [fault, cause] :
       {std::pair("no token", "rank 0: no token"), std::pair("no network", "rank 1: no network"),
        std::pair("broken link", "rank 1: broken link"),
        std::pair("opening hangs", "rank 1: it did not connect"),
        std::pair("messages hang", "rank 0: it did not connect")}) {
    SCOPED_TRACE(fault);
    const auto device = Open(fault);
    const auto comm = backend_.OpenCommunicator(*device, kGrid, {.patience = kPatience}).value();
    EXPECT_EQ(comm->name(), "mpi");
    EXPECT_TRUE(Says(Warning(), absl::StrCat("RCCL cannot start: ", cause)));

    const Buffer buffer = device->Allocate(sizeof(double)).value();
    const View sum = buffer.view(ScalarType::kFloat64, {1, 1});
    device->stream().Fill(backend_.rank() + 1, sum);
    EXPECT_EQ(comm->AllReduce(Group::kWorld, sum).Wait(), absl::OkStatus());
    EXPECT_EQ(*sum.as<double>(), 3);
  }
}

TEST_F(StartTest, ATransportThatIsAskedForIsNotReplaced) {
  const CommunicatorOptions asked{.kind = ParseCommunicatorKind("rccl").value()};
  const auto device = Open("no network");
  EXPECT_TRUE(Says(backend_.OpenCommunicator(*device, kGrid, asked).status().message(),
                   "RCCL cannot start: rank 1: no network"));
  const auto other = Open("no transport");
  EXPECT_TRUE(absl::IsFailedPrecondition(backend_.OpenCommunicator(*other, kGrid, asked).status()));
  EXPECT_EQ(backend_.OpenCommunicator(*other, kGrid).value()->name(), "mpi");
  EXPECT_EQ(Warning(), "");
}

TEST(HardwareTest, CountsCardsThatCompute) {
  using enum DeviceKind;
  const struct {
    const char *slot, *vendor, *type;
    DeviceKind kind;
  } devices[] = {
      {"0000:c1:00.0", "0x1002", "0x038000", kHip},   // MI250X
      {"0000:05:00.0", "0x1002", "0x120000", kHip},   // MI300X
      {"0000:29:00.0", "0x8086", "0x038000", kSycl},  // Max 1550
      {"0000:00:02.0", "0x8086", "0x038000", kCpu},   // a laptop's graphics
      {"0000:04:00.0", "0x1002", "0x030000", kCpu},
      {"0000:18:00.0", "0x8086", "0x020000", kCpu},  // a network card
  };
  const std::filesystem::path pci = absl::StrCat(testing::TempDir(), "pci", TestBackend().rank());
  for (const auto& [slot, vendor, type, kind] : devices) {
    std::filesystem::create_directories(pci / slot);
    std::ofstream(pci / slot / "vendor") << vendor << '\n';
    std::ofstream(pci / slot / "class") << type << '\n';
    for (const DeviceKind each : {kHip, kSycl}) {
      EXPECT_EQ(HasHardware(each, pci), each == kind) << slot;
    }
    std::filesystem::remove_all(pci);
  }
}

}  // namespace
}  // namespace tilewise
