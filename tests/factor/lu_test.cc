// LU, solves with stored factors, inverses and determinants, by LAPACK's scaled residuals.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "tests/factor/cases.h"

namespace tilewise::factor_cases {
namespace {

using namespace std::complex_literals;
using LuTest = GridTest;

// LAPACK's threshold, which it applies after dividing by the order too.
constexpr double kLimit = 30;

struct Factored {
  Dense packed;
  Dense permutation;
};

struct Logarithmic {
  Coefficient value, sign;
  double logarithm = 0;
};

// Runs each step on operands that are stored as the case says.
class Steps {
 public:
  Steps(Grid grid, const Case& test) : pool_(grid, test.block), test_(test) {}

  const std::string& algorithm() const { return pool_.report().algorithm(); }

  absl::StatusOr<Factored> Lu(const Dense& a) {
    v1::Step step;
    *step.mutable_lu()->mutable_a() = Put(pool_, a, test_.type, test_.a);
    step.mutable_lu()->set_verify(test_.verify);
    step.add_outputs()->set_layout(ToProto(test_.output));
    step.add_outputs()->set_layout(ToProto(test_.b.layout));
    ASSIGN_OR_RETURN(const auto outputs, pool_.Run(step));
    return Factored{pool_.Get(outputs[0]), pool_.Get(outputs[1])};
  }

  absl::StatusOr<Dense> Solve(const Dense& a, const Dense& b) {
    v1::Step step;
    *step.mutable_solve()->mutable_a() = Put(pool_, a, test_.type, test_.a);
    *step.mutable_solve()->mutable_b() = Put(pool_, b, test_.type, test_.b);
    step.mutable_solve()->set_positive_definite(test_.definite);
    return Finish(step, *step.mutable_solve());
  }

  absl::StatusOr<Dense> LuSolve(const Factored& factors, const Dense& a, const Dense& b) {
    v1::Step step;
    v1::LuFactors& lu = *step.mutable_lu_solve()->mutable_lu();
    *lu.mutable_factors() = Put(pool_, factors.packed, test_.type, test_.b);
    *lu.mutable_permutation() = pool_.Put(factors.permutation, ScalarType::kInt64, test_.a.layout);
    *lu.mutable_a() = Put(pool_, a, test_.type, test_.a);
    *step.mutable_lu_solve()->mutable_b() = Put(pool_, b, test_.type, test_.a);
    return Finish(step, *step.mutable_lu_solve());
  }

  absl::StatusOr<Dense> CholeskySolve(const Dense& l, const Dense& b) {
    v1::Step step;
    *step.mutable_cholesky_solve()->mutable_factor() = Put(pool_, l, test_.type, test_.a);
    *step.mutable_cholesky_solve()->mutable_b() = Put(pool_, b, test_.type, test_.b);
    return Finish(step, *step.mutable_cholesky_solve());
  }

  absl::StatusOr<Dense> Inverse(const Dense& a) {
    v1::Step step;
    *step.mutable_inverse()->mutable_a() = Put(pool_, a, test_.type, test_.a);
    return Finish(step, *step.mutable_inverse());
  }

  Logarithmic Determinant(const Dense& a) {
    v1::Step step;
    *step.mutable_determinant()->mutable_a() = Put(pool_, a, test_.type, test_.a);
    step.mutable_determinant()->set_verify(test_.verify);
    const auto outputs = pool_.Run(step);
    EXPECT_TRUE(outputs.ok()) << outputs.status();
    if (!outputs.ok()) return {};
    const auto number = [&](int index) { return pool_.Get((*outputs)[index])(0, 0); };
    return {number(0), number(1), number(2).real()};
  }

 private:
  absl::StatusOr<Dense> Finish(v1::Step& step, auto& message) {
    if (test_.rcond) message.set_rcond(*test_.rcond);
    message.set_verify(test_.verify);
    step.add_outputs()->set_layout(ToProto(test_.output));
    ASSIGN_OR_RETURN(const auto outputs, pool_.Run(step));
    return pool_.Get(outputs.front());
  }

