// GoogleTest's main for programs that run on MPI ranks. Rank 0 prints the usual report, the others
// print only their failures, and a failure on any rank fails the run.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "tests/support/backend.h"
#include "tests/support/minimal_device.h"

namespace tilewise {
namespace {

struct Opened {
  std::unique_ptr<Backend> backend;
  std::unique_ptr<Device> device;
  std::map<int, std::unique_ptr<Communicator>> communicators;  // by grid rows
};

Opened* opened = nullptr;

template <typename T>
T OrExit(absl::StatusOr<T> result) {
  if (result.ok()) return *std::move(result);
  std::fprintf(stderr, "%s\n", result.status().ToString().c_str());
  std::_Exit(1);
}

const char* Setting(const char* name, const char* fallback) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

bool WantsMinimalDevice() { return Setting("TILEWISE_TEST_DEVICE", "") == std::string("minimal"); }

class FailurePrinter final : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& test) override {
    test_ = std::string(test.test_suite_name()) + "." + test.name();
  }

  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    std::fprintf(stderr, "[  FAILED  ] %s on rank %d\n%s:%d: %s\n", test_.c_str(),
                 TestBackend().rank(), result.file_name() != nullptr ? result.file_name() : "",
                 result.line_number(), result.message());
  }

  std::string test_;
};

// A skip recorded before a test is constructed keeps its body from running.
class Skipper final : public testing::EmptyTestEventListener {
 public:
  explicit Skipper(absl::Status cause) : cause_(std::move(cause)) {}

 private:
  void OnTestStart(const testing::TestInfo&) override { GTEST_SKIP() << cause_.message(); }

  const absl::Status cause_;
};

// Makes rank 0's report of each test true of all ranks.
class Verdict final : public testing::EmptyTestEventListener {
  void OnTestEnd(const testing::TestInfo& test) override {
    double failures = test.result()->Failed() ? 1 : 0;
    Communicator& comm = TestCommunicator(Grid::NearSquare(TestBackend().size()));
    // The other ranks may be waiting for this one in an operation that it will never reach.
    if (test.result()->HasFatalFailure() && comm.size() > 1) {
      std::fflush(nullptr);
      std::_Exit(1);
    }
    EXPECT_EQ(comm.AllReduceHost({&failures, 1}, Reduction::kSum).Wait(), absl::OkStatus());
    if (comm.rank() == 0 && failures > 0 && !test.result()->Failed()) {
      ADD_FAILURE() << "failed on " << failures << " other ranks";
    }
  }
};

int RunTests(int argc, char** argv) {
  Opened state{.backend = OrExit(Backend::Start())};
  opened = &state;
  // After MPI has started, because the grids that tests take as parameters depend on it.
  testing::InitGoogleTest(&argc, argv);
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  if (state.backend->rank() != 0) {
    delete listeners.Release(listeners.default_result_printer());
    delete listeners.Release(listeners.default_xml_generator());
    listeners.Append(new FailurePrinter);
  }
  absl::StatusOr<std::unique_ptr<Device>> device = state.backend->OpenDevice(TestDeviceOptions());
  if (absl::IsUnavailable(device.status())) {
    listeners.Append(new Skipper(device.status()));
  } else {
    state.device = OrExit(std::move(device));
    if (WantsMinimalDevice()) state.device = NewMinimalDevice(std::move(state.device));
    TestCommunicator(Grid::NearSquare(state.backend->size()));
    listeners.Append(new Verdict);
  }
  return RUN_ALL_TESTS();
}

}  // namespace

Backend& TestBackend() { return *opened->backend; }

Device& TestDevice() { return *opened->device; }

Communicator& TestCommunicator(Grid grid) {
  std::unique_ptr<Communicator>& comm = opened->communicators[grid.rows];
  if (!comm || comm->grid() != grid) {
    comm = OrExit(TestBackend().OpenCommunicator(TestDevice(), grid, TestCommunicatorOptions()));
  }
  return *comm;
}

std::vector<Grid> TestGrids() {
  std::vector<Grid> grids;
  const int ranks = TestBackend().size();
  for (int rows = 1; rows <= ranks; ++rows) {
    if (ranks % rows == 0) grids.push_back({rows, ranks / rows});
  }
  return grids;
}

DeviceOptions TestDeviceOptions() {
  const char* const kind = WantsMinimalDevice() ? "cpu" : Setting("TILEWISE_TEST_DEVICE", "cpu");
  // BLAS threads that spin for one another are very slow on a busy machine.
  return {.kind = OrExit(ParseDeviceKind(kind)), .threads = 1};
}

CommunicatorOptions TestCommunicatorOptions() {
  return {.kind = OrExit(ParseCommunicatorKind(Setting("TILEWISE_TEST_COMM", "mpi")))};
}

}  // namespace tilewise

int main(int argc, char** argv) { return tilewise::RunTests(argc, argv); }
