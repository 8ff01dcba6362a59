#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/spectral/eigh_choice.h"
#include "core/wire.h"
#include "gmock/gmock.h"
#include "tests/householder/oracle.h"
#include "tests/support/test_pool.h"

namespace tilewise {
namespace {

using oracle::Product;
using testing::HasSubstr;

constexpr ScalarType kDouble = ScalarType::kFloat64;
constexpr double kLimit = 30;  // LAPACK's

// The solver has a layout of its own, so one grid serves for most tests.
Grid AnyGrid() { return TestGrids().back(); }

struct Case {
  ScalarType type = kDouble;
  v1::EighMethod method = v1::EIGH_METHOD_TWO_STAGE;
  Index block = 3;  // from 32 on, the solver has its full widths
  Grid grid = AnyGrid();
  Storage storage;
  Layout output = Layout::kGrid;
  std::optional<std::pair<Index, Index>> subset;
  bool values_only = false;
  v1::HermitianPart triangle = v1::HERMITIAN_PART_UNSPECIFIED;
  std::optional<Dense> b;
  bool b_is_factor = false;
  double latency = 1;  // so long that no pool chases in a ring
};

struct Pairs {
  Dense w, v;
};

absl::StatusOr<Pairs> Compute(const Case& test, const Dense& a) {
  TestPool pool(test.grid, test.block);
  pool.rank().pool.rates.latency_seconds = test.latency;
  const auto put = [&](const Dense& matrix) {
    return pool.PutAs(matrix, test.type, test.storage.layout, test.storage.op, test.storage.margin);
  };
  v1::Step step;
  v1::Eigh& eigh = *step.mutable_eigh();
  *eigh.mutable_a() = put(a);
  if (test.b) *(test.b_is_factor ? eigh.mutable_b_factor() : eigh.mutable_b()) = put(*test.b);
  if (test.subset) {
    eigh.mutable_subset()->set_first(test.subset->first);
    eigh.mutable_subset()->set_stop(test.subset->second);
  }
  eigh.set_values_only(test.values_only);
  eigh.set_method(test.method);
  eigh.set_triangle(test.triangle);
  for (int i = test.values_only ? 1 : 0; i < 2; ++i) {
    step.add_outputs()->set_layout(ToProto(test.output));
  }
  // A device's own routine may take none of the workspace that cuSOLVER does.
  const bool direct = test.method == v1::EIGH_METHOD_DIRECT || a.shape().rows == 1;
  const auto outputs = direct ? pool.Run(step, [](v1::StepPlan&) {}) : pool.Run(step);
  if (!outputs.ok()) return outputs.status();
  return Pairs{pool.Get(outputs->front()), test.values_only ? Dense() : pool.Get(outputs->back())};
}

Dense Hermitian(const Dense& a) { return 0.5 * (a + a.After(Op::kAdjoint)); }

Dense RandomHermitian(Index n, ScalarType type, uint64_t seed) {
  return Hermitian(Dense::Random({n, n}, type, seed));
}

Dense ScaleColumns(Dense v, const Dense& w) {
  for (Index j = 0; j < v.shape().cols; ++j) {
    for (Index i = 0; i < v.shape().rows; ++i) v(i, j) *= w(j, 0);
  }
  return v;
}

Dense Tridiagonal(Index n, const std::function<double(Index)>& diagonal,
                  const std::function<double(Index)>& beside) {
  Dense a({n, n});
  for (Index i = 0; i < n; ++i) {
    a(i, i) = diagonal(i);
    if (i + 1 < n) a(i + 1, i) = a(i, i + 1) = beside(i);
  }
  return a;
}

Dense Rotated(const Dense& a, ScalarType type) {
  const Dense q = oracle::WithCondition(a.shape(), type, 1, 5);
  return Hermitian(Product(q, Product(a, q.After(Op::kAdjoint))));
}

// `a` is the whole matrix that the solver was to see.
void ExpectPairs(const Pairs& found, const Dense& a, ScalarType type,
                 const std::optional<Dense>& b = std::nullopt) {
  const auto [n, k] = found.v.shape();
  ASSERT_EQ(n, a.shape().rows);
  ASSERT_EQ(found.w.shape(), (Shape{k, 1}));
  if (k == 0) return;
  for (Index i = 1; i < k; ++i) EXPECT_LE(found.w(i - 1, 0).real(), found.w(i, 0).real());
  // The Frobenius norm over √n is at most the 2-norm.
  const double scale = std::max(a.Norm() * std::sqrt(n), std::numeric_limits<double>::min());
  const Dense weighed = b ? Product(*b, found.v) : found.v;
  EXPECT_LT(Residual(Product(a, found.v), ScaleColumns(weighed, found.w), type, scale), kLimit);
  EXPECT_LT(
      Residual(Product(found.v.After(Op::kAdjoint), weighed), oracle::Identity({k, k}), type, n),
      kLimit);
}

void Check(const Case& test, const Dense& a) {
  SCOPED_TRACE(absl::StrCat(ToString(a.shape()), " ", Name(test.type), " method ", test.method,
                            " block ", test.block));
  const absl::StatusOr<Pairs> found = Compute(test, a);
  ASSERT_TRUE(found.ok()) << found.status();
  ASSERT_EQ(found->w.shape().rows, a.shape().rows);
  ExpectPairs(*found, a, test.type, test.b);
}

std::string Refusal(const Case& test, const Dense& a) {
  const absl::Status status = Compute(test, a).status();
  EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
  return std::string(status.message());
}

Dense PositiveDefinite(Index n, ScalarType type) {
  return (1 / std::sqrt(8.0 * n)) * RandomHermitian(n, type, 9) + oracle::Identity({n, n});
}

Dense Triangle(Dense a, Uplo kept, Coefficient other) {
  for (Index j = 0; j < a.shape().cols; ++j) {
    for (Index i = 0; i < j; ++i) (kept == Uplo::kLower ? a(i, j) : a(j, i)) = other;
  }
  return a;
}

TEST(Eigh, OrdersAroundTheBandsWidth) {
  for (const Index n : {0, 1, 2, 3, 5, 8, 9, 10, 15, 16, 17, 18, 24, 25, 33, 47}) {
    for (const ScalarType type : {kDouble, ScalarType::kComplex64}) {
      Check({.type = type}, RandomHermitian(n, type, n));
    }
  }
}

TEST(Eigh, FullWidths) {
  for (const ScalarType type : kScalarTypes) {
    for (const Index n : {66, 203}) Check({.type = type, .block = 32}, RandomHermitian(n, type, n));
  }
}

// LAPACK's types of test matrix, and spectra that are hard for divide and conquer.
TEST(Eigh, HardSpectra) {
  constexpr Index kN = 63;
  const auto constant = [](double value) { return [value](Index) { return value; }; };
  for (const ScalarType type : kScalarTypes) {
    const double eps = Epsilon(type);
    const auto sign = [](Index i) { return i % 3 == 0 ? -1.0 : 1.0; };
    const auto graded = [&](Index i) { return std::pow(eps, static_cast<double>(i) / (kN - 1)); };
    const auto diagonal = [&](const std::function<double(Index)>& value) {
      return Tridiagonal(kN, value, constant(0));
    };
    const auto wilkinson = [](Index i) { return std::abs(static_cast<double>(i % 21 - 10)); };
    const std::pair<const char*, Dense> matrices[] = {
        {"zero", diagonal(constant(0))},
        {"identity", diagonal(constant(1))},
        {"even", diagonal([&](Index i) { return sign(i) * static_cast<double>(i) / kN; })},
        {"geometric", diagonal([&](Index i) { return sign(i) * graded(i); })},
        {"one large", diagonal([&](Index i) { return i == 0 ? 1 : sign(i) * eps; })},
        {"clustered",
         diagonal([&](Index i) { return sign(i) + 3 * eps * static_cast<double>(i); })},
        {"rank 3", diagonal([](Index i) { return i < 3 ? 1.0 : 0.0; })},
        {"second difference", Tridiagonal(kN, constant(2), constant(-1))},
        {"graded", Tridiagonal(kN, graded, graded)},
        {"glued", Tridiagonal(kN, wilkinson, [&](Index i) { return i % 21 == 20 ? 64 * eps : 1; })},
    };
    for (const auto& [name, a] : matrices) {
      SCOPED_TRACE(name);
      if (!IsComplex(type)) Check({.type = type}, a);
      if (type != ScalarType::kComplex64) Check({.type = type}, Rotated(a, type));
    }
  }
}

TEST(Eigh, LowRankAtFullWidth) {
  const Dense x = Dense::Random({170, 5}, kDouble, 1);
  Check({.block = 32}, Product(x, x.After(Op::kAdjoint)));
  Check({.block = 32}, Dense({170, 170}, 1));
}

TEST(Eigh, EntriesNearOverflowAndUnderflow) {
  for (const auto method : {v1::EIGH_METHOD_TWO_STAGE, v1::EIGH_METHOD_DIRECT}) {
    for (const auto& [type, exponent] : {std::pair(kDouble, 1019),
                                         {ScalarType::kComplex128, -1000},
                                         {ScalarType::kComplex64, 123},
                                         {ScalarType::kFloat32, -110}}) {
      const Dense a = RandomHermitian(20, type, 3);
      absl::StatusOr<Pairs> found =
          Compute({.type = type, .method = method}, std::ldexp(1.0, exponent) * a);
      ASSERT_TRUE(found.ok()) << found.status();
      ExpectPairs({std::ldexp(1.0, -exponent) * found->w, found->v}, a, type);
    }
    EXPECT_TRUE(absl::IsOutOfRange(Compute({.method = method}, Dense({9, 9}, 1e308)).status()));
  }
}

TEST(Eigh, SubsetsAndValuesAlone) {
  // The subsets cut the two clusters.
  const Dense a =
      Rotated(Tridiagonal(
                  40, [](Index i) { return i < 25 ? 1.0 : 2.0; }, [](Index) { return 1e-13; }),
              kDouble);
  for (const auto method : {v1::EIGH_METHOD_TWO_STAGE, v1::EIGH_METHOD_DIRECT}) {
    const absl::StatusOr<Pairs> all = Compute({.method = method}, a);
    ASSERT_TRUE(all.ok()) << all.status();
    for (const auto& [first, stop] : {std::pair<Index, Index>(7, 7), {0, 1}, {10, 30}, {37, 40}}) {
      for (const bool values_only : {false, true}) {
        const absl::StatusOr<Pairs> some = Compute(
            {.method = method, .subset = std::pair(first, stop), .values_only = values_only}, a);
        ASSERT_TRUE(some.ok()) << some.status();
        EXPECT_LT(Residual(some->w, all->w.Sub({first, 0, stop - first, 1}), kDouble, 80), kLimit);
        if (!values_only) ExpectPairs(*some, a, kDouble);
      }
    }
  }
}

TEST(Eigh, ReadsOneTriangle) {
  const ScalarType type = ScalarType::kComplex128;
  const Dense a = RandomHermitian(19, type, 2);
  for (const Uplo kept : {Uplo::kLower, Uplo::kUpper}) {
    const auto part = kept == Uplo::kLower ? v1::HERMITIAN_PART_LOWER : v1::HERMITIAN_PART_UPPER;
    for (const Op op : kOps) {
      for (const auto& found :
           {Compute({.type = type, .storage = {.op = op}}, Triangle(a, kept, 0)),
            Compute({.type = type, .storage = {.op = op}, .triangle = part},
                    Triangle(a, kept, NAN))}) {
        ASSERT_TRUE(found.ok()) << found.status();
        ExpectPairs(*found, a, type);
      }
    }
  }
}

TEST(Eigh, SymmetryIsJudgedBesideTheLargestEntry) {
  for (const double scale : {1e-30, 1.0, 1e30}) {
    Dense a = scale * RandomHermitian(12, kDouble, 4);
    for (Index i = 0; i < 12; ++i) a(i, i) = i % 2 == 0 ? 0 : 1e-20 * scale;
    a(7, 3) += 1e-15 * scale;
    Check({}, a);
    a(7, 3) += 1e-3 * scale;
    EXPECT_THAT(Refusal({}, a), HasSubstr("A is not symmetric"));
  }
}

TEST(Eigh, GeneralizedFromAFactor) {
  const ScalarType type = ScalarType::kComplex128;
  const Dense a = RandomHermitian(21, type, 1);
  const Dense l = Triangle(PositiveDefinite(21, type), Uplo::kLower, 0);
  for (const Op op : kOps) {
    const absl::StatusOr<Pairs> found = Compute({.type = type,
                                                 .storage = {.op = op},
                                                 .b = Triangle(l, Uplo::kLower, NAN),
                                                 .b_is_factor = true},
                                                a);
    ASSERT_TRUE(found.ok()) << found.status();
    ExpectPairs(*found, a, type, Product(l, l.After(Op::kAdjoint)));
  }
}

TEST(Eigh, GeneralizedAtTheEdgesOfTheRange) {
  const Dense a = RandomHermitian(14, kDouble, 1);
  const Dense b = PositiveDefinite(14, kDouble);
  for (const int exponent : {-1000, 1000}) {
    const double scale = std::ldexp(1.0, exponent);
    const absl::StatusOr<Pairs> found = Compute({.b = scale * b}, scale * a);
    ASSERT_TRUE(found.ok()) << found.status();
    ExpectPairs({found->w, std::sqrt(scale) * found->v}, a, kDouble, b);
  }
}

TEST(Eigh, NamesBadInput) {
  const Dense a = RandomHermitian(12, kDouble, 1);
  Dense broken = a;
  broken(3, 8) = INFINITY;
  for (const auto part : {v1::HERMITIAN_PART_UNSPECIFIED, v1::HERMITIAN_PART_UPPER}) {
    EXPECT_THAT(Refusal({.triangle = part}, broken),
                HasSubstr("A has NaN or infinity at row 3, column 8"));
  }
  EXPECT_THAT(Refusal({}, Dense({3, 4})), HasSubstr("must be square"));
  EXPECT_THAT(Refusal({.subset = std::pair(5, 13)}, a), HasSubstr("has 12 eigenvalues"));
  EXPECT_THAT(Refusal({.subset = std::pair(5, 4)}, a), HasSubstr("the subset is (5, 4)"));
  EXPECT_THAT(Refusal({.b = Dense({5, 5})}, a), HasSubstr("B is 5×5"));
  EXPECT_THAT(Refusal({.b = a}, a), HasSubstr("B is not positive definite"));
  EXPECT_THAT(Refusal({.b = Dense::Random({12, 12}, kDouble, 2)}, a),
              HasSubstr("B is not symmetric"));
  const Dense x = Dense::Random({12, 11}, kDouble, 3);
  const Dense nearly_singular =
      Product(x, x.After(Op::kAdjoint)) + 2e-15 * oracle::Identity({12, 12});
  EXPECT_THAT(Refusal({.b = nearly_singular}, a), HasSubstr("B is not positive definite"));
  EXPECT_THAT(Refusal({.b = Dense({12, 12}), .b_is_factor = true}, a),
              HasSubstr("B is not positive definite"));
}

TEST(Eigh, TheRingGivesTheSameBits) {
  constexpr double kNoLatency = 1e-12;
  for (const auto& [type, n] :
       {std::pair<ScalarType, Index>(kDouble, 101), {ScalarType::kComplex64, 34}}) {
    const PoolShape pool{.grid = AnyGrid(), .block = 3, .rates = {.latency_seconds = kNoLatency}};
    ASSERT_EQ(ChasesInRing(pool, type, n), pool.grid.ranks() > 1);
    const Dense a = RandomHermitian(n, type, 6);
    const absl::StatusOr<Pairs> alone = Compute({.type = type}, a);
    const absl::StatusOr<Pairs> ring = Compute({.type = type, .latency = kNoLatency}, a);
    ASSERT_TRUE(alone.ok() && ring.ok()) << ring.status();
    ExpectPairs(*ring, a, type);
    EXPECT_TRUE(ring->w == alone->w && ring->v == alone->v);
  }
}

TEST(Eigh, NoRankOfALargerPoolGetsALargeMatrix) {
  const PoolShape pool{.grid = {2, 2}, .rates = {.latency_seconds = 1}};
  EXPECT_EQ(ChooseEighMethod(pool, {kDouble, 1000, 1000}), EighMethod::kDirect);
  const Index n = 16384;
  EXPECT_EQ(ChooseEighMethod(pool, {kDouble, n, n}), EighMethod::kTwoStage);
  const Cost cost = EighCost(pool, {kDouble, n, n}, EighMethod::kTwoStage,
                             pool.Distribute({n, n}, Layout::kGrid));
  EXPECT_LT(4 * (cost.workspace + Held(EighLayout(pool, n))), 3 * n * n);
}

using EighTest = GridTest;

TEST_P(EighTest, AnyLayoutsAndWindows) {
  std::mt19937_64 engine(16);
  for (int turn = 0; turn < 8; ++turn) {
    const auto n = static_cast<Index>(1 + engine() % 45);
    Case test{.type = kScalarTypes[turn % 4],
              .method = turn % 3 == 0 ? v1::EIGH_METHOD_DIRECT : v1::EIGH_METHOD_TWO_STAGE,
              .grid = GetParam(),
              .storage = {kLayouts[engine() % 4], kOps[engine() % 3], {turn % 3, turn % 2}},
              .output = kLayouts[engine() % 4]};
    if (turn >= 4) test.b = PositiveDefinite(n, test.type);
    Check(test, RandomHermitian(n, test.type, turn));
  }
}

INSTANTIATE_ON_ALL_GRIDS(EighTest);

}  // namespace
}  // namespace tilewise