  TestPool pool_;
  const Case test_;
};

double Ratio(const Dense& a, const Dense& x, const Dense& b, ScalarType type) {
  return Residual(a * x, b, type, a.Norm() * x.Norm());
}

void ExpectSolved(const Dense& a, const absl::StatusOr<Dense>& x, const Dense& b, ScalarType type) {
  ASSERT_TRUE(x.ok()) << x.status();
  EXPECT_LT(Ratio(a, *x, b, type), kLimit);
}

void ExpectFactors(const Dense& a, const absl::StatusOr<Factored>& factors, ScalarType type) {
  ASSERT_TRUE(factors.ok()) << factors.status();
  const auto [m, n] = a.shape();
  const Index k = std::min(m, n);
  Dense l({m, k}), u({k, n}), permuted({m, n});
  std::vector<Index> order(m), all(m);
  for (Index i = 0; i < m; ++i) order[i] = std::lround(factors->permutation(i, 0).real());
  std::iota(all.begin(), all.end(), 0);
  std::vector<Index> sorted = order;
  std::ranges::sort(sorted);
  ASSERT_TRUE(sorted == all);
  double largest = 0;
  for (Index i = 0; i < m; ++i) {
    for (Index j = 0; j < n; ++j) {
      permuted(i, j) = a(order[i], j);
      (i > j ? l : u)(i, j) = factors->packed(i, j);
      if (i > j) largest = std::max(largest, std::abs(l(i, j)));
    }
    if (i < k) l(i, i) = 1;
  }
  // Complex pivots are chosen by |Re| + |Im|.
  EXPECT_LE(largest, IsComplex(type) ? 1.4143 : 1.0001);
  EXPECT_LT(Residual(l * u, permuted, type, a.Norm()), kLimit);
}

// A random unitary matrix, as a product of three reflectors.
Dense Unitary(Draw& draw, Index n, ScalarType type) {
  Dense q = Identity(n);
  for (int i = 0; i < 3; ++i) {
    const Dense v = draw.Matrix({n, 1}, type);
    q = q - Coefficient(2 / std::pow(v.Norm(), 2)) * (v * (v.After(Op::kAdjoint) * q));
  }
  return q;
}

// Singular values that fall geometrically from 1.
Dense Spectrum(Index n, double condition) {
  Dense d({n, n});
  for (Index i = 0; i < n; ++i) d(i, i) = std::pow(condition, -1.0 * i / std::max<Index>(1, n - 1));
  return d;
}

enum class Kind {
  kDiagonal,
  kUpper,
  kLower,
  kBenign,
  kFirstColumnZero,
  kLastColumnZero,
  kLastHalfZero,
  kIllConditioned,
  kNearlySingular,
  kTiny,
  kHuge,
};
constexpr int kKinds = 11;

bool IsSingular(Kind kind) { return kind >= Kind::kFirstColumnZero && kind <= Kind::kLastHalfZero; }

// The kinds of matrix with which LAPACK tests its general and positive definite solvers.
Dense TestMatrix(Draw& draw, Kind kind, Index n, ScalarType type, bool definite) {
  const double worst = 0.1 / Epsilon(type);
  const double condition = kind == Kind::kIllConditioned   ? std::sqrt(worst)
                           : kind == Kind::kNearlySingular ? worst
                                                           : 2;
  const Dense q = Unitary(draw, n, type);
  Dense a = Spectrum(n, condition);
  if (kind != Kind::kDiagonal) {
    a = q * a * (definite ? q.After(Op::kAdjoint) : Unitary(draw, n, type));
  }
  const double extreme = RealType(type) == kDouble ? 0x1p970 : 0x1p100;
  if (kind == Kind::kTiny || kind == Kind::kHuge) {
    return Coefficient(kind == Kind::kTiny ? 1 / extreme : extreme) * a;
  }
  const auto is_zero = [&](Index line) {
    return (kind == Kind::kFirstColumnZero && line == 0) ||
           (kind == Kind::kLastColumnZero && line == n - 1) ||
           (kind == Kind::kLastHalfZero && line >= n / 2);
  };
  const bool triangular = !definite && (kind == Kind::kUpper || kind == Kind::kLower);
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < n; ++i) {
      if (is_zero(j) || (definite && is_zero(i))) a(i, j) = 0;
      if (triangular && (kind == Kind::kUpper ? i > j : i < j)) a(i, j) = 0;
    }
    if (triangular) a(j, j) += 2;
  }
  return a;
}

