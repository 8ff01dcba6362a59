// The SDK against a real private pool.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "client/cpp/tilewise.h"
#include "tests/client/faulty_proxy.h"

namespace tilewise {
namespace {

namespace fs = std::filesystem;
using Code = absl::StatusCode;

constexpr ScalarType kFloat64 = ScalarType::kFloat64;
constexpr ScalarType kComplex128 = ScalarType::kComplex128;
constexpr const char* kGateway = "programs.staged/tilewise-gateway";

template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

testing::AssertionResult Fails(const absl::Status& status, Code code, std::string_view text) {
  if (status.code() == code && absl::StrContains(status.message(), text)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << status;
}

Coefficient At(HostView view, Index i, Index j) {
  return DispatchStored(view.type, [&]<Stored T>() { return Coefficient(view.at<T>(i, j)); });
}

// Small whole numbers, so that products are exact in every type and every order of summation.
HostMatrix Random(ScalarType type, Shape shape, Order order = Order::kColumnMajor) {
  static std::minstd_rand random(1);
  HostMatrix matrix = Must(HostMatrix::Zeros(type, shape, order));
  Dispatch(RealType(type), [&]<Scalar T>() {
    std::generate_n(reinterpret_cast<T*>(matrix.mutable_view().data),
                    matrix.view().bytes() / sizeof(T), [] { return T(random() % 17) - T(8); });
  });
  return matrix;
}

template <typename Element>
testing::AssertionResult Holds(HostView actual, Shape shape, Element expected) {
  if (actual.shape != shape) return testing::AssertionFailure() << ToString(actual.shape);
  for (Index j = 0; j < shape.cols; ++j) {
    for (Index i = 0; i < shape.rows; ++i) {
      if (At(actual, i, j) == expected(i, j)) continue;
      return testing::AssertionFailure()
             << "(" << i << ", " << j << ") is " << At(actual, i, j) << ", not " << expected(i, j);
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult Equal(HostView actual, HostView expected) {
  return Holds(actual, expected.shape, [&](Index i, Index j) { return At(expected, i, j); });
}

testing::AssertionResult Equal(const Matrix& actual, HostView expected) {
  return Equal(Must(actual.Download()).view(), expected);
}

HostMatrix Conjugated(HostView a) {
  HostMatrix result = Must(HostMatrix::Zeros(kComplex128, a.shape));
  for (Index j = 0; j < a.shape.cols; ++j) {
    for (Index i = 0; i < a.shape.rows; ++i) result.at<Coefficient>(i, j) = std::conj(At(a, i, j));
  }
  return result;
}

HostMatrix Product(HostView a, HostView b) {
  HostMatrix result = Must(HostMatrix::Zeros(kComplex128, {a.shape.rows, b.shape.cols}));
  for (Index j = 0; j < b.shape.cols; ++j) {
    for (Index i = 0; i < a.shape.rows; ++i) {
      for (Index k = 0; k < a.shape.cols; ++k) {
        result.at<Coefficient>(i, j) += At(a, i, k) * At(b, k, j);
      }
    }
  }
  return result;
}

class Sdk : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    folder = fs::path(testing::TempDir()) / ("sdk_test." + std::to_string(getpid()));
    fs::create_directories(folder / "root");
    pool = Must(StartLocal({.ranks = 2,
                            .device = "cpu",
                            .block_size = 32,
                            .threads = 1,
                            .memory_limit_bytes = 1 << 30,
                            .data_root = folder / "root",
                            .program = kGateway}));
  }
  static void TearDownTestSuite() {
    pool.reset();
    fs::remove_all(folder);
  }
  void TearDown() override {
    session.Close();
    for (const MatrixInfo& matrix : Must(pool->ListMatrices())) {
      EXPECT_TRUE(pool->DeleteMatrix(matrix.name).ok());
    }
  }

  size_t MatrixCount() const { return Must(session.ListMatrices(true)).size(); }
  int64_t BytesUploaded() const { return Must(pool->GetPool()).bytes_uploaded; }

  static inline fs::path folder;
  static inline std::optional<Session> pool;
  const Session session = Must(Connect(pool->address()));
};

TEST_F(Sdk, RoundTripsEveryTypeShapeAndOrder) {
  for (const ScalarType type : kScalarTypes) {
    for (const Shape shape : {Shape{0, 0}, {0, 5}, {5, 0}, {1, 1}, {1, 70}, {70, 1}, {67, 33}}) {
      for (const Order order : {Order::kColumnMajor, Order::kRowMajor}) {
        SCOPED_TRACE(testing::Message() << Name(type) << " " << ToString(shape));
        const HostMatrix a = Random(type, shape, order);
        const Matrix resident = Must(session.Upload(a.view(), {.layout = Layout::kGrid}));
        EXPECT_EQ(resident.type(), type);
        EXPECT_TRUE(Equal(resident, a.view()));
        EXPECT_TRUE(Equal(Must(resident.Download(Order::kRowMajor)).view(), a.view()));
      }
    }
  }
}

TEST_F(Sdk, MovesManyTilesOverParallelConnectionsAndReportsProgress) {
  std::map<Progress::Phase, std::vector<double>> seen;
  const Session parallel =
      Must(Connect(pool->address(), {.connections = 3, .progress = [&](const Progress& now) {
                                       seen[now.phase].push_back(now.fraction);
                                     }}));
  for (const Shape shape : {Shape{725, 725}, {1301, 1259}, {300'001, 3}}) {
    seen.clear();
    const HostMatrix a = Random(kFloat64, shape, Order::kRowMajor);
    EXPECT_TRUE(Equal(Must(parallel.Upload(a.view())), a.view()));
    for (const auto phase : {Progress::Phase::kUpload, Progress::Phase::kDownload}) {
      ASSERT_FALSE(seen[phase].empty());
      EXPECT_TRUE(std::ranges::is_sorted(seen[phase]));
      EXPECT_EQ(seen[phase].back(), 1);
    }
  }
}

TEST_F(Sdk, ReadsAndWritesAnyStrides) {
  HostMatrix a = Random(kFloat64, {4000, 1});
  const double* const middle = &a.at<double>(2000, 0);
  for (const auto& [down, across] :
       {std::pair{1, 50}, {50, 1}, {2, 90}, {-1, 50}, {1, -50}, {-45, -2}, {0, 1}, {1, 0}}) {
    SCOPED_TRACE(testing::Message() << down << ", " << across);
    const HostView source = Strided(middle, 40, 20, down, across);
    const Matrix resident = Must(session.Upload(source));
    EXPECT_TRUE(Equal(resident, source));
    EXPECT_TRUE(Equal(Must(Copy(session, source)), source));
    if (down == 0 || across == 0) continue;
    std::vector<double> memory(4000, 0.5);
    const MutableHostView out = Strided(&memory[2000], 40, 20, down, across);
    ASSERT_TRUE(resident.Download(out).ok());
    EXPECT_TRUE(Equal(out, source));
    EXPECT_EQ(std::ranges::count(memory, 0.5), 4000 - 40 * 20);
  }
}

TEST_F(Sdk, ViewsComposeInDownloadsStepsAndNames) {
  const HostMatrix a = Random(kComplex128, {50, 70});
  const Matrix resident = Must(session.Upload(a.view(), {.layout = Layout::kGrid}));
  const Rect outer = {3, 5, 60, 40};
  const Rect inner = {30, 2, 7, 33};
  const Matrix view = Must(Must(resident.Adjoint().Window(outer)).Transposed().Window(inner));
  const HostMatrix expected =
      Conjugated(a.view().Transposed().Window(outer).Transposed().Window(inner));
  EXPECT_TRUE(Equal(view, expected.view()));
  EXPECT_TRUE(Equal(Must(view.Persist("part")), expected.view()));
  EXPECT_TRUE(Equal(Must(session.GetMatrix("part")), expected.view()));
  EXPECT_TRUE(Equal(Must(Multiply(session, view, view.Transposed())),
                    Product(expected.view(), expected.view().Transposed()).view()));
  EXPECT_TRUE(Fails(view.Window({0, 0, 8, 1}).status(), Code::kOutOfRange, "7×33"));
}

TEST_F(Sdk, MultipliesResidentAndHostOperands) {
  for (const ScalarType type : kScalarTypes) {
    const HostMatrix a = Random(type, {37, 35});
    const HostMatrix b = Random(type, {37, 9}, Order::kRowMajor);
    const HostMatrix c = Random(type, {35, 9});
    const MultiplyOptions options = {
        .alpha = IsComplex(type) ? Coefficient(1, 2) : 3, .beta = -2, .c = c};
    const HostMatrix product = Product(Conjugated(a.view().Transposed()).view(), b.view());
    const auto expected = [&](Index i, Index j) {
      return options.alpha * At(product.view(), i, j) + options.beta * At(c.view(), i, j);
    };
    const Matrix resident = Must(session.Upload(a.view(), {.layout = Layout::kGrid}));
    const Matrix result = Must(Multiply(session, resident.Adjoint(), b, options));
    EXPECT_EQ(Must(result.Wait()).operation, "multiply");
    EXPECT_TRUE(Holds(Must(result.Download()).view(), c.shape(), expected));
    EXPECT_TRUE(Holds(Must(MultiplyToHost(session, Operand(a).Adjoint(), b, options)).view(),
                      c.shape(), expected));
  }
  const Shape empty = {0, 4};
  EXPECT_EQ(
      Must(MultiplyToHost(session, Random(kFloat64, {0, 5}), Random(kFloat64, {5, 4}))).shape(),
      empty);
}

TEST_F(Sdk, UploadsALargeHostOperandOnceAndOnlyForAValidStep) {
  const HostMatrix a = Random(kFloat64, {20'000, 3});
  const int64_t before = BytesUploaded();
  const absl::Status refusal = Multiply(session, a, a).status();
  EXPECT_TRUE(Fails(refusal, Code::kInvalidArgument, "step 0 (multiply)"));
  EXPECT_TRUE(Fails(refusal, Code::kInvalidArgument, "20000×3"));
  const Shape gram = {3, 3};
  EXPECT_EQ(
      Must(session.Plan({MultiplyStep(Operand(a).Transposed(), a)})).at(0).outputs.at(0).shape,
      gram);
  EXPECT_EQ(BytesUploaded(), before);
  EXPECT_TRUE(Equal(Must(MultiplyToHost(session, Operand(a).Transposed(), a)).view(),
                    Product(a.view().Transposed(), a.view()).view()));
  EXPECT_EQ(BytesUploaded(), before + a.view().bytes());
}

TEST_F(Sdk, ConvertsTypesInProductsAndWhenAsked) {
  const HostMatrix a = Random(ScalarType::kFloat32, {6, 6});
  const HostMatrix b = Random(kComplex128, {6, 2});
  const Matrix resident = Must(session.Upload(a.view()));
  EXPECT_TRUE(Equal(Must(Multiply(session, resident, b)), Product(a.view(), b.view()).view()));
  EXPECT_TRUE(Fails(Solve(session, resident, b).status(), Code::kInvalidArgument, "float32"));
  for (const Operand& left : {Operand(resident.Transposed()), Operand(a).Transposed()}) {
    EXPECT_TRUE(Equal(Must(Multiply(session, left.As(kComplex128), b)),
                      Product(a.view().Transposed(), b.view()).view()));
  }
  EXPECT_EQ(Must(Copy(session, resident, {.type = kFloat64})).type(), kFloat64);
  EXPECT_TRUE(Fails(Copy(session, Operand(b).As(kFloat64)).status(), Code::kInvalidArgument,
                    "does not convert"));
  EXPECT_TRUE(Fails(resident.Download(Random(kFloat64, {6, 6}).mutable_view()),
                    Code::kInvalidArgument, "float64"));
}

TEST_F(Sdk, RunsJobsOfSeveralSteps) {
  const HostMatrix a = Random(kFloat64, {9, 9});
  const HostMatrix square = Product(a.view(), a.view());
  const HostMatrix cube = Product(square.view(), a.view());
  std::vector<Step> steps = {MultiplyStep(a, a), MultiplyStep(StepOutput{.step = 0}, a)};

  const Job job = Must(session.Submit(steps, "cube"));
  EXPECT_EQ(Must(session.Submit(steps, "cube")).id(), job.id());
  EXPECT_EQ(Must(job.Wait()).steps.size(), 2);
  EXPECT_TRUE(job.Cancel().ok());
  EXPECT_EQ(Must(job.Poll()).state, JobState::kSucceeded);
  EXPECT_EQ(Must(session.ListJobs()).back().id, job.id());
  EXPECT_EQ(Must(session.GetJob(job.id())).info().request_id, "cube");
  EXPECT_EQ(MatrixCount(), 1);
  EXPECT_TRUE(Equal(Must(job.Output(1)), cube.view()));
  EXPECT_TRUE(Fails(job.Output(0).status(), Code::kFailedPrecondition, "not kept"));

  steps[0].output().download = true;
  steps[1].output() = {.matrix = {.name = "cube"}, .download = true};
  const RunResult result = Must(session.Run(steps));
  EXPECT_TRUE(Equal(result.downloads.at(0).view(), square.view()));
  EXPECT_TRUE(Equal(result.downloads.at(1).view(), cube.view()));
  EXPECT_TRUE(Equal(Must(session.GetMatrix("cube")), cube.view()));
}

TEST_F(Sdk, CancelsAJobByHandleOrByStopRequest) {
  const Matrix a = Must(session.Upload(Must(HostMatrix::Zeros(kFloat64, {1500, 1500})).view()));
  std::vector<Step> endless = {MultiplyStep(a, a)};
  for (int step = 0; step < 2000; ++step) endless.push_back(MultiplyStep(StepOutput{step}, a));

  const Job job = Must(session.Submit(endless));
  EXPECT_EQ(job.Wait(absl::Milliseconds(10)).status().code(), Code::kDeadlineExceeded);
  ASSERT_TRUE(job.Cancel().ok());
  EXPECT_EQ(job.Wait().status().code(), Code::kCancelled);
  EXPECT_EQ(Must(job.Output(2000)).Download().status().code(), Code::kCancelled);

  std::stop_source stop;
  const Session stopping =
      Must(Connect(pool->address(), {.progress = [&](const Progress&) { stop.request_stop(); },
                                     .stop = stop.get_token()}));
  const Job stopped = Must(stopping.Submit(endless));
  EXPECT_EQ(stopped.Wait().status().code(), Code::kCancelled);
  EXPECT_EQ(Must(session.GetJob(stopped.id())).Wait().status().code(), Code::kCancelled);
}

TEST_F(Sdk, FreesAMatrixWithItsLastHandleUnlessItIsNamed) {
  const HostMatrix a = Random(kFloat64, {4, 4});
  const size_t before = MatrixCount();
  std::optional<Matrix> view = Must(session.Upload(a.view())).Transposed();
  EXPECT_EQ(MatrixCount(), before + 1);
  view.reset();
  EXPECT_EQ(MatrixCount(), before);

  EXPECT_EQ(Must(Must(session.Upload(a.view())).Persist("kept", absl::Hours(1))).name(), "kept");
  session.Close();
  EXPECT_EQ(session.GetPool().status().code(), Code::kCancelled);
  EXPECT_TRUE(Must(pool->ListMatrices()).at(0).expire_time.has_value());
  EXPECT_TRUE(Equal(Must(pool->GetMatrix("kept")), a.view()));
  EXPECT_TRUE(pool->DeleteMatrix("kept").ok());
  EXPECT_TRUE(Fails(pool->GetMatrix("kept").status(), Code::kNotFound, "kept"));
}

TEST_F(Sdk, NamingNeverTouchesAnotherNameOrAViewsSource) {
  const HostMatrix a = Random(kFloat64, {4, 4});
  const Matrix w = Must(session.Upload(a.view()));
  for (const Matrix& view : {w.Transposed().Transposed(), Must(w.Window({0, 0, 4, 4}))}) {
    EXPECT_NE(Must(view.Persist("view")).id(), w.id());
  }
  const Matrix best = Must(w.Persist("best"));
  EXPECT_EQ(best.id(), w.id());
  EXPECT_EQ(best.Transposed().name(), "");
  const Matrix latest = Must(w.Persist("latest"));
  EXPECT_EQ(latest.name(), "latest");
  EXPECT_EQ(latest.id(), Must(session.GetMatrix("latest")).id());
  Must(session.Upload(Random(kFloat64, {1, 1}).view(), {.name = "latest"}));
  EXPECT_TRUE(Equal(Must(session.GetMatrix("best")), a.view()));
  EXPECT_TRUE(Equal(latest, a.view()));
}

TEST_F(Sdk, RenamingMovesANameAndCopiesNothing) {
  const HostMatrix a = Random(kFloat64, {4, 4});
  const Matrix draft = Must(session.Upload(a.view(), {.name = "draft", .ttl = absl::Hours(1)}));
  const std::optional<absl::Time> expiry = Must(session.ListMatrices()).at(0).expire_time;
  const MatrixInfo renamed = Must(session.RenameMatrix("draft", "final"));
  EXPECT_EQ(renamed.id, draft.id());
  EXPECT_EQ(renamed.expire_time, expiry);
  EXPECT_TRUE(Equal(Must(session.GetMatrix("final")), a.view()));
  EXPECT_TRUE(Fails(session.RenameMatrix("draft", "final").status(), Code::kNotFound, "draft"));
}

TEST_F(Sdk, AFoundMatrixLastsUntilItsLastHandleGoes) {
  const HostMatrix a = Random(kFloat64, {4, 4});
  Must(pool->Upload(a.view(), {.name = "x"}));
  std::optional<Matrix> found = Must(session.GetMatrix("x"));
  Must(pool->Upload(a.view().Transposed(), {.name = "x"}));
  Must(pool->ListMatrices());  // so that the writer has let go
  EXPECT_TRUE(Equal(*found, a.view()));
  const size_t before = MatrixCount();
  found.reset();
  EXPECT_EQ(MatrixCount(), before - 1);
}

TEST_F(Sdk, ARequestIdBelongsToOneJob) {
  const Step step = FillStep(kFloat64, {1, 1}, 1);
  const Step other = FillStep(kFloat64, {1, 1}, 2);
  const JobInfo chosen = Must(Must(session.Submit({step}, "chosen")).Wait());
  Must(session.Submit({other}));
  EXPECT_EQ(pool->Submit({other}, "chosen").status().code(), Code::kAlreadyExists);
  const std::vector<JobInfo> listed = Must(pool->ListJobs("chos"));
  ASSERT_EQ(listed.size(), 1);
  EXPECT_EQ(listed[0].id, chosen.id);
}

TEST_F(Sdk, ASessionOutlastsItsLeaseWhileItsProcessLives) {
  const HostMatrix a = Random(kFloat64, {2, 2});
  std::stop_source stop;
  const Session paused =
      Must(Connect(pool->address(), {.lease = absl::Seconds(1), .stop = stop.get_token()}));
  const Matrix resident = Must(paused.Upload(a.view()));
  stop.request_stop();  // which ends the renewals
  absl::SleepFor(absl::Seconds(2.5));
  EXPECT_TRUE(Equal(Must(Copy(session, resident)), a.view()));
}

TEST_F(Sdk, RunSurvivesADroppedConnection) {
  FaultyProxy proxy(pool->address());
  const Session distant = Must(Connect(proxy.address()));
  const HostMatrix a = Random(kFloat64, {40, 40});
  for (const char* name : {"", "named"}) {
    Step step = CopyStep(a);
    step.output().matrix.name = name;
    proxy.Arm(FaultyProxy::Direction::kToServer, FaultyProxy::Fault::kCut, 5000);
    EXPECT_TRUE(Equal(Must(distant.Run({step})).downloads.at(0).view(), a.view()));
  }
  EXPECT_EQ(proxy.faults(), 2);
}

TEST_F(Sdk, AForkedChildIsRefusedAndItsParentGoesOn) {
  const HostMatrix a = Random(kFloat64, {2, 2});
  std::optional<Matrix> resident = Must(pool->Upload(a.view()));
  const pid_t child = fork();
  if (child == 0) {
    bool refused = true;
    for (const absl::Status& status :
         {resident->Download().status(), Copy(*pool, *resident).status(),
          pool->Upload(a.view()).status(), pool->GetPool().status(),
          Connect(pool->address()).status(), StartLocal().status()}) {
      refused &= static_cast<bool>(Fails(status, Code::kFailedPrecondition, "spawn"));
    }
    session.Close();
    resident.reset();
    pool.reset();
    std::exit(refused ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(Equal(*resident, a.view()));
  EXPECT_TRUE(Must(Connect(pool->address())).GetPool().ok());
}

TEST_F(Sdk, AScratchSessionWritesNothingToTheStateDirectory) {
  const std::string command = std::string(kGateway) + " --quiet --exit-with-stdin --device=cpu" +
                              " --listen=127.0.0.1:0 --state-dir='" + (folder / "state").string() +
                              "' --address-file='" + (folder / "address").string() + "'";
  const auto stop = [](FILE* input) { pclose(input); };
  // NOLINTNEXTLINE(bugprone-command-processor): every word is the test's own
  const std::unique_ptr<FILE, decltype(stop)> gateway(popen(command.c_str(), "we"), stop);
  std::string address;
  for (int tries = 0; !(std::ifstream(folder / "address") >> address); ++tries) {
    ASSERT_LT(tries, 3000);
    absl::SleepFor(absl::Milliseconds(20));
  }
  const HostMatrix a = Random(kFloat64, {4, 4});
  for (const bool scratch : {true, false}) {
    const Session user = Must(Connect(address, {.scratch = scratch}));
    const Matrix uploaded = Must(user.Upload(a.view()));
    Step step = CopyStep(a);
    step.output().matrix.name = "copy";
    EXPECT_TRUE(Must(user.Submit({step})).Wait().ok());
    EXPECT_TRUE(Equal(Must(user.GetMatrix("copy")), a.view()));
    EXPECT_EQ(std::distance(fs::directory_iterator(folder / "state/matrices"), {}),
              scratch ? 0 : 2);
  }
}

TEST_F(Sdk, RenewsItsLease) {
  FaultyProxy proxy(pool->address());
  const Session brief = Must(Connect(proxy.address(), {.lease = absl::Seconds(1)}));
  // An idle session sends nothing else.
  proxy.Arm(FaultyProxy::Direction::kToServer, FaultyProxy::Fault::kCut, 300);
  for (int tries = 0; proxy.faults() == 0; ++tries) {
    ASSERT_LT(tries, 750);
    absl::SleepFor(absl::Milliseconds(20));
  }
}

TEST_F(Sdk, ResumesAfterABrokenConnectionOrADamagedTile) {
  using Fault = FaultyProxy::Fault;
  using Direction = FaultyProxy::Direction;
  const HostMatrix a = Random(kFloat64, {1100, 1000});
  for (const Fault fault : {Fault::kCut, Fault::kFlipByte}) {
    FaultyProxy proxy(pool->address());
    setenv("TILEWISE_SHARED_MEMORY", "0", 1);
    const Session distant = Must(Connect(proxy.address(), {.connections = 1}));
    unsetenv("TILEWISE_SHARED_MEMORY");
    proxy.Arm(Direction::kToServer, fault, 7 << 20);
    const Matrix resident = Must(distant.Upload(a.view()));
    EXPECT_EQ(proxy.faults(), 1);
    proxy.Arm(Direction::kToClient, fault, 3 << 20);
    EXPECT_TRUE(Equal(resident, a.view()));
    EXPECT_EQ(proxy.faults(), 2);
  }
}

TEST_F(Sdk, TilesPassByTheConnectionOnOneHost) {
  FaultyProxy proxy(pool->address());
  const Session near = Must(Connect(proxy.address()));
  const HostMatrix a = Random(kFloat64, {1100, 1000}, Order::kRowMajor);
  proxy.Arm(FaultyProxy::Direction::kToServer, FaultyProxy::Fault::kCut, 1 << 20);
  const Matrix resident = Must(near.Upload(a.view()));
  proxy.Arm(FaultyProxy::Direction::kToClient, FaultyProxy::Fault::kCut, 1 << 20);
  EXPECT_TRUE(Equal(resident, a.view()));
  EXPECT_EQ(proxy.faults(), 0);
}

TEST_F(Sdk, SavesAndLoadsFilesHereAndUnderTheDataRoot) {
  const HostMatrix a = Random(kFloat64, {45, 38});
  const Matrix resident = Must(session.Upload(a.view().Transposed())).Transposed();
  const Matrix row = Must(session.Upload(a.view().Window({0, 0, 1, 38}), {.vector = true}));
  for (const std::string name : {"a.npy", "a.mtx", "a.csv", "root/a.npy"}) {
    SCOPED_TRACE(name);
    const int64_t before = BytesUploaded();
    ASSERT_EQ(Save(resident, folder / name), absl::OkStatus());
    const Matrix loaded = Must(Load(session, folder / name, {.type = kComplex128}));
    EXPECT_EQ(loaded.type(), kComplex128);
    EXPECT_TRUE(Equal(loaded, a.view()));
    EXPECT_EQ(BytesUploaded() == before, name.starts_with("root"));
    if (!name.ends_with(".npy")) continue;
    ASSERT_EQ(Save(row, folder / name), absl::OkStatus());
    EXPECT_TRUE(Must(Load(session, folder / name)).is_vector());
  }
}

TEST_F(Sdk, LoadsTheChosenColumnsOfATable) {
  const std::string path = folder / "table.csv";
  std::ofstream(path) << "id,x,y\nann,1,\nbob,3,4\n";
  EXPECT_TRUE(Fails(Load(session, path).status(), Code::kInvalidArgument, R"(.exclude = {"id"})"));
  const double x[] = {1, 3};
  EXPECT_TRUE(Equal(Must(Load(session, path, {}, {.exclude = {"id", -1}})), RowMajor(x, 2, 1)));
  const ReadOptions read = {.columns = {"y"}, .missing = MissingCells::kNan};
  EXPECT_EQ(Must(Load(session, path, {.type = ScalarType::kFloat32}, read)).type(),
            ScalarType::kFloat32);
}

std::string Contents(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

TEST_F(Sdk, MovesListsAndSavesBoolAndInt64) {
  const int64_t whole[] = {INT64_MAX, -2, 3, 4, 0, INT64_MIN};
  const bool truths[] = {true, false, false, true, true, false};
  struct Case {
    HostView view;
    std::string code;
    std::string csv;
  };
  for (const auto& [view, code, csv] :
       {Case{RowMajor(whole, 2, 3), "'<i8'",
             "9223372036854775807,-2,3\n4,0,-9223372036854775808\n"},
        Case{RowMajor(truths, 2, 3), "'|b1'", "1,0,0\n1,1,0\n"}}) {
    SCOPED_TRACE(Name(view.type));
    const Matrix a =
        Must(session.Upload(view.Transposed(), {.name = "a", .layout = Layout::kGrid})).Adjoint();
    EXPECT_EQ(Must(session.ListMatrices()).at(0).spec.type, view.type);
    EXPECT_TRUE(Equal(a, view));
    std::vector<int64_t> memory(12);
    const MutableHostView gaps = {reinterpret_cast<std::byte*>(memory.data()), view.type,
                                  view.shape, 6, 2};
    ASSERT_EQ(a.Download(gaps), absl::OkStatus());
    EXPECT_TRUE(Equal(gaps, view));
    EXPECT_TRUE(Equal(Must(Copy(session, Operand(view).As(kFloat64))), view));

    for (const std::string name : {"a.npy", "root/a.npy", "a.mtx", "a.tsv.gz", "a.csv"}) {
      SCOPED_TRACE(name);
      ASSERT_EQ(Save(a, folder / name), absl::OkStatus());
      const Matrix loaded = Must(Load(session, folder / name));
      EXPECT_EQ(loaded.type(), kFloat64);
      EXPECT_TRUE(Equal(loaded, view));
      EXPECT_TRUE(Fails(Load(session, folder / name, {.type = view.type}).status(),
                        Code::kInvalidArgument, Name(view.type)));
      if (!name.ends_with(".npy")) continue;
      const std::string saved = Contents(folder / name);
      EXPECT_TRUE(absl::StrContains(saved, code));
      EXPECT_TRUE(saved.ends_with(
          std::string_view(reinterpret_cast<const char*>(view.data), view.bytes())));
    }
    EXPECT_EQ(Contents(folder / "a.csv"), csv);
    EXPECT_EQ(Must(Multiply(session, a, a.Transposed())).type(), view.type);
    EXPECT_TRUE(Fails(Qr(session, a).status(), Code::kInvalidArgument, Name(view.type)));
    EXPECT_FALSE(Lbfgs::Create(session, {3, 1}, {.type = view.type}).ok());
  }
}

TEST_F(Sdk, AFailedUploadLeavesNothingAndSparesTheName) {
  const HostMatrix a = Random(kFloat64, {3, 3});
  Must(session.Upload(a.view(), {.name = "a"}));
  const size_t before = MatrixCount();
  std::ofstream(folder / "bad.mtx")
      << "%%MatrixMarket matrix array real general\n2 2\n1\n2\nx\n4\n";
  EXPECT_TRUE(Fails(Load(session, folder / "bad.mtx", {.matrix = {.name = "a"}}).status(),
                    Code::kInvalidArgument, "bad.mtx"));
  const double one = 1;
  EXPECT_EQ(session.Upload(Strided(&one, 1 << 20, 1 << 20, 0, 0)).status().code(),
            Code::kResourceExhausted);
  EXPECT_TRUE(Fails(session.Upload({.shape = {2, 2}}).status(), Code::kInvalidArgument, "null"));
  EXPECT_EQ(MatrixCount(), before);
  EXPECT_TRUE(Equal(Must(session.GetMatrix("a")), a.view()));
}

TEST_F(Sdk, APrivatePoolIsSeparateAndStopsWithItsSession) {
  const Session other = Must(StartLocal({.ranks = 1, .device = "cpu", .program = kGateway}));
  const PoolInfo info = Must(other.GetPool());
  ASSERT_EQ(info.ranks.size(), 1);
  const Matrix foreign = Must(other.Upload(Random(kFloat64, {1, 1}).view()));
  EXPECT_TRUE(Fails(Copy(session, foreign).status(), Code::kInvalidArgument, other.address()));
  other.Close();
  EXPECT_EQ(kill(info.gateway_pid, 0), -1);
  EXPECT_TRUE(Fails(Connect(other.address()).status(), Code::kUnavailable, other.address()));
}

TEST_F(Sdk, CholeskyAndSolve) {
  const double elements[] = {4, 2, 0, 10};
  const double values[] = {8, 22};
  const HostView a = ColumnMajor(elements, 2, 2);
  const auto last = [](const absl::StatusOr<Matrix>& matrix) {
    return Must(Must(matrix).Download()).at<double>(1, 0);
  };
  EXPECT_NEAR(last(Cholesky(session, a)), 1, 1e-14);
  const HostView b = ColumnMajor(values, 2, 1);
  EXPECT_NEAR(last(Solve(session, a, b)), 1.8, 1e-14);
  EXPECT_NEAR(last(Solve(session, a, b, {.positive_definite = true})), 2, 1e-14);

  const LuFactors f = Must(Lu(session, Must(Copy(session, a))));
  EXPECT_TRUE(f.permutation.is_vector());
  EXPECT_NEAR(last(LuSolve(session, f, b, {.verify = true})), 1.8, 1e-14);
  EXPECT_NEAR(last(CholeskySolve(session, Must(Cholesky(session, a)), b)), 2, 1e-14);
  EXPECT_NEAR(last(Inverse(session, a)), -0.05, 1e-14);
  EXPECT_EQ(Must(Must(Determinant(session, a)).value.Download()).at<double>(0, 0), 40);
}

TEST_F(Sdk, TrianglesAreFoundOrStatedAndCNeedsBeta) {
  const double elements[] = {1, 1, 7, 2};
  const double ones[] = {1, 1};
  const double solution[] = {1, 0};
  const HostView a = RowMajor(elements, 2, 2);
  const HostView b = ColumnMajor(ones, 2, 1);
  EXPECT_EQ(Must(Solve(session, a, b, {.positive_definite = true})).Wait().status().code(),
            Code::kInvalidArgument);
  EXPECT_TRUE(
      Equal(Must(Solve(session, a, b, {.positive_definite = true, .triangle = Uplo::kUpper})),
            ColumnMajor(solution, 2, 1)));
  const Matrix l = Must(Cholesky(session, a, {.triangle = Uplo::kUpper}));
  EXPECT_TRUE(Equal(Must(SolveTriangular(session, l, b)), ColumnMajor(solution, 2, 1)));
  EXPECT_TRUE(Equal(Must(SolveTriangular(session, l, b, {.uplo = Uplo::kUpper})), b));
  EXPECT_TRUE(Fails(Multiply(session, a, b, {.c = b}).status(), Code::kInvalidArgument, "beta"));
  EXPECT_TRUE(Multiply(session, a, b, {.beta = {0, 0}, .c = b}).ok());
}

TEST_F(Sdk, QrLeastSquaresAndTriangles) {
  const double elements[] = {1, 1, 1, 0, 1, 2};
  const double values[] = {1, 2, 4};
  const HostView a = ColumnMajor(elements, 3, 2);
  const HostView b = ColumnMajor(values, 3, 1);
  const auto entry = [](const Matrix& matrix, Index i, Index j = 0) {
    return Must(matrix.Download()).at<double>(i, j);
  };
  const QrFactors f = Must(Qr(session, a));
  Must(f.Wait());
  EXPECT_NEAR(entry(Must(QrROnly(session, a)), 1, 1), entry(f.r(), 1, 1), 1e-14);
  EXPECT_EQ(Must(f.Q(/*full=*/true)).shape(), (Shape{3, 3}));
  EXPECT_NEAR(
      entry(Must(MultiplyTriangular(session, f.r(), Must(f.Q()), {.side = Side::kRight})), 2, 1), 2,
      1e-14);

  const HouseholderQ q = Must(Householder(session, f.reflectors(), f.tau()));
  const Matrix rotated = Must(Must(q.Apply(b, {.adjoint = true})).Window({0, 0, 2, 1}));
  EXPECT_NEAR(entry(Must(SolveTriangular(session, f.r(), rotated)), 1), 1.5, 1e-14);
  for (const LeastSquares& found :
       {Must(Lstsq(session, a, b, {.refine = true})), Must(Lstsq(session, f, b))}) {
    EXPECT_NEAR(entry(found.x, 0), 5.0 / 6, 1e-14);
    EXPECT_NEAR(entry(found.residual_norms, 0), std::sqrt(1.0 / 6), 1e-14);
    EXPECT_NEAR(entry(found.condition, 0), 2.8, 0.3);
  }
  EXPECT_TRUE(Fails(Must(Lstsq(session, a, b, {.rcond = 0.9})).Wait().status(),
                    Code::kInvalidArgument, "column 1"));
}

TEST_F(Sdk, EigenproblemsReportTheirStagesAndTheCauseOfAnError) {
  const double a[] = {2, 1, 1, 2};
  const double b[] = {4, 0, 0, 4};
  const EighResult found = Must(
      Eigh(session, RowMajor(a, 2, 2), {.verify = true, .method = EighOptions::Method::kTwoStage}));
  const StepReport report = Must(found.Wait());
  EXPECT_TRUE(report.residual && found.w.is_vector());
  EXPECT_NEAR(At(Must(found.w.Download()).view(), 1, 0).real(), 3, 1e-14);
  EXPECT_NEAR(std::abs(At(Must(found.v.Download()).view(), 0, 1)), std::sqrt(0.5), 1e-14);
  EXPECT_FALSE(report.stages.empty());

  const Matrix l = Must(Cholesky(session, RowMajor(b, 2, 2)));
  for (const EighOptions& options : {EighOptions{.b = RowMajor(b, 2, 2), .subset = {{1, 2}}},
                                     EighOptions{.cholesky = l, .subset = {{1, 2}}}}) {
    const HostMatrix w = Must(Must(Eigvalsh(session, RowMajor(a, 2, 2), options)).Download());
    EXPECT_NEAR(At(w.view(), 0, 0).real(), 0.75, 1e-14);
  }

  EXPECT_EQ(CauseOf(Eigh(session, RowMajor(a, 1, 4)).status()), Cause::kLinearAlgebra);
  EXPECT_EQ(CauseOf(session.Plan({EighStep(RowMajor(a, 1, 4))}).status()), Cause::kLinearAlgebra);
  const double broken = NAN;
  const Matrix failed = Must(Eigvalsh(session, RowMajor(&broken, 1, 1)));
  EXPECT_EQ(CauseOf(failed.Wait().status()), Cause::kLinearAlgebra);
  EXPECT_EQ(CauseOf(failed.Download().status()), Cause::kLinearAlgebra);
  EXPECT_EQ(CauseOf(session.DeleteMatrix("absent")), Cause::kNone);
}

TEST_F(Sdk, SingularValueDecompositions) {
  const double elements[] = {3, 2, 2, 2, 3, -2};
  const HostView a = ColumnMajor(elements, 3, 2);
  const SvdFactors all = Must(Svd(session, a));
  const SvdFactors first = Must(TruncatedSvd(session, a, 1, {.power_iterations = 0}));
  Must(first.Wait());
  EXPECT_EQ(all.u.shape(), (Shape{3, 2}));
  EXPECT_EQ(first.vh.shape(), (Shape{1, 2}));
  for (const Matrix& s : {all.s, first.s, Must(SingularValues(session, a))}) {
    EXPECT_NEAR(Must(s.Download()).at<double>(0, 0), 5, 1e-14);
  }
}

TEST_F(Sdk, VerifiedStepsReportTheirResiduals) {
  const double elements[] = {3, 1, 1, 2};
  const HostView a = ColumnMajor(elements, 2, 2);
  for (const Matrix& result :
       {Must(Multiply(session, a, a, {.verify = true})), Must(Qr(session, a, {.verify = true})).r(),
        Must(QrROnly(session, a, {.verify = true})), Must(Lstsq(session, a, a, {.verify = true})).x,
        Must(SolveTriangular(session, a, a, {.verify = true})),
        Must(Cholesky(session, a, {.verify = true})),
        Must(Solve(session, a, a, {.verify = true}))}) {
    EXPECT_LT(Must(result.Wait()).residual.value_or(99), 32);
  }
  EXPECT_FALSE(Must(Must(Multiply(session, a, a)).Wait()).residual.has_value());
  EXPECT_TRUE(Fails(MultiplyTriangular(session, a, a, {.verify = true}).status(),
                    Code::kInvalidArgument, "cannot be verified"));
}

// A session whose batches leave only when a value is needed.
class Batches : public Sdk {
 protected:
  using Names = std::vector<std::string>;

  Matrix Do(const Step& step) const { return Must(Compute(lazy, step)); }
  Matrix Times(const Matrix& a, const Matrix& b) const { return Must(Multiply(lazy, a, b)); }
  // The operations of the batch that makes `result`.
  Names Sent(const Matrix& result) const {
    Must(result.Wait());
    const Job job = Must(lazy.GetJob(Must(lazy.ListJobs()).back().id));
    Names names;
    for (const StepInfo& step : job.info().steps) names.push_back(step.plan.operation);
    return names;
  }

  const Session lazy = Must(Connect(pool->address(), {.batch_delay = absl::InfiniteDuration()}));
  const HostMatrix host = Random(kFloat64, {40, 40});
  const Matrix x = Must(lazy.Upload(host.view(), {.layout = Layout::kGrid}));
};

TEST_F(Batches, FusesWhatHasNoHandleAndDropsWhatNobodyWants) {
  const auto chain = [&](const Matrix& square) {
    Must(Cholesky(lazy, square));
    return Do(
        ReduceStep(Do(CombineStep(Do(MapStep(square, Function::kSqrt)), square)), Reduction::kSum));
  };
  const Matrix fused = chain(Do(MultiplyElementsStep(x, x)));
  EXPECT_EQ(Sent(fused), Names{"evaluate"});
  const Matrix square = Do(MultiplyElementsStep(x, x));
  const Matrix cut = chain(square);
  EXPECT_EQ(Sent(cut), (Names{"multiply_elements", "evaluate"}));
  double sum = 0;
  for (Index i = 0; i < 1600; ++i) {
    const double value = host.at<double>(i % 40, i / 40);
    sum += std::abs(value) + value * value;
  }
  EXPECT_TRUE(Equal(fused, RowMajor(&sum, 1, 1)));
  EXPECT_TRUE(Equal(cut, RowMajor(&sum, 1, 1)));
}

TEST_F(Batches, FusesFunctionsByName) {
  const Matrix negative = Do(ReduceStep(
      Do(ApplyStep("where", {Do(ApplyStep("less", {x, 0})), Do(ApplyStep("sign", {x})), 0})),
      Reduction::kMin));
  EXPECT_EQ(Sent(negative), Names{"evaluate"});
  const double expected = -1;
  EXPECT_TRUE(Equal(negative, RowMajor(&expected, 1, 1)));
}

TEST_F(Batches, FoldsScalingsAndSumsIntoAProductButHidesNoNan) {
  const Matrix folded =
      Do(CombineStep(Do(CombineStep(x, Times(x, x), {.alpha = 3, .beta = -1})), {}, {.alpha = 2}));
  EXPECT_EQ(Sent(folded), Names{"multiply"});
  const HostMatrix square = Product(host.view(), host.view());
  EXPECT_TRUE(Holds(Must(folded.Download()).view(), host.shape(), [&](Index i, Index j) {
    return 6.0 * At(host.view(), i, j) - 2.0 * At(square.view(), i, j);
  }));
  const Matrix nan = Do(FillStep(kFloat64, host.shape(), std::nan("")));
  const Matrix of_addend = Do(CombineStep(Times(x, x), nan, {.beta = 0}));
  const Matrix of_factor = Do(CombineStep(Times(x, nan), x, {.alpha = 0}));
  EXPECT_TRUE(std::isnan(Must(of_addend.Download()).at<double>(0, 0)));
  EXPECT_TRUE(std::isnan(Must(of_factor.Download()).at<double>(0, 0)));
}

TEST_F(Batches, WhereABatchIsCutChangesNoElement) {
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    const ScalarType type = kScalarTypes[seed % 4];
    const HostMatrix start = Random(type, {5, 5});
    const auto run = [&](bool cut) {
      std::minstd_rand random(seed + 1);
      std::vector<Matrix> live(3, Must(lazy.Upload(start.view())));
      for (int i = 0; i < 40; ++i) {
        const Matrix a = live[random() % 3];
        Matrix b = live[random() % 3];
        if (random() % 8 == 0) b = b.Transposed();
        if (random() % 8 == 0) b = Must(b.Window({1, 0, 1, 5}));
        const Step steps[] = {CombineStep(a, b, {.alpha = 0.3, .beta = -0.7}),
                              CombineStep(a, start),
                              CombineStep(a, {}),
                              CombineStep(a, b, {.alpha = 0.1, .gamma = 1}),
                              MultiplyElementsStep(a, Do(MapStep(b, Function::kLogistic))),
                              DivideElementsStep(a, Do(FillStep(type, {1, 1}, 3))),
                              MapStep(a, Function::kConjugate)};
        const Matrix result = Do(steps[random() % std::size(steps)]);
        if (cut) Must(result.Download());
        live[random() % 3] = result;
      }
      const Matrix all = Do(CombineStep(Do(CombineStep(live[0], live[1])), live[2]));
      live.clear();
      return Must(all.Download());
    };
    EXPECT_TRUE(Equal(run(false).view(), run(true).view()));
  }
}

TEST_F(Batches, ALongLoopKeepsOnlyItsResult) {
  const size_t before = Must(lazy.ListMatrices(true)).size();
  Matrix sum = x;
  for (int i = 1; i < 1000; ++i) sum = Do(CombineStep(sum, x));
  EXPECT_TRUE(Holds(Must(sum.Download()).view(), host.shape(),
                    [&](Index i, Index j) { return 1000.0 * At(host.view(), i, j); }));
  EXPECT_EQ(Must(lazy.ListMatrices(true)).size(), before + 1);
}

TEST_F(Batches, ShapesFailAtOnceAndLateErrorsNameTheirLineAndSpareTheRest) {
  const Matrix zeros = Do(FillStep(kFloat64, {3, 3}));
  EXPECT_TRUE(Fails(Multiply(lazy, zeros, x).status(), Code::kInvalidArgument, "3×3"));
  const std::string line = "sdk_test.cc:" + std::to_string(__LINE__ + 1);
  const Matrix factor = Must(Cholesky(lazy, zeros));
  const Matrix spoiled = Do(MapStep(factor, Function::kExp));
  const Matrix huge = Do(FillStep(kFloat64, {1 << 20, 1 << 20}));
  const Matrix sound = Must(Copy(lazy, x));
  EXPECT_TRUE(Fails(spoiled.Download().status(), Code::kInvalidArgument, line));
  EXPECT_TRUE(Fails(factor.Wait().status(), Code::kInvalidArgument, line));
  EXPECT_EQ(huge.Wait().status().code(), Code::kResourceExhausted);
  EXPECT_EQ(Copy(lazy, huge).status().code(), Code::kResourceExhausted);
  EXPECT_EQ(Must(sound.Wait()).operation, "copy");
  EXPECT_TRUE(Equal(sound, host.view()));
}

TEST_F(Batches, AStepKeepsItsOperandAndItsHostMemoryAsTheyWere) {
  double one = 1;
  const Matrix sum =
      Do(CombineStep(Must(lazy.Upload(host.view(), {.name = "a"})), RowMajor(&one, 1, 1)));
  one = 2;
  EXPECT_EQ(lazy.DeleteMatrix("a"), absl::OkStatus());
  const Matrix copy = Must(Copy(session, Must(Copy(lazy, sum))));
  EXPECT_TRUE(Holds(Must(copy.Download()).view(), host.shape(),
                    [&](Index i, Index j) { return At(host.view(), i, j) + 1.0; }));
}

TEST_F(Batches, ABatchLeavesByItself) {
  const size_t before = Must(pool->ListMatrices(true)).size();
  const Matrix unread = Must(Compute(session, FillStep(kFloat64, {2, 2})));
  for (int tries = 0; Must(pool->ListMatrices(true)).size() == before; ++tries) {
    ASSERT_LT(tries, 1000);
    absl::SleepFor(absl::Milliseconds(10));
  }
}

TEST_F(Batches, ABrokenStreamLosesAndRepeatsNothing) {
  FaultyProxy proxy(pool->address());
  const Session distant = Must(Connect(proxy.address(), {.batch_delay = absl::InfiniteDuration()}));
  for (const auto direction :
       {FaultyProxy::Direction::kToServer, FaultyProxy::Direction::kToClient}) {
    const size_t before = Must(distant.ListMatrices(true)).size();
    const Matrix copy = Must(Copy(distant, host));
    proxy.Arm(direction, FaultyProxy::Fault::kCut, 5000);
    EXPECT_TRUE(Equal(copy, host.view()));
    EXPECT_EQ(Must(distant.ListMatrices(true)).size(), before + 1);
  }
  EXPECT_EQ(proxy.faults(), 2);
}

TEST_F(Batches, ThreadsShareASession) {
  std::vector<std::jthread> threads;
  for (const double term : {1, 2, 3, 4}) {
    threads.emplace_back([this, term] {
      Matrix sum = Must(Compute(session, FillStep(kFloat64, {1, 1})));
      for (int i = 1; i <= 300; ++i) {
        sum = Must(Compute(session, CombineStep(sum, RowMajor(&term, 1, 1))));
        if (i % 30 != 0) continue;
        EXPECT_EQ(Must(sum.Download()).at<double>(0, 0), i * term);
      }
    });
  }
}

TEST_F(Batches, AStopRequestDropsWorkThatHasNoHandle) {
  for (const bool handle_goes_first : {true, false}) {
    std::stop_source stop;
    const Session stopping = Must(Connect(
        pool->address(), {.stop = stop.get_token(), .batch_delay = absl::InfiniteDuration()}));
    const Matrix a = Must(Compute(stopping, FillStep(kFloat64, {1500, 1500})));
    std::optional<Matrix> power = a;
    for (int i = 0; i < 200; ++i) power = Must(Multiply(stopping, *power, a));
    ASSERT_NE(power->id(), 0);
    const Job batch = Must(session.GetJob(Must(session.ListJobs()).back().id));
    if (handle_goes_first) power.reset();
    stop.request_stop();
    if (!handle_goes_first) absl::SleepFor(absl::Milliseconds(100));
    power.reset();
    EXPECT_EQ(Copy(stopping, a).status().code(), Code::kCancelled);
    batch.Wait().IgnoreError();
    EXPECT_FALSE(Must(batch.Poll()).steps.back().report.has_value()) << handle_goes_first;
  }
}

TEST(StartLocal, SaysWhyAPoolDidNotStart) {
  EXPECT_TRUE(Fails(StartLocal({.device = "abacus", .program = kGateway}).status(),
                    Code::kFailedPrecondition, "abacus"));
  EXPECT_TRUE(Fails(StartLocal({.program = "./absent"}).status(), Code::kNotFound, "./absent"));
}

TEST_F(Sdk, CreatesCombinesAndReduces) {
  const auto compute = [&](const Step& step) { return Must(Compute(session, step)); };
  const auto holds = [&](const Step& step, Index rows, std::vector<double> expected) {
    return Equal(compute(step), RowMajor(expected.data(), rows, std::ssize(expected) / rows));
  };
  const double values[] = {1, -2, 3, 4, 5, -6};
  const Matrix a = Must(session.Upload(RowMajor(values, 2, 3)));
  const Matrix sums = compute(ReduceStep(a, Reduction::kSum, 1));
  const Matrix diagonal = compute(TakeDiagonalStep(a, 1));
  EXPECT_TRUE(holds(FillStep(kFloat64, {1, 2}, 7), 1, {7, 7}));
  EXPECT_TRUE(holds(IdentityStep(kFloat64, {2, 3}), 2, {1, 0, 0, 0, 1, 0}));
  EXPECT_TRUE(holds(MakeDiagonalStep(diagonal), 2, {-2, 0, 0, -6}));
  EXPECT_TRUE(holds(TakeTriangleStep(a, Uplo::kLower, 1), 2, {1, -2, 0, 4, 5, -6}));
  EXPECT_TRUE(holds(ConcatenateStep({sums, diagonal}, 1), 2, {2, -2, 3, -6}));
  EXPECT_TRUE(holds(CombineStep(a, {}, {.alpha = 2, .gamma = 1}), 2, {3, -4, 6, 8, 11, -12}));
  EXPECT_TRUE(holds(CombineStep(a.Transposed(), sums, {.beta = -1}), 3, {-1, 1, -4, 2, 1, -9}));
  EXPECT_TRUE(holds(MultiplyElementsStep(sums, diagonal), 2, {-4, -18}));
  EXPECT_TRUE(holds(DivideElementsStep(sums, diagonal), 2, {-1, -0.5}));
  EXPECT_TRUE(holds(MapStep(diagonal, Function::kAbs), 2, {2, 6}));
  EXPECT_TRUE(holds(ReduceStep(a, Reduction::kInfinityNorm), 1, {15}));
  EXPECT_TRUE(holds(ReduceStep(a, Reduction::kMin, 1), 2, {-2, -6}));
  EXPECT_TRUE(holds(ApplyStep("fmod", {a.Transposed(), sums}), 3, {1, 1, 0, 2, 1, 0}));
  EXPECT_TRUE(holds(ApplyStep("clip", {a, 0, 3.5}), 2, {1, 0, 3, 3.5, 3.5, 0}));
  EXPECT_TRUE(holds(VdotStep(sums, diagonal), 1, {-22}));

  const auto uniform = [&](Shape shape) {
    return compute(RandomStep(kFloat64, shape, 5, Law::kUniform));
  };
  const HostMatrix corner = Must(uniform({3, 2}).Download());
  EXPECT_TRUE(Equal(Must(uniform({70, 40}).Window({0, 0, 3, 2})), corner.view()));
  EXPECT_TRUE(Fails(Compute(session, CombineStep(a, a.Transposed())).status(),
                    Code::kInvalidArgument, "3×2"));
}

TEST_F(Sdk, IndexesAndSorts) {
  const auto compute = [&](const Step& step) { return Must(Compute(session, step)); };
  const auto holds = [&](const Step& step, Index rows, std::vector<double> expected) {
    return Equal(compute(CopyStep(compute(step), {.type = kFloat64})),
                 RowMajor(expected.data(), rows, std::ssize(expected) / rows));
  };
  const double values[] = {1, -2, 0, 4, 5, -6};
  const int64_t indices[] = {-1, 0, 2};
  const Matrix a = Must(session.Upload(RowMajor(values, 2, 3)));
  const Operand list = RowMajor(indices, 3, 1);
  const Matrix range = compute(RangeStep(3));
  EXPECT_TRUE(range.is_vector());
  EXPECT_TRUE(holds(TakeStep(a, {Slice{1, 2, -1}, list}), 2, {-6, 4, -6, 0, 1, 0}));
  EXPECT_TRUE(holds(TakeStep(a, {Slice{1, 3, 0}, range, true}), 3, {4, 5, -6}));
  EXPECT_TRUE(holds(PutStep(a, {.cols = list}, a), 2, {-2, -2, 0, 5, 5, -6}));
  EXPECT_TRUE(holds(PutStep(range, {list}, range, /*accumulate=*/true), 3, {1, 1, 4}));
  EXPECT_TRUE(holds(NonzeroStep(a, 5), 5, {0, 1, 3, 4, 5}));
  EXPECT_TRUE(holds(ReshapeStep(a, {3, 2}), 3, {1, -2, 0, 4, 5, -6}));
  EXPECT_TRUE(holds(SortStep(a, {.axis = 1, .descending = true}), 2, {1, 0, -2, 5, 4, -6}));
  EXPECT_TRUE(holds(SortStep(a, {.positions = true}), 2, {0, 0, 1, 1, 1, 0}));
  EXPECT_TRUE(holds(SearchSortedStep(range, list, Side::kRight), 3, {0, 1, 3}));
  EXPECT_TRUE(holds(CumulativeSumStep(a, 1), 2, {1, -1, -1, 4, 9, 3}));
  EXPECT_TRUE(holds(CumulativeProductStep(a), 2, {1, -2, 0, 4, -10, 0}));
  EXPECT_TRUE(Fails(compute(TakeStep(a, {list})).Wait().status(), Code::kOutOfRange,
                    "index 2 is out of bounds for axis 0 with size 2"));
}

TEST_F(Sdk, CyclicAndLbfgs) {
  const double d[] = {4, 0, 2};
  const double x[] = {8, 1, 6};
  const double quotient[] = {2, 0, 3};
  const auto column = [](const double* values) { return HostView(ColumnMajor(values, 3, 1)); };
  EXPECT_TRUE(Equal(Must(Cyclic(*pool, CyclicRoutine::kDsv,
                                {.a = column(d), .x = column(x), .oldest = 2, .next = 4})),
                    column(quotient)));

  const double s[] = {1, 0, 1};
  const double y[] = {4, 0, 4};
  Lbfgs history = Must(Lbfgs::Create(*pool, {3, 1}, {.history = 2}));
  Lbfgs stale = history;
  const double orthogonal[] = {0, 1, 0};
  EXPECT_FALSE(Must(history.Push(column(s), column(orthogonal))).accepted);
  const LbfgsPushResult pushed = Must(stale.Push(column(s), column(y)));
  EXPECT_TRUE(pushed.accepted);
  EXPECT_EQ(pushed.state.version, 2);
  EXPECT_EQ(Must(history.State()).pairs, 1);
  EXPECT_TRUE(Equal(Must(history.Solve(column(y))), column(s)));
  EXPECT_NEAR(Must(Must(history.Multiply(column(s))).Download()).at<double>(2, 0), 4, 1e-14);
}

}  // namespace
}  // namespace tilewise
