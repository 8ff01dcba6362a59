#include "worker/device/cpu/svd.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/plan/plan.h"
#include "core/plan/step_traits.h"
#include "core/spectral/polar_schedule.h"
#include "core/spectral/svd_choice.h"
#include "core/wire.h"
#include "tests/householder/oracle.h"
#include "tests/support/test_pool.h"
#include "worker/linalg/verify/singular_triplets.h"

namespace tilewise {
namespace {

using SvdTest = GridTest;
using oracle::Product;

constexpr ScalarType kDouble = ScalarType::kFloat64;
constexpr double kLimit = 30;  // LAPACK's

struct Case {
  ScalarType type = kDouble;
  Layout layout = Layout::kGrid;
  Op op = Op::kNone;
  Shape margin;
  std::vector<Layout> outputs;
  bool values_only = false;
  std::optional<v1::TruncatedSvd> truncated;
  Index block = 3;
  v1::SvdMethod method = v1::SVD_METHOD_UNSPECIFIED;
  bool full_matrices = false;
};

struct Decomposition {
  Dense s, u, vh;
  v1::StepReport report;

  Dense Rebuilt() const {
    const Index k = s.shape().rows;
    Dense scaled = u.Sub({0, 0, u.shape().rows, k});
    for (Index j = 0; j < k; ++j) {
      for (Index i = 0; i < u.shape().rows; ++i) scaled(i, j) *= s(j, 0);
    }
    return Product(scaled, vh.Sub({0, 0, k, vh.shape().cols}));
  }
};

v1::TruncatedSvd Leading(Index rank) {
  v1::TruncatedSvd settings;
  settings.set_rank(rank);
  return settings;
}

v1::Step StepFor(const Case& test, const v1::Operand& a) {
  v1::Step step;
  if (test.truncated) {
    *step.mutable_truncated_svd() = *test.truncated;
    *step.mutable_truncated_svd()->mutable_a() = a;
    step.mutable_truncated_svd()->set_method(test.method);
  } else {
    *step.mutable_svd()->mutable_a() = a;
    step.mutable_svd()->set_values_only(test.values_only);
    step.mutable_svd()->set_full_matrices(test.full_matrices);
    step.mutable_svd()->set_method(test.method);
    step.mutable_svd()->set_verify(true);
  }
  for (const Layout layout : test.outputs) step.add_outputs()->set_layout(ToProto(layout));
  return step;
}

absl::StatusOr<Decomposition> Compute(Grid grid, const Case& test, const Dense& a) {
  TestPool pool(grid, test.block);
  const auto outputs =
      pool.Run(StepFor(test, pool.PutAs(a, test.type, test.layout, test.op, test.margin)));
  if (!outputs.ok()) return outputs.status();
  if (test.values_only) return Decomposition{pool.Get(outputs->at(0))};
  return Decomposition{pool.Get(outputs->at(0)), pool.Get(outputs->at(1)), pool.Get(outputs->at(2)),
                       pool.report()};
}

void ExpectTriplets(const Decomposition& found, Shape shape, Index k, ScalarType type,
                    bool full = false) {
  ASSERT_EQ(found.s.shape(), (Shape{k, 1}));
  ASSERT_EQ(found.u.shape(), (Shape{shape.rows, full ? shape.rows : k}));
  ASSERT_EQ(found.vh.shape(), (Shape{full ? shape.cols : k, shape.cols}));
  for (Index i = 0; i < k; ++i) {
    EXPECT_GE(found.s(i, 0).real(), i + 1 < k ? found.s(i + 1, 0).real() : 0);
  }
  for (const Dense& basis : {found.u, found.vh.After(Op::kAdjoint)}) {
    const Index count = basis.shape().cols;
    EXPECT_LT(Residual(Product(basis.After(Op::kAdjoint), basis), oracle::Identity({count, count}),
                       type, count),
              kLimit);
  }
}

// For triplets that make up all of A.
void Check(Grid grid, const Case& test, const Dense& a) {
  SCOPED_TRACE(absl::StrCat(ToString(a.shape()), " ", Name(test.type), " layout ", test.layout,
                            " op ", test.op, test.truncated ? " truncated" : ""));
  const absl::StatusOr<Decomposition> found = Compute(grid, test, a);
  ASSERT_TRUE(found.ok()) << found.status();
  const Index k = std::min(a.shape().rows, a.shape().cols);
  ExpectTriplets(*found, a.shape(), test.truncated ? test.truncated->rank() : k, test.type,
                 test.full_matrices);
  if (k > 0) {
    EXPECT_LT(Residual(found->Rebuilt(), a, test.type, a.Norm()), kLimit * std::sqrt(k));
  }
}

Dense OfRank(Shape shape, Index rank, ScalarType type, uint64_t seed) {
  return Product(Dense::Random({shape.rows, rank}, type, seed),
                 Dense::Random({rank, shape.cols}, type, seed + 1));
}

Case RandomCase(std::mt19937_64& engine) {
  const auto layout = [&] { return kLayouts[engine() % 4]; };
  const auto margin = [&] { return static_cast<Index>(engine() % 3); };
  return {kScalarTypes[engine() % 4],
          layout(),
          kOps[engine() % 3],
          {margin(), margin()},
          {layout(), layout(), layout()}};
}

void ExpectError(const absl::Status& status, absl::StatusCode code, std::string_view words) {
  EXPECT_EQ(status.code(), code) << status;
  EXPECT_TRUE(absl::StrContains(status.message(), words)) << status;
}

TEST_P(SvdTest, AnyShapeTypeAndStorage) {
  std::mt19937_64 engine(GetParam().rows);
  for (const Shape shape : {Shape{0, 0},
                            {0, 4},
                            {4, 0},
                            {1, 1},
                            {1, 7},
                            {7, 1},
                            {9, 9},
                            {20, 7},
                            {7, 20},
                            {40, 27},
                            {27, 40}}) {
    for (int round = 0; round < 3; ++round) {
      Case test = RandomCase(engine);
      test.full_matrices = engine() % 2 == 0;
      if (round == 0 && shape.elements() < 200) test.method = v1::SVD_METHOD_POLAR;
      Check(GetParam(), test, Dense::Random(shape, test.type, engine()));
    }
  }
}

TEST_P(SvdTest, ConjugatesTheTransposeOfAComplexMatrix) {
  Case test{.type = ScalarType::kComplex128, .op = Op::kTranspose};
  Check(GetParam(), test, Dense::Random({5, 11}, test.type, 1));
  test.truncated = Leading(2);
  test.truncated->set_power_iterations(1);
  Check(GetParam(), test, OfRank({15, 18}, 2, test.type, 2));
}

// Above 65,536 elements, the copy that is factored is no longer replicated.
TEST_P(SvdTest, FactorsLargeMatricesWhereTheyAreSpread) {
  Check(GetParam(), {.layout = Layout::kTall, .block = 64}, Dense::Random({6000, 12}, kDouble, 1));
  Check(GetParam(), {.layout = Layout::kWide, .block = 64}, Dense::Random({12, 6000}, kDouble, 2));
  Check(GetParam(), {.block = 16}, Dense::Random({480, 140}, kDouble, 3));
  Case sketched{.layout = Layout::kTall, .truncated = Leading(2), .block = 64};
  sketched.truncated->set_oversampling(0);
  Check(GetParam(), sketched, OfRank({6000, 40}, 2, kDouble, 4));
}

TEST_P(SvdTest, IsBackwardStableOnHardMatrices) {
  for (const ScalarType type : {kDouble, ScalarType::kComplex64}) {
    const Shape shape{30, 8};
    Dense graded = Dense::Random(shape, type, 1);
    for (Index j = 0; j < shape.cols; ++j) {
      for (Index i = 0; i < shape.rows; ++i) graded(i, j) *= std::ldexp(1, -i - 6 * j);
    }
    for (const Dense& a : {oracle::WithCondition(shape, type, 1 / Epsilon(type), 2), graded,
                           OfRank(shape, 3, type, 3), Dense(shape, 1), Dense(shape, 0)}) {
      Check(GetParam(), {.type = type}, a);
      Check(GetParam(), {.type = type, .truncated = Leading(8)}, a.After(Op::kAdjoint));
    }
  }
}

// U·diag(value(i / (k − 1)))·Vᴴ for random U and V, or the diagonal matrix itself.
Dense WithValues(Shape shape, ScalarType type, bool rotated, double (*value)(double, double)) {
  const Index k = std::min(shape.rows, shape.cols);
  Dense a(shape);
  for (Index i = 0; i < k; ++i) a(i, i) = (i % 3 ? 1 : -1) * value(i / (k - 1.0), Epsilon(type));
  if (!rotated) return a;
  const auto random = [&](Index n) { return oracle::Geqrf(Dense::Random({n, n}, type, n)); };
  a = oracle::Unmqr(random(shape.rows), Side::kLeft, Op::kNone, a);
  return oracle::Unmqr(random(shape.cols), Side::kRight, Op::kNone, a);
}

double Even(double t, double epsilon) { return 1 - t * (1 - epsilon); }

// The types of LAPACK's tests, and those on which QR without pivoting shows no rank.
std::vector<Dense> TestMatrices(Index n, ScalarType type) {
  const Shape shape{n, n};
  std::vector<Dense> matrices{Dense(shape, 0), oracle::Identity(shape), Dense(shape, 1),
                              Dense::Random(shape, type, 1), OfRank(shape, n / 2, type, 2)};
  for (const bool rotated : {false, true}) {
    const auto add = [&](double (*value)(double, double)) {
      matrices.push_back(WithValues(shape, type, rotated, value));
    };
    add(Even);
    add([](double t, double epsilon) { return std::pow(epsilon, t); });
    add([](double t, double epsilon) { return t == 0 ? 1 : epsilon; });
    add([](double t, double epsilon) { return t == 1 ? std::sqrt(epsilon) : 1; });
  }
  const double far = RealType(type) == kDouble ? 0x1p960 : 0x1p96;
  for (const double scale : {far, 1 / far}) {
    matrices.push_back(scale * WithValues(shape, type, true, Even));
  }
  Dense kahan(shape);
  Dense shift(shape);
  Dense growing = Dense::Random(shape, type, 3);
  for (Index j = 0; j < n; ++j) {
    if (j > 0) shift(j - 1, j) = 1;
    for (Index i = 0; i < n; ++i) {
      if (i <= j) kahan(i, j) = std::pow(0.8, i) * (i == j ? 1 : -0.6);
      growing(i, j) *= std::pow(Epsilon(type), 1 - j / (n - 1.0));
    }
  }
  matrices.insert(matrices.end(), {kahan, shift, growing, growing.After(Op::kAdjoint)});
  return matrices;
}

// One rank takes every matrix in every type, and the grids share them out.
TEST_P(SvdTest, ThePolarMethodIsBackwardStable) {
  const Grid grid = GetParam();
  const bool alone = grid.ranks() == 1;
  int turn = 3 * grid.rows + grid.cols;
  for (const ScalarType type : kScalarTypes) {
    for (const Dense& a : TestMatrices(alone ? 70 : 26, type)) {
      SCOPED_TRACE(++turn);
      if (!alone && turn % 12 != 0) continue;
      Check(grid, {.type = type, .block = alone ? 8 : 5, .method = v1::SVD_METHOD_POLAR}, a);
    }
  }
}

// Without pivoting, the steps by QR lose digits on such matrices.
TEST_P(SvdTest, ThePolarMethodTakesSmoothKernels) {
  if (GetParam().ranks() > 1) GTEST_SKIP() << "the layout does not matter";
  const auto was_careful = [&](double ridge) {
    Dense a({100, 100});
    for (Index j = 0; j < 100; ++j) {
      for (Index i = 0; i < 100; ++i) a(i, j) = std::exp(-0.01 * (i - j) * (i - j));
      a(j, j) += ridge;
    }
    const Case test{.block = 8, .method = v1::SVD_METHOD_POLAR};
    Check(GetParam(), test, a);
    const v1::StepReport report = Compute(GetParam(), test, a)->report;
    return std::ranges::count(report.stages(), "careful polar steps", &v1::StageReport::name) > 0;
  };
  EXPECT_FALSE(was_careful(0)) << "two steps are mixed";
  EXPECT_TRUE(was_careful(1e-5)) << "one is not, and the test of its result must notice";
}

TEST_P(SvdTest, GivesTheValuesAlone) {
  const Dense a = {{3, 2, 2}, {2, 3, -2}};
  for (const Dense& each : {a, a.After(Op::kTranspose)}) {
    const auto method = each == a ? v1::SVD_METHOD_POLAR : v1::SVD_METHOD_DIRECT;
    const auto found = Compute(
        GetParam(), {.outputs = {Layout::kTall}, .values_only = true, .method = method}, each);
    ASSERT_TRUE(found.ok()) << found.status();
    EXPECT_LT(Residual(found->s, {{5}, {3}}, kDouble, 5), kLimit);
  }
}

TEST_P(SvdTest, ScalesAwayOverflowAndUnderflow) {
  for (const auto& [type, exponent] : {std::pair(kDouble, 1020),
                                       std::pair(kDouble, -1000),
                                       {ScalarType::kFloat32, 124},
                                       {ScalarType::kFloat32, -100}}) {
    const Dense a = std::ldexp(1.0, exponent) * Dense::Random({12, 5}, type, 1);
    Check(GetParam(), {.type = type}, a);
    Check(GetParam(), {.type = type, .block = 8, .method = v1::SVD_METHOD_POLAR}, a);
    Case test{.type = type, .truncated = Leading(5)};
    test.truncated->set_power_iterations(1);
    Check(GetParam(), test, a);
  }
}

TEST_P(SvdTest, RefusesWhatIsNotFinite) {
  Case sketched{.op = Op::kTranspose, .truncated = Leading(1)};
  sketched.truncated->set_power_iterations(1);
  for (const Case& test :
       {Case{.op = Op::kTranspose}, sketched,
        Case{.op = Op::kTranspose, .block = 8, .method = v1::SVD_METHOD_POLAR}}) {
    for (const Shape shape : {Shape{9, 5}, Shape{5, 9}}) {
      Dense a(shape, 1);
      a(4, 2) = shape.rows == 9 ? NAN : INFINITY;
      ExpectError(Compute(GetParam(), test, a).status(), absl::StatusCode::kInvalidArgument,
                  "A has NaN or infinity at row 4, column 2");
    }
    // The columns' norms overflow in the second, but not in the first.
    for (const double entry : {5e307, 1e308}) {
      ExpectError(Compute(GetParam(), test, Dense({6, 6}, entry)).status(),
                  absl::StatusCode::kOutOfRange, "the largest singular value overflows float64");
    }
  }
}

TEST_P(SvdTest, GivesAllRanksTheSameBits) {
  const auto found = Compute(GetParam(), {.layout = Layout::kReplicated}, Dense({9, 6}, 1));
  ASSERT_TRUE(found.ok()) << found.status();
  for (const Dense& mine : {found->s, found->u, found->vh}) {
    Dense largest = mine;
    const std::span reals(largest.view().as<double>(), 2 * mine.shape().elements());
    ASSERT_TRUE(TestCommunicator(GetParam()).AllReduceHost(reals, Reduction::kMax).Wait().ok());
    EXPECT_EQ(mine, largest);
  }
}

TEST_P(SvdTest, TruncatedRecoversAMatrixOfItsRank) {
  std::mt19937_64 engine(GetParam().cols);
  for (const Shape shape : {Shape{1, 1}, {3, 30}, {30, 3}, {25, 25}, {45, 33}, {33, 45}}) {
    for (int iterations = 0; iterations < 2; ++iterations) {
      Case test = RandomCase(engine);
      test.truncated = Leading(std::min<Index>({shape.rows, shape.cols, 1 + 18 * iterations}));
      test.truncated->set_power_iterations(iterations);
      Check(GetParam(), test, OfRank(shape, test.truncated->rank(), test.type, engine()));
    }
  }
}

TEST_P(SvdTest, TruncatedConvergesOnAFlatSpectrum) {
  std::mt19937_64 engine(GetParam().rows * 7 + GetParam().cols);
  for (int round = 0; round < (GetParam().ranks() == 1 ? 6 : 1); ++round) {
    Case test = RandomCase(engine);
    test.block = 8;
    test.truncated = Leading(2);
    test.truncated->set_oversampling(2);
    if (round == 1) test.method = v1::SVD_METHOD_POLAR;
    const Shape shape = round % 2 ? Shape{70, 90} : Shape{90, 70};
    const Dense a = WithValues(shape, test.type, true, Even);
    const auto found = Compute(GetParam(), test, a);
    ASSERT_TRUE(found.ok()) << found.status();
    EXPECT_TRUE(absl::StartsWith(found->report.algorithm(), "krylov-svd"));
    ExpectTriplets(*found, shape, 2, test.type);
    EXPECT_LT((found->s - Dense{{1}, {68.0 / 69}}).Norm(), 1e-5);
    const Dense v = found->vh.After(Op::kAdjoint);
    EXPECT_LT((Product(a, v) - Product(found->Rebuilt(), v)).Norm(), 2e-4);
  }
}

// The blocks of the bases then depend on one another exactly.
TEST_P(SvdTest, TruncatedTakesARankAboveThatOfTheMatrix) {
  Case test{.truncated = Leading(3), .block = 16};
  test.truncated->set_oversampling(0);
  Dense corner({50, 50});
  corner(0, 0) = corner(1, 1) = 1;
  for (const Dense& a : {corner, Dense({50, 50}, 0), Dense({50, 50}, 1)})
    Check(GetParam(), test, a);
}

// Without a new orthonormal basis at each pass, the values below ε^(1/9) would be lost.
TEST_P(SvdTest, PowerIterationsConvergeOnSmallValuesToo) {
  const Dense a = oracle::WithCondition({40, 25}, kDouble, 1e12, 1);
  const auto error = [&](int iterations) {
    Case test{.truncated = Leading(14), .block = 8};
    test.truncated->set_oversampling(2);
    test.truncated->set_power_iterations(iterations);
    return std::abs(Compute(GetParam(), test, a)->s(13, 0) / std::pow(1e-12, 13.0 / 24) - 1.0);
  };
  EXPECT_GT(error(0), 1e-6);
  EXPECT_LT(error(4), 1e-8);
}

TEST_P(SvdTest, TheSeedDecidesTheSketch) {
  const Dense a = Dense::Random({20, 18}, kDouble, 1);
  const auto values = [&](uint64_t seed, Layout layout) {
    Case test{.layout = layout, .truncated = Leading(2)};
    test.truncated->set_seed(seed);
    test.truncated->set_power_iterations(0);
    return Compute(GetParam(), test, a)->s;
  };
  const Dense first = values(1, Layout::kGrid);
  EXPECT_LT(Residual(values(1, Layout::kWide), first, kDouble, first.Norm()), kLimit);
  EXPECT_GT((values(2, Layout::kGrid) - first).Norm(), 1e-6);
}

TEST_P(SvdTest, VerificationFindsEachKindOfError) {
  TestPool pool(GetParam());
  Context ctx(pool.rank().device, pool.rank().communicator, pool.shape(), pool.signals());
  const auto put = [&](const Dense& a) {
    const uint64_t id = pool.Put(a, kDouble, Layout::kGrid).id();
    return Operand{(*pool.rank().shards.Find(id))->view(pool.shape(), ctx.rank())};
  };
  const auto test = [&](const Dense& a, const Decomposition& found) {
    return verify::SingularTriplets(ctx, Epsilon(kDouble), put(a), put(found.s), put(found.u),
                                    put(found.vh))
        .status();
  };
  const Dense a = Dense::Random({7, 10}, kDouble, 1);
  const Decomposition right = *Compute(GetParam(), {}, a);
  EXPECT_TRUE(test(a, right).ok());
  const auto spoilt = [&](Dense Decomposition::* part, double change) {
    Decomposition wrong = right;
    (wrong.*part)(5, 0) += change;
    return wrong;
  };
  constexpr auto kFailed = absl::StatusCode::kInternal;
  ExpectError(test(a, spoilt(&Decomposition::s, 1e-10)), kFailed, "in A − U");
  ExpectError(test(a, spoilt(&Decomposition::s, 1e-10 - right.s(5, 0).real())), kFailed, "order");
  ExpectError(test(a, {spoilt(&Decomposition::s, 1e-10).s}), kFailed, "the norm of s");
  ExpectError(test(a, spoilt(&Decomposition::u, NAN)), kFailed, "NaN");
  ExpectError(test(a, {0.5 * right.s, 2 * right.u, right.vh}), kFailed, "Uᴴ·U − I");
  ExpectError(test(a, {0.5 * right.s, right.u, 2 * right.vh}), kFailed, "Vᴴ·V − I");
}

TEST_P(SvdTest, CanBeCancelled) {
  for (const Case& test :
       {Case(), Case{.truncated = Leading(2)}, Case{.method = v1::SVD_METHOD_POLAR}}) {
    TestPool pool(GetParam());
    const v1::Operand a = pool.Put(Dense::Random({60, 50}, kDouble, 1), kDouble, Layout::kGrid);
    pool.signals().cancel = true;
    EXPECT_TRUE(absl::IsCancelled(pool.Run(StepFor(test, a)).status()));
  }
}

INSTANTIATE_ON_ALL_GRIDS(SvdTest);

TEST(SvdPlanTest, StatesItsLimits) {
  const auto plan = [](Shape shape, const Case& test) {
    v1::Operand a;
    a.set_id(1);
    const auto lookup = [&](const v1::Operand&) { return MatrixSpec{kDouble, shape}; };
    return PlanStep(StepFor(test, a), {{2, 2}}, lookup).status();
  };
  const auto refused = [&](Shape shape, const Case& test, std::string_view words) {
    ExpectError(plan(shape, test), absl::StatusCode::kInvalidArgument, words);
  };
  EXPECT_TRUE(plan({100'000, 1'000'000}, {}).ok());
  refused({9000, 8193}, {.method = v1::SVD_METHOD_DIRECT}, "an order of at most 8192, not 8193");
  Case test{.truncated = Leading(8190)};
  EXPECT_TRUE(plan({1'000'000, 1'000'000}, test).ok());
  refused({5, 4}, {.truncated = Leading(5)}, "rank is 5 but A is 5×4");
  refused({5, 4}, {.truncated = Leading(0)}, "rank is 0");
  test.truncated->set_oversampling(std::numeric_limits<Index>::max());
  EXPECT_TRUE(plan({9000, 8190}, test).ok());
  test.truncated->set_tolerance(NAN);
  refused({9000, 8190}, test, "tolerance is nan");
  test.truncated->set_power_iterations(1);
  refused({9000, 8190}, test, "give one of them");
  test.truncated->set_power_iterations(-1);
  refused({9000, 8190}, test, "power_iterations is -1");
  test.truncated->set_oversampling(-1);
  refused({9000, 8190}, test, "oversampling is -1");
}

TEST(SvdPlanTest, AStoredSketchReplaysAsItRan) {
  const v1::Step step = StepFor({.truncated = Leading(1)}, {});
  EXPECT_EQ(StepToReplay(step).truncated_svd().power_iterations(), 2);
  EXPECT_FALSE(StepToReplay(StepToStore(step, {})).truncated_svd().has_power_iterations());
}

TEST(PolarScheduleTest, TakesEveryValueToOne) {
  for (const bool cholesky_only : {false, true}) {
    for (const double least : {1e-20, 1e-9, 0.003, 0.5, 1 - 1e-9}) {
      const std::vector<PolarStep> steps = PolarSchedule(kDouble, least, cholesky_only);
      EXPECT_LE(steps.size(), cholesky_only ? 19 : 7);
      for (int i = 0; i <= 100; ++i) {
        double x = std::pow(least, i / 100.0);
        for (const auto& [kind, a, b, c] : steps) {
          EXPECT_TRUE(kind == PolarStep::Kind::kQr || c < 102) << c;
          x *= (a + b * x * x) / (1 + c * x * x);
        }
        EXPECT_NEAR(x, 1, 8 * Epsilon(kDouble)) << least;
      }
    }
  }
}

TEST(SvdChoiceTest, AReplayTakesTheSameEigensolverAtAnyRates) {
  for (const auto& [order, expected] :
       {std::pair(1500, EighMethod::kDirect), {6000, EighMethod::kTwoStage}}) {
    for (const double memory_rate : {1e8, 1e13}) {
      const PoolShape pool{.rates = {.memory_bytes_per_second = memory_rate}};
      EXPECT_EQ(ChooseSvdStrategy(pool, {kDouble, order}, SvdMethod::kPolar).eigh, expected);
    }
  }
}

TEST(HostSvdTest, BothDriversDecompose) {
  constexpr ScalarType kType = ScalarType::kComplex128;
  const Dense a = Dense::Random({30, 30}, kType, 1);
  for (const HostSvd host_svd : {LapackSvd, LapackSvdByIteration}) {
    std::vector<double> values(30);
    Decomposition found{Dense(Shape{30, 1}), Dense(a.shape()), Dense(a.shape())};
    const View s = View::Packed(values.data(), kDouble, found.s.shape());
    ASSERT_TRUE(host_svd({a.view(), s, found.u.view(), found.vh.view()}).ok());
    for (Index i = 0; i < s.rows; ++i) found.s(i, 0) = values[i];
    ExpectTriplets(found, a.shape(), s.rows, kType);
    EXPECT_LT(Residual(found.Rebuilt(), a, kType, a.Norm()), kLimit);
  }
}

}  // namespace
}  // namespace tilewise