TEST_P(LuTest, FactorsAnyShapeInAnyLayout) {
  Draw draw(GetParam());
  for (int round = 0; round < 48; ++round) {
    Case test = draw.AnyCase();
    test.verify = round % 2 == 0;
    const Shape shape =
        round < 9 ? Shape{round / 3, round % 3} : Shape{draw.Below(30), draw.Below(30)};
    SCOPED_TRACE(absl::StrCat("round ", round, ", ", ToString(shape)));
    const Dense a = draw.Matrix(shape, test.type);
    ExpectFactors(a, Steps(GetParam(), test).Lu(a), test.type);
  }
}

// Several blocks of threads, strips and panels on a GPU.
TEST_P(LuTest, FactorsTallPanels) {
  if (GetParam().ranks() > 2) return;
  Draw draw(GetParam());
  for (const ScalarType type : kScalarTypes) {
    for (const Shape shape : {Shape{600, 135}, Shape{33000, 3}}) {
      const Dense a = draw.Matrix(shape, type);
      ExpectFactors(a, Steps(GetParam(), {.type = type, .block = 200}).Lu(a), type);
    }
  }
}

TEST_P(LuTest, OfEqualPivotsTheFirstIsTaken) {
  const Dense a{{0, 1, 0, 0}, {1, -1, 2, 0}, {-1, 1, 0, 1}, {2, 0, 0, 0}};
  const auto factors = Steps(GetParam(), {.block = 1}).Lu(a);
  ASSERT_TRUE(factors.ok()) << factors.status();
  EXPECT_TRUE(factors->permutation == Dense({{3}, {1}, {2}, {0}}));
}

TEST_P(LuTest, LapacksKindsOfMatrix) {
  Draw draw(GetParam());
  for (int round = 0; round < 4 * kKinds; ++round) {
    const auto kind = static_cast<Kind>(round % kKinds);
    Case test = draw.AnyCase();
    test.type = kScalarTypes[round / kKinds];
    test.verify = round % 2 == 0;
    if (kind == Kind::kNearlySingular) test.rcond = 0;
    const Index n = 2 + draw.Below(20);
    SCOPED_TRACE(absl::StrCat(Name(test.type), ", kind ", round % kKinds, ", order ", n));
    const Dense a = TestMatrix(draw, kind, n, test.type, /*definite=*/false);
    const Dense b = a * draw.Matrix({n, 1 + draw.Below(6)}, test.type);
    Steps steps(GetParam(), test);
    const auto factors = steps.Lu(a);
    ASSERT_NO_FATAL_FAILURE(ExpectFactors(a, factors, test.type));
    const Logarithmic determinant = steps.Determinant(a);
    if (IsSingular(kind)) {
      ExpectRefusal(steps.Solve(a, b), "A is singular: pivot");
      ExpectRefusal(steps.LuSolve(*factors, a, b), "A is singular: pivot");
      ExpectRefusal(steps.Inverse(a), "A is singular: pivot");
      EXPECT_TRUE(determinant.value == 0.0 && determinant.sign == 0.0);
      EXPECT_EQ(determinant.logarithm, -INFINITY);
    } else {
      ExpectSolved(a, steps.Solve(a, b), b, test.type);
      ExpectSolved(a, steps.LuSolve(*factors, a, b), b, test.type);
      ExpectSolved(a, steps.Inverse(a), Identity(n), test.type);
      EXPECT_EQ(steps.algorithm(), "lu");
      EXPECT_TRUE(std::isfinite(determinant.logarithm) || kind == Kind::kNearlySingular);
    }

    // Rounding to the type may leave the worst of them indefinite.
    if (kind == Kind::kNearlySingular) continue;
    test.definite = true;
    const Dense h = TestMatrix(draw, kind, n, test.type, /*definite=*/true);
    const auto x = Steps(GetParam(), test).Solve(h, b);
    IsSingular(kind) ? ExpectRefusal(x, "not positive definite") : ExpectSolved(h, x, b, test.type);
  }
}

