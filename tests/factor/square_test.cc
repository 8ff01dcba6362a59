// Cholesky, square systems and the Gram product, by LAPACK's scaled residuals.
#include <cmath>
#include <optional>

#include "absl/strings/str_cat.h"
#include "core/factor/blocking.h"
#include "core/product/gram_choice.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "tests/factor/cases.h"

namespace tilewise::factor_cases {
namespace {

using namespace std::complex_literals;
using FactorTest = GridTest;

// Beside a named triangle, what must not be read is NaN, and the diagonal gets an imaginary part.
void PutHermitian(TestPool& pool, const Case& test, Dense a, auto& message) {
  const bool named = test.given == Given::kLower || test.given == Given::kUpper;
  const bool lower = test.given == Given::kLower || test.given == Given::kBareLower;
  for (Index j = 0; j < a.shape().cols && test.given != Given::kAsItIs; ++j) {
    for (Index i = 0; i < a.shape().rows; ++i) {
      if (i == j && named) a(i, j) += 5i;
      if (i != j && (i < j) == lower) a(i, j) = named ? NAN : 0;
    }
  }
  *message.mutable_a() = Put(pool, a, test.type, test.a);
  if (named) message.set_triangle(lower ? v1::HERMITIAN_PART_LOWER : v1::HERMITIAN_PART_UPPER);
  message.set_verify(test.verify);
}

absl::StatusOr<Dense> Finish(TestPool& pool, v1::Step step, Layout output) {
  step.add_outputs()->set_layout(ToProto(output));
  ASSIGN_OR_RETURN(const auto outputs, pool.Run(step));
  return pool.Get(outputs.front());
}

absl::StatusOr<Dense> Factor(Grid grid, const Case& test, const Dense& a) {
  TestPool pool(grid, test.block);
  v1::Step step;
  PutHermitian(pool, test, a, *step.mutable_cholesky());
  return Finish(pool, step, test.output);
}

absl::StatusOr<Dense> Solve(Grid grid, const Case& test, const Dense& a, const Dense& b) {
  TestPool pool(grid, test.block);
  v1::Step step;
  v1::Solve& solve = *step.mutable_solve();
  if (test.definite) {
    PutHermitian(pool, test, a, solve);
  } else {
    *solve.mutable_a() = Put(pool, a, test.type, test.a);
  }
  *solve.mutable_b() = Put(pool, b, test.type, test.b);
  solve.set_positive_definite(test.definite);
  if (test.rcond) solve.set_rcond(*test.rcond);
  return Finish(pool, step, test.output);
}

void ExpectFactor(Grid grid, const Case& test, const Dense& a) {
  const absl::StatusOr<Dense> l = Factor(grid, test, a);
  ASSERT_TRUE(l.ok()) << l.status();
  const Index n = a.shape().rows;
  EXPECT_LT(Residual(*l * l->After(Op::kAdjoint), a, test.type, a.Norm()), 8)
      << Name(test.type) << ", order " << n;
  for (Index j = 0; j < n; ++j) {
    EXPECT_TRUE(l->Sub({0, j, j, 1}) == Dense({j, 1}) && (*l)(j, j) == std::abs((*l)(j, j))) << j;
  }
}

void ExpectSolution(Grid grid, const Case& test, const Dense& a, const Dense& b) {
  const absl::StatusOr<Dense> x = Solve(grid, test, a, b);
  ASSERT_TRUE(x.ok()) << x.status();
  EXPECT_LT(Residual(a * *x, b, test.type, a.Norm() * x->Norm()), 8)
      << Name(test.type) << ", order " << a.shape().rows << ", definite " << test.definite;
}

TEST_P(FactorTest, MixedTypesLayoutsAndWindows) {
  Draw draw(GetParam());
  for (int round = 0; round < 60; ++round) {
    Case test = draw.AnyCase();
    const Index n = round < 6 ? round / 2 : 1 + draw.Below(24);
    const Dense b = draw.Matrix({n, draw.Below(12)}, test.type);
    const Dense definite = Definite(draw, n, test.type);
    test.given = static_cast<Given>(draw.Below(5));
    test.verify = round % 4 == 0;
    ExpectFactor(GetParam(), test, definite);
    test.definite = round % 3 == 0;
    if (round % 5 == 0) test.rcond = 0;
    ExpectSolution(GetParam(), test, test.definite ? definite : draw.Matrix({n, n}, test.type), b);
  }
}

// Several leaves and tiles in a panel, and on a CPU several panels in a block.
TEST_P(FactorTest, WidePanels) {
  Draw draw(GetParam());
  const bool alone = GetParam().ranks() == 1;
  for (const ScalarType type : kScalarTypes) {
    const bool large = alone || (GetParam().ranks() == 2 && type == kDouble);
    const Index n = large ? 301 : 101;
    const Case test{.type = type, .block = large ? 280 : 70};
    const Dense a = draw.Matrix({n, n}, type);
    const Dense b = draw.Matrix({n, 2}, type);
    ExpectSolution(GetParam(), test, a, b);
    const Dense shift = Coefficient(4 * std::sqrt(n)) * Identity(n);
    ExpectSolution(GetParam(), {.type = type, .definite = true, .block = test.block},
                   a + a.After(Op::kAdjoint) + shift + shift, b);
  }
}

TEST_P(FactorTest, AMatrixThatIsNotDefiniteIsRefusedWithItsPivot) {
  for (const ScalarType type : kScalarTypes) {
    const auto factor = [&](const Dense& a) { return Factor(GetParam(), {.type = type}, a); };
    ExpectRefusal(factor({{4, 2}, {2, 1}}), "pivot 1 (counting from 0) is 0");
    Dense a = Identity(11);
    a(7, 2) = 2;
    a(9, 9) = -1;
    ExpectRefusal(factor(a), "not positive definite: pivot 7 (counting from 0) is -3");
    ExpectRefusal(Solve(GetParam(), {.type = type, .definite = true}, a, Dense({11, 1})),
                  "pivot 7");
  }
}

TEST_P(FactorTest, NaNAndInfinityAreRefusedWithTheirPlace) {
  for (const double value : {double{NAN}, double{INFINITY}}) {
    for (const Index col : {4, 10}) {
      Dense a = Identity(11);
      a(10, col) = value;
      const std::string place = "NaN or infinity at row 10, column " + std::to_string(col);
      ExpectRefusal(Factor(GetParam(), {.a = {.op = Op::kAdjoint}}, a), "A has " + place);
      for (const bool definite : {false, true}) {
        const Case test{.definite = definite, .rcond = 0};
        ExpectRefusal(Solve(GetParam(), test, a, Identity(11)), "A has " + place);
        ExpectRefusal(Solve(GetParam(), test, Identity(11), a), "B has " + place);
      }
    }
  }
}

TEST_P(FactorTest, EveryWayToGiveAHermitianMatrixWithEveryOp) {
  Draw draw(GetParam());
  const Dense a = Definite(draw, 8, ScalarType::kComplex128);
  for (int given = 0; given < 5; ++given) {
    for (const Op op : kOps) {
      ExpectFactor(GetParam(),
                   {.type = ScalarType::kComplex128,
                    .a = {.op = op},
                    .given = static_cast<Given>(given),
                    .verify = true},
                   a);
    }
  }
}

// The rows differ widely in size, so a test that is relative to A's norm would miss most of these.
TEST_P(FactorTest, OneEntryThatBreaksTheSymmetryIsNamed) {
  Draw draw(GetParam());
  for (int round = 0; round < 24; ++round) {
    Case test = draw.AnyCase();
    test.definite = true;
    test.given = Given::kAsItIs;
    const Index n = 3 + draw.Below(20);
    const Index i = 1 + draw.Below(n - 1);
    const Index j = draw.Below(i);
    Dense a = Definite(draw, n, test.type);
    Dense units = Identity(n);
    for (Index k = 0; k < n; ++k)
      units(k, k) = std::ldexp(1, static_cast<int>(draw.Below(80)) - 40);
    a = units * a * units;
    const Coefficient step = std::sqrt(Epsilon(test.type) * a(i, i).real() * a(j, j).real()) *
                             (IsComplex(test.type) ? 1i : 1);
    Coefficient& entry = round % 2 == 0 ? a(i, j) : a(j, i);
    entry += step / 2.0;
    EXPECT_TRUE(Factor(GetParam(), test, a).ok()) << "round " << round;
    entry += 2.0 * step;
    const auto result =
        round % 3 == 0 ? Solve(GetParam(), test, a, Dense({n, 1})) : Factor(GetParam(), test, a);
    ExpectRefusal(result, IsComplex(test.type) ? "A is not Hermitian" : "A is not symmetric");
    ExpectRefusal(result, absl::StrCat("at row ", i, ", column ", j));
  }
}

TEST_P(FactorTest, OnlyAHermitianMatrixOrABareTriangleIsTaken) {
  const auto factor = [&](const Dense& a, ScalarType type = ScalarType::kComplex128) {
    return Factor(GetParam(), {.type = type, .block = 1, .given = Given::kAsItIs}, a);
  };
  ExpectRefusal(factor({{2, 1}, {3, 2}}, kDouble), "give triangle as \"lower\" or \"upper\"");
  ExpectRefusal(factor({{2, 1i}, {1i, 2}}), "not Hermitian");
  ExpectRefusal(factor({{2, 0}, {1, 2.0 + 1i}}),
                "entry 1 (counting from 0) of its diagonal is 2+1i");
  ExpectRefusal(factor({{2, 1, 0}, {0, 2, 0}, {0, 1, 2}}), "not Hermitian");
  ExpectRefusal(factor({{2, NAN}, {1, 2}}), "NaN or infinity at row 0, column 1");
  ExpectRefusal(factor({{2, NAN}, {0, 2}}), "NaN or infinity at row 0, column 1");
  ExpectRefusal(factor({{2, INFINITY}, {INFINITY, 2}}), "NaN or infinity");
  ExpectRefusal(factor({{2, 1}, {1, NAN}}), "NaN or infinity at row 1, column 1");
  ExpectRefusal(factor({{0, 1}, {1, 0}}), "not positive definite: pivot 0");
  ExpectRefusal(factor({{1e-300, 1e300}, {1e300, 1}}), "not positive definite: pivot 1");
  for (const double scale : {1e307, 1e-307}) {
    EXPECT_TRUE(factor(scale * Dense{{2, 1}, {1, 4}}).ok());
    ExpectRefusal(factor(scale * Dense{{2, 1}, {1.001, 4}}), "not Hermitian");
  }
  // A bare triangle counts, however small it is.
  const auto faint = factor({{1, 1e-20}, {0, 1}});
  EXPECT_TRUE(faint.ok() && (*faint)(1, 0) == 1e-20) << faint.status();

  // Each entry is within the tolerance, but together they are not.
  Dense a = Identity(30);
  for (Index i = 1; i < 30; ++i) a(0, i) = -(a(i, 0) = 5e-9);
  ExpectRefusal(factor(a), "not Hermitian");
}

TEST_P(FactorTest, ASingularSystemIsRefusedWithItsPivot) {
  const Dense b({11, 1}, 1);
  Dense a = Identity(11);
  a(7, 7) = a(9, 9) = 0;
  ExpectRefusal(Solve(GetParam(), {.rcond = 0}, a, b), "singular: pivot 7 (counting from 0) is 0");
  a = Identity(11);
  a(2, 7) = a(7, 2) = 1;
  a(7, 7) = 1 + 0x1p-52;
  for (const bool definite : {false, true}) {
    ExpectRefusal(Solve(GetParam(), {.definite = definite}, a, b), "singular at pivot 7");
    ExpectSolution(GetParam(), {.definite = definite, .rcond = 1e-20}, a, b);
  }
}

// Rounding leaves these with a pivot that is small, but not 0.
TEST_P(FactorTest, RoundingDoesNotHideARepeatedColumn) {
  Draw draw(GetParam());
  for (int round = 0; round < 12; ++round) {
    const ScalarType type = kScalarTypes[round % 4];
    Dense a = draw.Matrix({30, 30}, type);
    for (Index i = 0; i < 30; ++i) a(i, 20) = a(i, round);
    ExpectRefusal(Solve(GetParam(), {.type = type, .block = 8}, a, Dense({30, 1}, 1)), "pivot 20");
  }
}

TEST_P(FactorTest, BadScalingIsNotSingularity) {
  Draw draw(GetParam());
  constexpr Index kOrder = 12;
  for (int round = 0; round < 8; ++round) {
    const bool definite = round % 2 == 1;
    const Dense m = definite ? Definite(draw, kOrder, kDouble)
                             : draw.Matrix({kOrder, kOrder}, kDouble) + 3.0 * Identity(kOrder);
    Dense left = Identity(kOrder), right = left;
    for (Index i = 0; i < kOrder; ++i) {
      left(i, i) = std::pow(10, draw.Below(200) - 100);
      right(i, i) = definite ? left(i, i) : std::pow(10, draw.Below(200) - 100);
    }
    const Dense y = draw.Matrix({kOrder, 1}, kDouble);
    const auto x = Solve(GetParam(), {.definite = definite}, left * m * right, left * (m * y));
    ASSERT_TRUE(x.ok()) << x.status();
    EXPECT_LT(Residual(right * *x, y, kDouble, y.Norm()), 1e4);
  }
  const Dense huge_column{{1e200, 1, 1}, {1e200, 2, 3}, {0, 1, 1}};
  const auto x = Solve(GetParam(), {}, huge_column, {{3}, {6}, {2}});
  ASSERT_TRUE(x.ok()) << x.status();
  EXPECT_LT(std::abs(1e200 * (*x)(0, 0) - 1.0) + std::abs((*x)(2, 0) - 1.0), 1e-13);
}

TEST_P(FactorTest, SolvesNearOverflowAndUnderflow) {
  const Dense a{{2, 1}, {1, 4}};
  for (const bool definite : {false, true}) {
    for (const double scale : {1e307, 1e-307}) {
      const auto x = Solve(GetParam(), {.definite = definite}, scale * a, scale * Dense{{4}, {9}});
      ASSERT_TRUE(x.ok()) << x.status();
      EXPECT_LT(Residual(*x, {{1}, {2}}, kDouble, 1), 8);
    }
    ExpectRefusal(Solve(GetParam(), {.definite = definite}, 1e-300 * a, {{1e300}, {1}}),
                  "overflows");
    ExpectSolution(GetParam(), {.definite = definite}, a, Dense({2, 1}));
  }
}

TEST_P(FactorTest, WrongArgumentsAreRefused) {
  ExpectRefusal(Factor(GetParam(), {}, Dense({3, 2})), "A is 3×2; it must be square");
  ExpectRefusal(Solve(GetParam(), {}, Dense({3, 2}), Dense({3, 1})), "A is 3×2");
  ExpectRefusal(Solve(GetParam(), {}, Identity(3), Dense({4, 1})), "A is 3×3 but B is 4×1");
  ExpectRefusal(Solve(GetParam(), {.rcond = 1}, Identity(3), Dense({3, 1})), "rcond is 1");
}

TEST_P(FactorTest, CanBeCancelled) {
  TestPool pool(GetParam(), 64);
  // A step is cancelled between two panels. It stops before it finds that this one is singular.
  v1::Step zeros;
  const Index n = GetParam().ranks() > 1 ? 200 : CholeskyTailOrder(pool.shape().device) + 44;
  zeros.mutable_fill()->set_type(v1::ELEMENT_TYPE_FLOAT32);
  zeros.mutable_fill()->set_rows(n);
  zeros.mutable_fill()->set_cols(n);
  zeros.add_outputs()->set_layout(v1::LAYOUT_GRID);
  const v1::Operand a = pool.Run(zeros)->front();
  v1::Step steps[2];
  *steps[0].mutable_cholesky()->mutable_a() = a;
  *steps[1].mutable_solve()->mutable_a() = *steps[1].mutable_solve()->mutable_b() = a;
  for (const v1::Step& step : steps) {
    pool.signals().cancel = pool.rank().communicator.rank() == GetParam().ranks() - 1;
    EXPECT_TRUE(absl::IsCancelled(pool.Run(step).status()));
  }
}

TEST_P(FactorTest, GramProductsAreExactlyHermitianOrSymmetric) {
  Draw draw(GetParam());
  for (int round = 0; round < 120; ++round) {
    const Case test = draw.AnyCase();
    TestPool pool(GetParam(), test.block);
    const Op op = kOps[1 + draw.Below(2)];
    const Op left = draw.Below(2) ? op : Op::kNone;
    const Op right = left == op ? Op::kNone : op;
    const Dense stored = draw.Matrix({1 + draw.Below(40), 1 + draw.Below(40)}, test.type);
    const Index n = stored.After(left).shape().rows;
    const bool general = round % 5 == 0;
    const Coefficient alpha = general && IsComplex(test.type) ? 0.75 - 0.5i : -0.75;
    const Dense c = draw.Matrix({n, n}, test.type);

    v1::Step step;
    v1::Multiply& multiply = *step.mutable_multiply();
    *multiply.mutable_a() = *multiply.mutable_b() =
        pool.PutAs(stored, test.type, test.a.layout, Op::kNone, test.a.margin);
    multiply.mutable_a()->set_op(ToProto(left));
    multiply.mutable_b()->set_op(ToProto(right));
    *multiply.mutable_alpha() = ToProto(alpha);
    *multiply.mutable_beta() = ToProto(general ? 2 : 0);
    *multiply.mutable_c() = Put(pool, c, test.type, test.b);
    step.add_outputs()->set_layout(ToProto(test.output));
    const Dense product = pool.Result(step, [&](v1::StepPlan& plan) {
      if (round % 4 == 3) return;
      const auto method = static_cast<GramMethod>(round % 4);
      const auto [top, side] = test.a.margin;
      const auto [rows, cols] = stored.shape();
      const Distribution x = pool.shape()
                                 .Distribute({top + rows, side + cols}, test.a.layout)
                                 .Sub({top, side, rows, cols})
                                 .After(left);
      plan.set_algorithm(Name(method));
      plan.set_panel_width(1 + draw.Below(9));
      const Cost cost = GramCost(x, pool.shape().Distribute({n, n}, test.output), method,
                                 plan.panel_width(), pool.shape().device);
      plan.set_workspace_bytes_per_rank(std::max(cost.workspace * SizeOf(test.type),
                                                 general ? plan.workspace_bytes_per_rank() : 0));
    });

    EXPECT_TRUE(GramMethodNamed(pool.report().algorithm())) << pool.report().algorithm();
    const Dense expected =
        alpha * (stored.After(left) * stored.After(right)) + (general ? 2 : 0) * c;
    EXPECT_LT(Residual(product, expected, test.type, std::pow(stored.Norm(), 2) + c.Norm()), 4)
        << "round " << round;
    EXPECT_TRUE(general || product == product.After(op)) << "round " << round;
  }
}

TEST_P(FactorTest, DifferentWindowsAreNoGramProduct) {
  TestPool pool(GetParam());
  const Dense a = Dense::Random({9, 9}, kDouble, 1);
  const Rect left{0, 0, 8, 4};
  for (const Rect right : {Rect{1, 0, 8, 4}, Rect{0, 1, 8, 4}, Rect{0, 0, 8, 5}}) {
    v1::Step step;
    v1::Multiply& multiply = *step.mutable_multiply();
    *multiply.mutable_a() = *multiply.mutable_b() = pool.Put(a, kDouble, Layout::kGrid);
    multiply.mutable_a()->set_op(v1::OP_TRANSPOSE);
    *multiply.mutable_a()->mutable_window() = ToProto(left);
    *multiply.mutable_b()->mutable_window() = ToProto(right);
    const Dense expected = a.Sub(left).After(Op::kTranspose) * a.Sub(right);
    EXPECT_LT(Residual(pool.Result(step), expected, kDouble, expected.Norm()), 8);
  }
}

INSTANTIATE_ON_ALL_GRIDS(FactorTest);

}  // namespace
}  // namespace tilewise::factor_cases
