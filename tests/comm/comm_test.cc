#include <chrono>
#include <deque>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "tests/device/mirror.h"
#include "tests/support/backend.h"

namespace tilewise {
namespace {

constexpr Group kGroups[] = {Group::kWorld, Group::kRow, Group::kColumn};
constexpr ScalarType kDouble = ScalarType::kFloat64;

// The world rank of number `member` of the caller's group.
int Member(const Communicator& comm, Group group, int member) {
  const Grid grid = comm.grid();
  if (group == Group::kWorld) return member;
  return group == Group::kRow ? grid.RowOf(comm.rank()) * grid.cols + member
                              : member * grid.cols + grid.ColOf(comm.rank());
}

// A packed column whose elements tell their index and their `source`.
struct Column : Mirror {
  Column(ScalarType type, Index length, int source)
      : Mirror(TestDevice(), type, {length, 1}, 0), length(length) {
    Expect(source);
    view = Upload();
  }

  // What `terms` columns add up to, if their sources add up to `sources`.
  void Expect(int sources, int terms = 1) {
    for (Index i = 0; i < length; ++i) {
      (*this)(i, 0) = Coefficient(terms * (i % 1009) + sources, -sources);
    }
  }

  const Index length;
  View view;
};

enum class Mode { kPlain, kSplit, kStaged };
constexpr const char* kModeNames[] = {"plain", "split", "staged"};

class CommTest : public testing::TestWithParam<Mode> {
 protected:
  void SetUp() override {
    const Mode mode = GetParam();
    if (mode != Mode::kPlain && TestCommunicatorOptions().kind != CommunicatorKind::kMpi) {
      GTEST_SKIP() << "only MPI splits and stages messages";
    }
    for (const Grid grid : TestGrids()) {
      if (mode == Mode::kPlain) {
        comms.push_back(&TestCommunicator(grid));
        continue;
      }
      CommunicatorOptions options = TestCommunicatorOptions();
      if (mode == Mode::kSplit) options.max_message_bytes = 20001;
      options.always_stage = mode == Mode::kStaged;
      own_.push_back(TestBackend().OpenCommunicator(TestDevice(), grid, options).value());
      comms.push_back(own_.back().get());
    }
  }

  template <typename Visitor>
  void ForEachCase(Visitor visit) {
    for (Communicator* const comm : comms) {
      for (const Group group : kGroups) {
        SCOPED_TRACE(testing::Message() << comm->grid().rows << "×" << comm->grid().cols
                                        << " group " << static_cast<int>(group));
        int sources = 0;
        for (int i = 0; i < comm->size(group); ++i) sources += Member(*comm, group, i);
        for (const ScalarType type : kScalarTypes) {
          for (const Index length : {0, 1, 9001}) {
            Column column(type, length, comm->rank());
            visit(*comm, group, column, sources);
            EXPECT_TRUE(column.Matches());
          }
        }
      }
    }
  }

  std::vector<Communicator*> comms;