// The result alone would not show a wrong use of them, since the step then factors again.
TEST_P(LuTest, StoredFactorsAreUsedInEveryStorage) {
  Draw draw(GetParam());
  TestPool pool(GetParam(), 16);
  constexpr Index kOrder = 40;
  constexpr ScalarType kType = ScalarType::kComplex128;
  const Dense a = draw.Matrix({kOrder, kOrder}, kType);
  const Dense b = draw.Matrix({kOrder, 1}, kType);
  const auto factors = Steps(GetParam(), {.type = kType, .block = 16}).Lu(a);
  ASSERT_TRUE(factors.ok()) << factors.status();
  for (const Op op : kOps) {
    v1::Step step;
    v1::LuSolve& solve = *step.mutable_lu_solve();
    *solve.mutable_lu()->mutable_a() = pool.Put(a, kType, Layout::kReplicated);
    *solve.mutable_lu()->mutable_factors() = pool.PutAs(factors->packed, kType, Layout::kGrid, op);
    *solve.mutable_lu()->mutable_permutation() =
        pool.Put(factors->permutation, ScalarType::kInt64, Layout::kTall);
    *solve.mutable_b() = pool.Put(b, kType, Layout::kTall);
    solve.set_rcond(1e-4);
    // The plan keeps room for LU and QR, so it may be far above what this solve takes.
    ExpectSolved(a, pool.Result(step, [](v1::StepPlan&) {}), b, kType);
    std::vector<std::string> stages;
    for (const v1::StageReport& stage : pool.report().stages()) stages.push_back(stage.name());
    EXPECT_EQ(stages, (std::vector<std::string>{"scale", "solve", "estimate condition"}));
  }
}

TEST_P(LuTest, SolvesWithACholeskyFactor) {
  Draw draw(GetParam());
  for (int round = 0; round < 24; ++round) {
    Case test = draw.AnyCase();
    test.verify = round % 2 == 0;
    if (round % 3 == 0) test.rcond = 0;
    const Index n = round < 2 ? round : 1 + draw.Below(20);
    const Dense l = draw.Matrix({n, n}, test.type);
    Dense lower = 4.0 * Identity(n);
    for (Index j = 0; j < n; ++j) {
      for (Index i = j; i < n; ++i) lower(i, j) += l(i, j);
    }
    const Dense b = draw.Matrix({n, draw.Below(5)}, test.type);
    ExpectSolved(lower * lower.After(Op::kAdjoint), Steps(GetParam(), test).CholeskySolve(lower, b),
                 b, test.type);
  }
  Steps steps(GetParam(), {.block = 1});
  const Dense b({2, 1}, 1);
  ExpectRefusal(steps.CholeskySolve({{1, 1}, {0, 1}}, b), "entries above its diagonal");
  ExpectRefusal(steps.CholeskySolve({{1, 0}, {1, 0}}, b), "singular: column 1");
  ExpectRefusal(steps.CholeskySolve({{1, 0}, {1, 1e-9}}, b), "numerically singular at pivot 1");
  ExpectRefusal(steps.CholeskySolve({{1, 0}, {1, INFINITY}}, b), "L has NaN or infinity at row 1");
}

