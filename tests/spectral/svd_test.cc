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
#include "core/wire.h"
#include "tests/householder/oracle.h"
#include "tests/support/test_pool.h"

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
};

struct Decomposition {
  Dense s, u, vh;

  Dense Rebuilt() const {
    Dense scaled = u;
    for (Index j = 0; j < u.shape().cols; ++j) {
      for (Index i = 0; i < u.shape().rows; ++i) scaled(i, j) *= s(j, 0);
    }
    return Product(scaled, vh);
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
  } else {
    *step.mutable_svd()->mutable_a() = a;
    step.mutable_svd()->set_values_only(test.values_only);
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
  return Decomposition{pool.Get(outputs->at(0)), pool.Get(outputs->at(1)),
                       pool.Get(outputs->at(2))};
}

void ExpectTriplets(const Decomposition& found, Shape shape, Index k, ScalarType type) {
  ASSERT_EQ(found.s.shape(), (Shape{k, 1}));
  ASSERT_EQ(found.u.shape(), (Shape{shape.rows, k}));
  ASSERT_EQ(found.vh.shape(), (Shape{k, shape.cols}));
  for (Index i = 0; i < k; ++i) {
    EXPECT_GE(found.s(i, 0).real(), i + 1 < k ? found.s(i + 1, 0).real() : 0);
  }
  const Dense identity = oracle::Identity({k, k});
  for (const Dense& basis : {found.u, found.vh.After(Op::kAdjoint)}) {
    EXPECT_LT(Residual(Product(basis.After(Op::kAdjoint), basis), identity, type, k), kLimit);
  }
}

// For triplets that make up all of A.
void Check(Grid grid, const Case& test, const Dense& a) {
  SCOPED_TRACE(absl::StrCat(ToString(a.shape()), " ", Name(test.type), " layout ", test.layout,
                            " op ", test.op, test.truncated ? " truncated" : ""));
  const absl::StatusOr<Decomposition> found = Compute(grid, test, a);
  ASSERT_TRUE(found.ok()) << found.status();
  const Index k = std::min(a.shape().rows, a.shape().cols);
  ExpectTriplets(*found, a.shape(), test.truncated ? test.truncated->rank() : k, test.type);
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
      const Case test = RandomCase(engine);
      Check(GetParam(), test, Dense::Random(shape, test.type, engine()));
    }
  }
}

TEST_P(SvdTest, ConjugatesTheTransposeOfAComplexMatrix) {
  Case test{.type = ScalarType::kComplex128, .op = Op::kTranspose};
  Check(GetParam(), test, Dense::Random({5, 11}, test.type, 1));
  test.truncated = Leading(2);
  Check(GetParam(), test, OfRank({15, 18}, 2, test.type, 2));
}

// Above 65,536 elements, the copy that is factored is no longer replicated.
TEST_P(SvdTest, FactorsLargeMatricesWhereTheyAreSpread) {
  Check(GetParam(), {.layout = Layout::kTall, .block = 64}, Dense::Random({6000, 12}, kDouble, 1));
  Check(GetParam(), {.layout = Layout::kWide, .block = 64}, Dense::Random({12, 6000}, kDouble, 2));
  Check(GetParam(), {.block = 16}, Dense::Random({480, 140}, kDouble, 3));
  Check(GetParam(), {.layout = Layout::kTall, .truncated = Leading(2), .block = 64},
        OfRank({6000, 14}, 2, kDouble, 4));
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

TEST_P(SvdTest, GivesTheValuesAlone) {
  const Dense a = {{3, 2, 2}, {2, 3, -2}};
  for (const Dense& each : {a, a.After(Op::kTranspose)}) {
    const auto found = Compute(GetParam(), {.outputs = {Layout::kTall}, .values_only = true}, each);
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
    Check(GetParam(), {.type = type, .truncated = Leading(5)}, a);
  }
}

TEST_P(SvdTest, RefusesWhatIsNotFinite) {
  for (const auto& truncated : {std::optional<v1::TruncatedSvd>(), std::optional(Leading(1))}) {
    const Case test{.op = Op::kTranspose, .truncated = truncated};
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

TEST_P(SvdTest, CanBeCancelled) {
  for (const Case& test : {Case(), Case{.truncated = Leading(2)}}) {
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
  EXPECT_TRUE(plan({8192, 1'000'000}, {}).ok());
  refused({9000, 8193}, {}, "a shorter side of at most 8192");
  Case test{.truncated = Leading(8182)};
  EXPECT_TRUE(plan({1'000'000, 1'000'000}, test).ok());
  refused({9000, 9000}, {.truncated = Leading(8183)}, "a sketch of 8193 columns");
  refused({5, 4}, {.truncated = Leading(5)}, "rank is 5 but A is 5×4");
  refused({5, 4}, {.truncated = Leading(0)}, "rank is 0");
  test.truncated->set_oversampling(std::numeric_limits<Index>::max());
  EXPECT_TRUE(plan({9000, 8190}, test).ok());
  test.truncated->set_power_iterations(-1);
  refused({9000, 8190}, test, "power_iterations is -1");
  test.truncated->set_oversampling(-1);
  refused({9000, 8190}, test, "oversampling is -1");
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