 private:
  std::vector<std::unique_ptr<Communicator>> own_;
};

INSTANTIATE_TEST_SUITE_P(All, CommTest, testing::Values(Mode::kPlain, Mode::kSplit, Mode::kStaged),
                         [](const auto& test) { return kModeNames[test.index]; });

TEST_P(CommTest, Broadcasts) {
  ForEachCase([](Communicator& comm, Group group, Column& column, int) {
    EXPECT_EQ(Member(comm, group, comm.rank(group)), comm.rank());
    const int root = (static_cast<int>(column.view.type) + 1) % comm.size(group);
    const int64_t before = comm.bytes_received();
    EXPECT_EQ(comm.Broadcast(group, root, column.view).Wait(), absl::OkStatus());
    EXPECT_EQ(comm.bytes_received() - before, comm.rank(group) == root ? 0 : column.view.bytes());
    column.Expect(Member(comm, group, root));
  });
}

TEST_P(CommTest, ReducesOnTheRootAlone) {
  ForEachCase([](Communicator& comm, Group group, Column& column, int sources) {
    const int root = static_cast<int>(column.view.type) % comm.size(group);
    EXPECT_EQ(comm.Reduce(group, root, column.view).Wait(), absl::OkStatus());
    if (comm.rank(group) == root) column.Expect(sources, comm.size(group));
  });
}

TEST_P(CommTest, AllReducesSums) {
  ForEachCase([](Communicator& comm, Group group, Column& column, int sources) {
    EXPECT_EQ(comm.AllReduce(group, column.view).Wait(), absl::OkStatus());
    column.Expect(sources, comm.size(group));
  });
}

TEST_P(CommTest, AllReducesMaximaOfRealTypes) {
  ForEachCase([](Communicator& comm, Group group, Column& column, int) {
    const bool real = !IsComplex(column.view.type);
    EXPECT_EQ(comm.AllReduce(group, column.view, Reduction::kMax).Wait().ok(), real);
    if (real) column.Expect(Member(comm, group, comm.size(group) - 1));
  });
}

// Every rank, the sender included, gets the same two buffers with an empty message between them.
TEST_P(CommTest, ExchangesMatchInOrder) {
  for (Communicator* const comm : comms) {
    Column first(kDouble, 40000, comm->rank());
    Column second(kDouble, 3, 100 + comm->rank());
    std::deque<Column> arrivals;
    std::vector<Send> sends;
    std::vector<Receive> receives;
    for (int peer = 0; peer < comm->size(); ++peer) {
      sends.push_back({peer, first.view.data, first.view.bytes()});
      sends.push_back({peer, nullptr, 0});
      sends.push_back({peer, second.view.data, second.view.bytes()});
      for (const Column* const sent : {&first, &second}) {
        Column& arrival = arrivals.emplace_back(kDouble, sent->length, -1);
        receives.push_back({peer, arrival.view.data, arrival.view.bytes()});
        arrival.Expect(sent == &first ? peer : 100 + peer);
      }
    }
    const int64_t before = comm->bytes_received();
    EXPECT_EQ(comm->Exchange(sends, receives).Wait(), absl::OkStatus());
    EXPECT_EQ(comm->bytes_received() - before, (comm->size() - 1) * 40003 * 8);
    for (Column& arrival : arrivals) EXPECT_TRUE(arrival.Matches());
  }
}

// Nothing synchronizes the host between the kernels and the operations that depend on them.
TEST_P(CommTest, ManyRequestsFollowTheMainStream) {
  constexpr int kRounds = 4;
  constexpr Index kLength = 50000;
  Stream& stream = TestDevice().stream();
  for (Communicator* const comm : comms) {
    const int next = (comm->rank() + 1) % comm->size();
    const int previous = (comm->rank() + comm->size() - 1) % comm->size();
    std::deque<Column> columns;
    for (int i = 0; i < 4 * kRounds; ++i) columns.emplace_back(kDouble, kLength, 0);
    std::vector<Request> requests;
    for (int round = 0; round < kRounds; ++round) {
      const auto column = columns.begin() + 4 * round;
      for (int i = 0; i < 4; ++i) stream.Fill(round + comm->rank(), column[i].view);
      const Send send{next, column[0].view.data, kLength * 8};
      const Receive receive{previous, column[1].view.data, kLength * 8};
      requests.push_back(comm->Exchange({&send, 1}, {&receive, 1}));
      requests.push_back(comm->Broadcast(Group::kRow, 0, column[2].view));
      requests.push_back(comm->AllReduce(Group::kColumn, column[3].view, Reduction::kMax));
      column[0].Set(-(round + comm->rank()));
      column[1].Set(-(round + previous));
      column[2].Set(-(round + Member(*comm, Group::kRow, 0)));
      column[3].Set(-(round + Member(*comm, Group::kColumn, comm->grid().rows - 1)));
    }
    double vote = comm->rank();
    EXPECT_EQ(comm->AllReduceHost({&vote, 1}, Reduction::kMax).Wait(), absl::OkStatus());
    EXPECT_EQ(vote, comm->size() - 1);
    // Destructors wait, and neighbors do so in opposite orders.
    while (!requests.empty()) {
      requests.erase(comm->rank() % 2 == 0 ? requests.begin() : requests.end() - 1);
    }
    for (Column& column : columns) stream.Scale(-1, column.view);
    for (Column& column : columns) EXPECT_TRUE(column.Matches());
  }
}

TEST_P(CommTest, AgreesOnTheHost) {
  Communicator& comm = *comms.front();
  std::vector<double> values(5000, comm.rank() + 1);
  EXPECT_EQ(comm.AllReduceHost(values, Reduction::kSum).Wait(), absl::OkStatus());
  EXPECT_EQ(values, std::vector<double>(5000, comm.size() * (comm.size() + 1) / 2.0));
}

TEST(ProgressTest, DataArrivesWhileNobodyWaits) {
  Communicator& comm = TestCommunicator(TestGrids().front());
  if (!TestDevice().host_accessible()) GTEST_SKIP() << "the test watches device memory";
  Column column(kDouble, 200000, comm.rank());
  const volatile double* const last = column.view.as<double>() + column.length - 1;
  column.Expect(0);
  const double expected = column(column.length - 1, 0).real();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  Request request = comm.Broadcast(Group::kWorld, 0, column.view);
  while (*last != expected && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  EXPECT_TRUE(*last == expected);
  EXPECT_EQ(request.Wait(), absl::OkStatus());
  EXPECT_TRUE(column.Matches());
}

TEST(BadInputTest, IsRefusedBeforeAnythingIsSent) {
  Communicator& comm = TestCommunicator(TestGrids().front());
  Mirror strided(TestDevice(), kDouble, {2, 2});
  const View view = strided.Upload();
  EXPECT_FALSE(comm.Broadcast(Group::kWorld, comm.size(), view.Cols(0, 1)).Wait().ok());
  EXPECT_EQ(comm.AllReduce(Group::kWorld, view).Wait().ok(), comm.size() == 1);
  for (const Send send : {Send{comm.size(), view.data, 8}, Send{comm.rank(), view.data, 8}}) {
    EXPECT_FALSE(comm.Exchange({&send, 1}, {}).Wait().ok());
  }
  EXPECT_TRUE(strided.Matches());
}

TEST(BackendTest, NamesWhatItCannotOpen) {
  Backend& backend = TestBackend();
  EXPECT_TRUE(absl::IsInvalidArgument(ParseDeviceKind("gpu").status()));
  EXPECT_TRUE(absl::IsInvalidArgument(ParseCommunicatorKind("").status()));
  EXPECT_TRUE(absl::IsFailedPrecondition(Backend::Start().status()));
  EXPECT_TRUE(absl::IsInvalidArgument(backend.OpenDevice({.threads = -1}).status()));
  const auto cpu = backend.OpenDevice({.kind = DeviceKind::kCpu}).value();
  const Grid grid = TestGrids().back();
  EXPECT_TRUE(absl::IsInvalidArgument(backend.OpenCommunicator(*cpu, {grid.rows, 2}).status()));
  EXPECT_TRUE(absl::IsFailedPrecondition(
      backend.OpenCommunicator(*cpu, grid, {.kind = CommunicatorKind::kNccl}).status()));
  EXPECT_EQ(backend.OpenCommunicator(*cpu, grid).value()->name(), "mpi");
}

TEST(BackendTest, AutoIsCudaOnlyWhereThereIsCuda) {
  const absl::Status cuda = TestBackend().OpenDevice({.kind = DeviceKind::kCuda}).status();
  EXPECT_TRUE(cuda.ok() || absl::StrContains(cuda.message(), "CUDA is not available: ")) << cuda;
  EXPECT_EQ(TestBackend().OpenDevice().value()->host_accessible(), !cuda.ok());
}

}  // namespace
}  // namespace tilewise