TEST_P(LuTest, ElementGrowthIsRefinedAwayOrLeftToQr) {
  Draw draw(GetParam());
  const Dense few = draw.Matrix({50, 2}, kDouble);
  Steps refined(GetParam(), {.block = 16});
  ExpectSolved(Wilkinson(50), refined.Solve(Wilkinson(50), few), few, kDouble);
  EXPECT_EQ(refined.algorithm(), "lu");

  // In single precision the factors overflow.
  constexpr Index kOrder = 150;
  const Dense a = Wilkinson(kOrder);
  for (const ScalarType type : {ScalarType::kFloat32, ScalarType::kComplex128}) {
    const bool single = type == ScalarType::kFloat32;
    Case test{.type = type, .block = 32, .verify = !single};
    if (single) test.rcond = 0;
    Steps steps(GetParam(), test);
    const Dense b = draw.Matrix({kOrder, 1}, type);
    const auto expect_qr = [&](const absl::StatusOr<Dense>& x, const Dense& sides) {
      ExpectSolved(a, x, sides, type);
      EXPECT_EQ(steps.algorithm(), "qr");
    };
    expect_qr(steps.Solve(a, b), b);
    expect_qr(steps.Inverse(a), Identity(kOrder));
    const auto factors = steps.Lu(a);
    single ? ExpectRefusal(factors, "overflow") : expect_qr(steps.LuSolve(*factors, a, b), b);

    Dense turned = a;
    for (Index i = 0; i < kOrder; ++i) turned(i, 0) *= single ? -1 : 1i;
    const Logarithmic determinant = steps.Determinant(turned);
    EXPECT_EQ(steps.algorithm(), "qr");
    EXPECT_NEAR(determinant.logarithm, (kOrder - 1) * std::log(1.875), 1e4 * Epsilon(type));
    EXPECT_LT(std::abs(determinant.sign - (single ? -1 : 1i)), 1e3 * Epsilon(type));
  }
}

TEST_P(LuTest, GrowthDoesNotHideASingularMatrix) {
  Dense a = Wilkinson(90);
  for (Index i = 0; i < 90; ++i) a(i, 88) = 0.3 * a(i, 89) + a(i, 3);
  Steps steps(GetParam(), {.block = 32});
  ExpectRefusal(steps.Solve(a, a.Sub({0, 3, 90, 1})), "singular");
  ExpectRefusal(steps.Inverse(a), "singular");
}

TEST_P(LuTest, FactorsOfAnotherMatrixDoNotGiveItsSolution) {
  Draw draw(GetParam());
  Steps steps(GetParam(), {});
  const Dense a = draw.Matrix({9, 9}, kDouble);
  const Dense b = draw.Matrix({9, 1}, kDouble);
  auto factors = steps.Lu(draw.Matrix({9, 9}, kDouble));
  ASSERT_TRUE(factors.ok()) << factors.status();
  ExpectSolved(a, steps.LuSolve(*factors, a, b), b, kDouble);
  factors->packed(4, 4) = NAN;
  ExpectSolved(a, steps.LuSolve(*factors, a, b), b, kDouble);
  for (const double row : {-1.0, 9.0, factors->permutation(0, 0).real()}) {
    factors->permutation(5, 0) = row;
    ExpectRefusal(steps.LuSolve(*factors, a, b), "entry 5 (counting from 0) of the permutation");
  }
  factors->permutation = Dense({8, 1});
  ExpectRefusal(steps.LuSolve(*factors, a, b), "must be 9×1 int64");
}

