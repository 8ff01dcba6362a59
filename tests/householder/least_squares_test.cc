#include <cmath>
#include <optional>
#include <random>
#include <string>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "tests/support/test_pool.h"

namespace tilewise {
namespace {

using namespace std::complex_literals;
using LeastSquaresTest = GridTest;

constexpr ScalarType kDouble = ScalarType::kFloat64;

struct Case {
  ScalarType type = kDouble;
  double damp = 0;
  bool refine = false;
  bool reuse = false;
  Layout a = Layout::kGrid;
  Layout b = Layout::kGrid;
  Layout outputs = Layout::kGrid;
  Op op_a = Op::kNone;
  Op op_b = Op::kNone;
  Shape margin;
  std::optional<double> rcond;
  Index block = 3;
  // What the step gets as A beside the factorization.
  std::optional<Dense> beside;
  bool minimum_norm = false;
  bool singular_values = false;
};

struct Solution {
  Dense x;
  Dense residual_norms;
  double condition;
  std::string algorithm;
  Index rank = -1;
  Dense singular_values;
};

absl::StatusOr<Solution> Solve(Grid grid, const Case& test, const Dense& a, const Dense& b) {
  TestPool pool(grid, test.block);
  v1::Step step;
  v1::LeastSquares& solve = *step.mutable_least_squares();
  const v1::Operand matrix = pool.PutAs(a, test.type, test.a, test.op_a, test.margin);
  if (test.reuse) {
    v1::Step factor;
    *factor.mutable_qr()->mutable_a() = matrix;
    ASSIGN_OR_RETURN(const std::vector<v1::Operand> parts, pool.Run(factor));
    v1::Reflectors& q = *solve.mutable_factorization();
    *q.mutable_vectors() =
        pool.PutAs(pool.Get(parts[1]), test.type, test.a, test.op_a, test.margin);
    *q.mutable_tau() = parts[2];
    if (test.op_b == Op::kNone) *q.mutable_block_factors() = parts[3];
  }
  if (!test.reuse || test.refine) *solve.mutable_a() = matrix;
  if (test.beside) {
    *solve.mutable_a() = pool.PutAs(*test.beside, test.type, test.b, test.op_b, test.margin);
  }
  *solve.mutable_b() = pool.PutAs(b, test.type, test.b, test.op_b, test.margin);
  solve.set_damp(test.damp);
  solve.set_refine(test.refine);
  if (test.rcond) solve.set_rcond(*test.rcond);
  solve.set_minimum_norm(test.minimum_norm);
  solve.set_singular_values(test.singular_values);
  solve.set_verify(test.minimum_norm);
  for (int i = 0; i < 3; ++i) step.add_outputs()->set_layout(ToProto(test.outputs));
  ASSIGN_OR_RETURN(const std::vector<v1::Operand> outputs, pool.Run(step));
  Solution found{pool.Get(outputs[0]), pool.Get(outputs[1]), pool.Get(outputs[2])(0, 0).real(),
                 pool.report().algorithm()};
  if (test.minimum_norm) found.rank = static_cast<Index>(pool.Get(outputs[3])(0, 0).real());
  if (test.singular_values) found.singular_values = pool.Get(outputs[4]);
  return found;
}

// G⁻¹·B by elimination, for a positive definite G.
Dense Divide(Dense g, Dense b) {
  const Index n = g.shape().rows;
  for (Index k = 0; k < n; ++k) {
    for (Index i = 0; i < n; ++i) {
      const Coefficient factor = i == k ? 1.0 - 1.0 / g(k, k) : g(i, k) / g(k, k);
      for (Index j = 0; j < b.shape().cols; ++j) b(i, j) -= factor * b(k, j);
      for (Index j = n - 1; j >= k; --j) g(i, j) -= factor * g(k, j);
    }
  }
  return b;
}

// By the normal equations, which suffices for a well-conditioned A.
Dense SerialSolution(const Dense& a, const Dense& b, double damp) {
  const Dense adjoint = a.After(Op::kAdjoint);
  const bool wide = a.shape().rows < a.shape().cols;
  Dense g = wide ? a * adjoint : adjoint * a;
  for (Index i = 0; i < g.shape().rows; ++i) g(i, i) += damp * damp;
  return wide ? adjoint * Divide(g, b) : Divide(g, adjoint * b);
}

void Check(Grid grid, const Case& test, Shape shape, Index count, uint64_t seed) {
  SCOPED_TRACE(testing::Message() << Name(test.type) << " " << ToString(shape) << ", seed "
                                  << seed);
  Dense a = 0.5 * Dense::Random(shape, test.type, seed);
  for (Index i = 0; i < std::min(shape.rows, shape.cols); ++i) a(i, i) = 4;
  const Dense b = Dense::Random({shape.rows, count}, test.type, seed + 1);
  const absl::StatusOr<Solution> solution = Solve(grid, test, a, b);
  ASSERT_TRUE(solution.ok()) << solution.status();
  const Dense x = SerialSolution(a, b, test.damp);
  EXPECT_LT(Residual(solution->x, x, test.type, b.Norm()), 30);
  const Dense residual = b - a * x;
  Dense norms({count, 1});
  for (Index j = 0; j < count; ++j) norms(j, 0) = residual.Sub({0, j, shape.rows, 1}).Norm();
  EXPECT_LT(Residual(solution->residual_norms, norms, test.type, b.Norm()), 30);
  EXPECT_TRUE(solution->condition >= 1 && solution->condition < 10) << solution->condition;
}

TEST_P(LeastSquaresTest, EmptyAndTinyShapes) {
  constexpr Shape kShapes[] = {{0, 0}, {0, 3}, {3, 0}, {1, 1}, {2, 1}, {1, 2}, {3, 3}};
  int round = 0;
  for (const Shape shape : kShapes) {
    for (const Index count : {0, 2}) {
      for (const double damp : {0.0, 0.5}) {
        ++round;
        Check(GetParam(),
              {kScalarTypes[round / 3 % 4], damp, round % 3 == 0,
               round % 5 == 0 && shape.rows >= shape.cols},
              shape, count, round);
      }
    }
  }
}

TEST_P(LeastSquaresTest, MixedOptionsLayoutsAndWindows) {
  std::mt19937 engine(GetParam().rows * 100 + GetParam().cols);
  const auto below = [&](int end) { return static_cast<Index>(engine() % end); };
  for (int round = 0; round < 60; ++round) {
    const Shape shape{1 + below(26), 1 + below(18)};
    const Case test{kScalarTypes[below(4)], below(2) ? 0 : 1.5,
                    below(3) == 0,          below(2) == 0 && shape.rows >= shape.cols,
                    kLayouts[below(4)],     kLayouts[below(4)],
                    kLayouts[below(4)],     kOps[below(3)],
                    kOps[below(3)],         below(2) ? Shape{} : Shape{below(8), below(8)}};
    const Index count = 1 + below(11);
    Check(GetParam(), test, shape, count, engine());
  }
}

TEST_P(LeastSquaresTest, ATallMatrixTakesTheQuickPathOnlyWhereThatIsAccurate) {
  for (const ScalarType type : kScalarTypes) {
    Check(GetParam(), {.type = type, .damp = 1.5, .a = Layout::kTall}, {401, 15}, 3, 5);
    const Case test{.type = type, .a = Layout::kTall, .margin = {2, 1}};
    Check(GetParam(), test, {401, 15}, 3, 5);
    // The last column is the first but for `gap` times itself. The small scale underflows in Aᴴ·A.
    const bool single = RealType(type) == ScalarType::kFloat32;
    for (const auto& [gap, scale] : {std::pair{0.125, 1.0},
                                     {1.0 / 4096 / (single ? 1 : 16), 1.0},
                                     {0.125, single ? 0x1p-80 : 0x1p-600}}) {
      Dense a = Dense::Random({401, 15}, type, 6);
      for (Index i = 0; i < 401; ++i) a(i, 14) = a(i, 0) + gap * a(i, 14);
      const Dense x = Dense::Random({15, 2}, type, 7);
      const auto found = Solve(GetParam(), test, scale * a, scale * (a * x));
      ASSERT_TRUE(found.ok()) << found.status();
      EXPECT_EQ(found->algorithm == "seminormal", gap == 0.125 && scale == 1) << Name(type);
      EXPECT_LT(Residual(found->x, x, type, x.Norm() / gap), 8) << Name(type) << " " << gap;
    }
  }
}

// A = F·G with factors of full rank has A⁺ = G⁺·F⁺.
TEST_P(LeastSquaresTest, TheMinimumNormSolutionOfAnyRank) {
  std::mt19937 engine(GetParam().rows * 100 + GetParam().cols);
  const auto below = [&](Index end) { return static_cast<Index>(engine() % end); };
  for (int round = 0; round < 24; ++round) {
    const Shape shape{below(22), below(16)};
    const Index k = std::min(shape.rows, shape.cols);
    const Index rank = round % 4 == 0 ? k : below(k + 1);
    const Case test{.type = kScalarTypes[below(4)],
                    .reuse = below(3) == 0 && shape.rows >= shape.cols,
                    .a = kLayouts[below(4)],
                    .b = kLayouts[below(4)],
                    .outputs = kLayouts[below(4)],
                    .op_a = kOps[below(3)],
                    .op_b = kOps[below(3)],
                    .margin = {below(3), below(3)},
                    .minimum_norm = true,
                    .singular_values = below(2) == 0};
    SCOPED_TRACE(testing::Message() << Name(test.type) << " " << ToString(shape) << " " << rank);
    Dense f = 0.5 * Dense::Random({shape.rows, rank}, test.type, round);
    Dense g = 0.5 * Dense::Random({rank, shape.cols}, test.type, round + 1);
    for (Index i = 0; i < rank; ++i) f(i, i) = g(i, shape.cols - 1 - i) = 4;
    const Dense a = f * g;
    const Dense b = Dense::Random({shape.rows, below(4)}, test.type, round + 2);
    const auto found = Solve(GetParam(), test, a, b);
    ASSERT_TRUE(found.ok()) << found.status();
    EXPECT_EQ(found->rank, rank);
    const Dense x = SerialSolution(g, SerialSolution(f, b, 0), 0);
    EXPECT_LT(Residual(found->x, x, test.type, b.Norm()), 30);
    EXPECT_NEAR(found->residual_norms.Norm(), (b - a * x).Norm(),
                30 * Epsilon(test.type) * b.Norm());
    if (!test.singular_values) continue;
    ASSERT_EQ(found->singular_values.shape(), (Shape{k, 1}));
    EXPECT_NEAR(found->singular_values.Norm(), a.Norm(), 30 * Epsilon(test.type) * a.Norm());
  }
}

// Scaled to length 1, its columns are orthogonal. That must not count as full rank.
TEST_P(LeastSquaresTest, TheCutOffIsOnTheSingularValuesAsTheyAre) {
  Dense a({40, 2});
  a(0, 0) = 1;
  a(1, 1) = 1e-6;
  const auto solve = [&](double rcond) {
    return *Solve(GetParam(), {.a = Layout::kTall, .rcond = rcond, .minimum_norm = true}, a,
                  Dense({40, 1}, 1));
  };
  for (const auto& [rcond, algorithm, rank] :
       {std::tuple(1e-9, "seminormal", 2), {0.9e-6, "cholesky-qr", 2}, {1.1e-6, "qr-svd", 1}}) {
    const Solution found = solve(rcond);
    EXPECT_EQ(found.algorithm, algorithm);
    EXPECT_EQ(found.rank, rank);
    EXPECT_NEAR(found.x(1, 0).real(), rank == 2 ? 1e6 : 0, 1e-8);
  }
}

// Columns are powers of 0, 1, 2, …, which every type holds exactly here.
Dense Powers(Shape shape) {
  Dense a(shape, 1);
  for (Index j = 1; j < shape.cols; ++j) {
    for (Index i = 0; i < shape.rows; ++i) a(i, j) = a(i, j - 1) * static_cast<double>(i);
  }
  return a;
}

// The n-th differences of a polynomial of lower degree vanish, so this residual is orthogonal to
// A's columns and the solution is exact. Its size squares the condition number in QR's error.
TEST_P(LeastSquaresTest, RefinementReachesTheExactSolution) {
  for (const ScalarType type : kScalarTypes) {
    const bool single = RealType(type) == ScalarType::kFloat32;
    const Index n = single ? 5 : 9;
    const Coefficient phase = IsComplex(type) ? 1.0 + 2i : 1.0;
    const Dense a = phase * Powers({20, n});
    const Dense x({n, 1}, std::conj(phase));
    Dense residual({20, 1});
    residual(3, 0) = single ? 1e3 : 1e8;
    for (Index k = 0; k < n; ++k) {
      residual(4 + k, 0) = -residual(3 + k, 0) * static_cast<double>(n - k) / (k + 1.0);
    }
    for (const Layout layout : {Layout::kGrid, Layout::kTall}) {
      const auto error = [&](bool refine) {
        // Only a reused factorization is never refined unasked.
        const auto found =
            Solve(GetParam(), {type, 0, refine, !refine, layout}, a, a * x + residual);
        return found.ok() ? Residual(found->x, x, type, x.Norm()) : NAN;
      };
      EXPECT_GT(error(false), 100) << Name(type);
      EXPECT_LT(error(true), 1) << Name(type);
    }
  }
}

// Long enough for the kernels to cut their sums into slices.
TEST_P(LeastSquaresTest, LongColumnsAndRows) {
  for (const ScalarType type : {ScalarType::kFloat64, ScalarType::kComplex64}) {
    for (const Shape shape : {Shape{13001, 3}, Shape{3, 13001}}) {
      const Layout layout = shape.rows > 3 ? Layout::kTall : Layout::kWide;
      const Dense a = Dense::Random(shape, type, 1);
      const Dense b = Dense::Random({shape.rows, 2}, type, 2);
      const auto found =
          Solve(GetParam(), {.type = type, .refine = true, .a = layout, .block = 500}, a, b);
      ASSERT_TRUE(found.ok()) << found.status();
      const Dense x = SerialSolution(a, b, 0);
      // The serial solution's own long sums set the tolerance.
      const double tolerance = type == kDouble ? 5000 : 4;
      EXPECT_LT(Residual(found->x, x, type, x.Norm()), tolerance);
      EXPECT_NEAR(found->residual_norms.Norm(), (b - a * x).Norm(),
                  tolerance * Epsilon(type) * b.Norm());
    }
  }
}

TEST_P(LeastSquaresTest, SolvesNearOverflowAndUnderflow) {
  const Dense a{{1, 0}, {1, 1}, {1, 2}};
  for (const double scale : {1e300, 1e-300}) {
    for (const bool refine : {false, true}) {
      const auto tall =
          Solve(GetParam(), {.refine = refine}, scale * a, scale * Dense{{1}, {2}, {4}});
      const auto wide = Solve(GetParam(), {.refine = refine}, scale * a.After(Op::kTranspose),
                              scale * Dense{{3}, {3}});
      ASSERT_TRUE(tall.ok() && wide.ok()) << tall.status() << wide.status();
      EXPECT_LT(Residual(tall->x, Dense{{5.0 / 6}, {1.5}}, kDouble, 1), 30);
      EXPECT_NEAR(tall->residual_norms(0, 0).real() / scale, std::sqrt(1.0 / 6), 1e-14);
      EXPECT_LT(Residual(wide->x, Dense({3, 1}, 1), kDouble, 1), 30);
    }
  }
}

void ExpectRefusal(const absl::StatusOr<Solution>& result, std::string_view words) {
  EXPECT_TRUE(absl::IsInvalidArgument(result.status()) &&
              absl::StrContains(result.status().message(), words))
      << result.status() << " lacks " << words;
}

TEST_P(LeastSquaresTest, TheFirstDependentColumnIsNamed) {
  for (const ScalarType type : kScalarTypes) {
    Dense a = Dense::Random({23, 11}, type, 3);
    for (Index i = 0; i < 23; ++i) {
      a(i, 6) = 1e6 * (a(i, 1) - 0.3 * a(i, 4));
      a(i, 9) = a(i, 0);
    }
    const Dense b({23, 1}, 1);
    ExpectRefusal(Solve(GetParam(), {type}, a, b), "column 6 (counting from 0) depends");
    ExpectRefusal(Solve(GetParam(), {.type = type, .reuse = true}, a, b), "column 6");
    ExpectRefusal(Solve(GetParam(), {type}, a.After(Op::kAdjoint), Dense({11, 1}, 1)), "row 6");
    EXPECT_TRUE(Solve(GetParam(), {.type = type, .damp = 1}, a, b).ok());
  }
}

TEST_P(LeastSquaresTest, TheConditionEstimateIgnoresTheColumnsScales) {
  // Two unit vectors at an angle θ have the condition number cot(θ/2).
  const Dense a{{1e100, 1e-100 * std::cos(1e-6)}, {0, 1e-100 * std::sin(1e-6)}, {0, 0}};
  const Dense b({3, 1}, 1);
  const auto found = Solve(GetParam(), {}, a, b);
  ASSERT_TRUE(found.ok()) << found.status();
  EXPECT_NEAR(found->condition, 2e6, 1e4);
  ExpectRefusal(Solve(GetParam(), {.rcond = 1e-6}, a, b), "about 2e+06");
}

// The columns differ widely in size, so a test that is relative to A's norm would miss most
// changes.
TEST_P(LeastSquaresTest, AFactorizationOfAnotherMatrixIsRefused) {
  std::mt19937 engine(GetParam().rows * 100 + GetParam().cols);
  const auto below = [&](Index end) { return static_cast<Index>(engine() % end); };
  for (int round = 0; round < 12; ++round) {
    Case test{kScalarTypes[round % 4], below(4) ? 0 : 1.5,
              below(4) == 0,           true,
              kLayouts[below(4)],      kLayouts[below(4)],
              Layout::kGrid,           kOps[below(3)],
              kOps[below(3)],          below(2) ? Shape{} : Shape{below(8), below(8)}};
    const Index n = 1 + below(28);
    const Index m = n + 1 + below(10);
    Dense a = Dense::Random({m, n}, test.type, round);
    for (Index j = 0; j < n; ++j) {
      const double unit = std::ldexp(1, static_cast<int>(below(120)) - 60);
      for (Index i = 0; i < m; ++i) a(i, j) *= unit;
    }
    const Dense b({m, 1}, 1);
    test.beside = a;
    const auto right = Solve(GetParam(), test, a, b);
    EXPECT_TRUE(right.ok()) << right.status() << ", round " << round;

    const Index col = below(n);
    if (round % 3 == 0) {
      for (Index j = 0; j < n; ++j) std::swap((*test.beside)(0, j), (*test.beside)(m - 1, j));
    } else {
      (*test.beside)(below(m), col) += 1e4 * Epsilon(test.type) * a.Sub({0, col, m, 1}).Norm();
    }
    ExpectRefusal(Solve(GetParam(), test, a, b), "the factorization is not that of A");
  }
}

TEST_P(LeastSquaresTest, AFactorizationIsCheckedAtAnyScale) {
  const Dense a{{1, 0, 0}, {1, 1, 0}, {1, 2, 0}};
  const Dense b({3, 1}, 1);
  for (const double scale : {1e300, 1e-300}) {
    const auto solve = [&](const Dense& beside) {
      return Solve(GetParam(), {.damp = scale, .reuse = true, .beside = scale * beside}, scale * a,
                   b);
    };
    EXPECT_TRUE(solve(a).ok()) << solve(a).status();
    ExpectRefusal(solve({{1, 0, 0}, {1, 1, 0}, {1, 2, 1}}), "not that of A");
    ExpectRefusal(solve({{1, 0, 0}, {1, 0, 0}, {1, 0, 0}}), "not that of A");
    ExpectRefusal(solve({{1, 0, 0}, {1, NAN, 0}, {1, 2, 0}}), "A has NaN or infinity at row 1");
  }
}

TEST_P(LeastSquaresTest, BadInputIsRefused) {
  const Dense a = Dense::Random({9, 4}, kDouble, 1);
  const Dense b({9, 2}, 1);
  const auto with = [](Dense matrix, double value) {
    matrix(7, 1) = value;
    return matrix;
  };
  for (const double value : {NAN, INFINITY}) {
    ExpectRefusal(Solve(GetParam(), {}, with(a, value), b), "NaN");
    ExpectRefusal(Solve(GetParam(), {}, a, with(b, value)),
                  "B has NaN or infinity at row 7, column 1");
  }
  ExpectRefusal(Solve(GetParam(), {}, 1e-200 * a, 1e200 * b), "overflows");
  ExpectRefusal(Solve(GetParam(), {}, a, Dense({8, 1})), "A is 9×4 but B is 8×1");
  ExpectRefusal(Solve(GetParam(), {.damp = -1}, a, b), "damp is -1");
  ExpectRefusal(Solve(GetParam(), {.damp = 1, .minimum_norm = true}, a, b), "leave minimum_norm");
  ExpectRefusal(Solve(GetParam(), {.singular_values = true}, a, b), "needs minimum_norm");
  ExpectRefusal(Solve(GetParam(), {.rcond = 1}, a, b), "rcond is 1");
  ExpectRefusal(Solve(GetParam(), {.reuse = true}, Dense({2, 3}, 1), Dense({2, 1})), "wide");
}

INSTANTIATE_ON_ALL_GRIDS(LeastSquaresTest);

}  // namespace
}  // namespace tilewise