TEST_P(LuTest, DeterminantsOfKnownFactors) {
  Draw draw(GetParam());
  for (int round = 0; round < 16; ++round) {
    Case test = draw.AnyCase();
    test.verify = round % 2 == 0;
    const Index n = round < 2 ? round : 2 + draw.Below(16);
    // Each of Unitary's three reflectors has the determinant −1.
    Dense d = Identity(n);
    Coefficient expected = n > 0 ? -1 : 1;
    for (Index i = 0; i < n; ++i) expected *= d(i, i) = draw.Matrix({1, 1}, test.type)(0, 0) - 2.0;
    const Dense a = n > 0 ? Unitary(draw, n, test.type) * d : d;
    const auto [value, sign, logarithm] = Steps(GetParam(), test).Determinant(a);
    const double tolerance = 100 * Epsilon(test.type);
    EXPECT_LT(std::abs(value / expected - 1.0), tolerance) << "round " << round;
    EXPECT_LT(std::abs(sign * std::abs(expected) / expected - 1.0), tolerance);
    EXPECT_NEAR(logarithm, std::log(std::abs(expected)), tolerance);
  }
}

TEST_P(LuTest, DeterminantsAtTheEndsOfTheRange) {
  Steps steps(GetParam(), {.block = 1});
  const Logarithmic huge = steps.Determinant(-1e200 * Identity(3));
  EXPECT_TRUE(huge.value == Coefficient(-INFINITY) && huge.sign == -1.0);
  EXPECT_NEAR(huge.logarithm, 600 * std::log(10), 1e-11);
  EXPECT_NEAR(steps.Determinant({{1e308, 1e308}, {-1e308, 1e308}}).logarithm,
              std::log(2) + 616 * std::log(10), 1e-11);
  EXPECT_EQ(steps.Determinant({{0x1p900, 0, 0}, {0, 0x1p900, 0}, {0, 0, 0x1p-1000}}).value,
            0x1p800);
  EXPECT_EQ(steps.Determinant({{INFINITY, 0}, {0, -1}}).value.real(), -INFINITY);
}

TEST_P(LuTest, NaNEndsEveryStep) {
  Draw draw(GetParam());
  for (int round = 0; round < 8; ++round) {
    const Case test = draw.AnyCase();
    Steps steps(GetParam(), test);
    Dense a = round == 0 ? Dense({12, 12}, NAN) : draw.Matrix({12, 12}, test.type);
    a(draw.Below(12), draw.Below(12)) = NAN;
    ExpectRefusal(steps.Lu(a), "A has NaN or infinity");
    ExpectRefusal(steps.Inverse(a), "A has NaN or infinity");
    const Logarithmic determinant = steps.Determinant(a);
    EXPECT_TRUE(std::isnan(determinant.value.real()) && std::isnan(determinant.logarithm));
  }
}

TEST_P(LuTest, EmptySystems) {
  Steps steps(GetParam(), {.verify = true});
  const Dense none({0, 0});
  EXPECT_TRUE(steps.Inverse(none).value_or(Identity(1)) == none);
  EXPECT_TRUE(steps.LuSolve({none, Dense({0, 1})}, none, Dense({0, 2})).ok());
  EXPECT_TRUE(steps.Solve(Identity(2), Dense({2, 0})).ok());
  ExpectRefusal(steps.Solve(Dense({2, 2}), Dense({2, 0})), "singular");
  ExpectRefusal(steps.Inverse(Dense({3, 2})), "A is 3×2; it must be square");
}

TEST_P(LuTest, CanBeCancelled) {
  TestPool pool(GetParam(), 64);
  const Index n = GetParam().ranks() > 1 ? 200 : pool.shape().device.Tuned(300, 600);
  const v1::Operand a = pool.Put(Identity(n), ScalarType::kFloat32, Layout::kGrid);
  v1::Step steps[3];
  *steps[0].mutable_lu()->mutable_a() = *steps[1].mutable_inverse()->mutable_a() = a;
  *steps[2].mutable_determinant()->mutable_a() = a;
  for (const v1::Step& step : steps) {
    pool.signals().cancel = pool.rank().communicator.rank() == GetParam().ranks() - 1;
    EXPECT_TRUE(absl::IsCancelled(pool.Run(step).status()));
  }
}

INSTANTIATE_ON_ALL_GRIDS(LuTest);

}  // namespace
}  // namespace tilewise::factor_cases
