#include "worker/linalg/verify/verify.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/plan/planner.h"
#include "core/wire.h"
#include "tests/householder/oracle.h"
#include "tests/support/test_pool.h"

namespace tilewise {
namespace {

using namespace std::complex_literals;
using oracle::Product;
using Verdict = absl::StatusOr<double>;

constexpr ScalarType kDouble = ScalarType::kFloat64;

Dense Scaled(Dense a, const std::function<double(Index, Index)>& factor) {
  for (Index j = 0; j < a.shape().cols; ++j) {
    for (Index i = 0; i < a.shape().rows; ++i) a(i, j) *= factor(i, j);
  }
  return a;
}

// Each row is so many bits smaller than the one before, and likewise each column.
Dense Graded(const Dense& a, int rows, int cols) {
  return Scaled(a, [&](Index i, Index j) { return std::ldexp(1, -rows * i - cols * j); });
}

Dense Dominant(const Dense& a) { return a + Coefficient(6) * oracle::Identity(a.shape()); }

// What a triangular or Hermitian operand must not read is NaN.
Dense Triangle(const Dense& a, bool lower, bool unit = false) {
  return Scaled(a, [&](Index i, Index j) { return (i == j ? unit : (i > j) != lower) ? NAN : 1; });
}

Dense Gram(const Dense& a) { return Product(a.After(Op::kAdjoint), a); }

testing::AssertionResult Fails(const absl::Status& status, absl::StatusCode code,
                               std::string_view words) {
  if (status.code() == code && absl::StrContains(status.message(), words)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << status;
}

// A step with `verify`, and the same test as a function of its outputs.
struct Problem {
  v1::Step step;
  std::function<Verdict(const std::vector<Operand>&)> check;
};

class VerifyTest : public GridTest {
 protected:
  Layout AnyLayout() { return kLayouts[engine_() % 4]; }
  bool Toss() { return engine_() % 2 == 0; }
  Dense Random(Shape shape) { return Dense::Random(shape, type_, engine_()); }
  Coefficient AnyFactor() const { return IsComplex(type_) ? 0.7 - 0.4i : -0.7; }
  double roundoff() const { return coarseness_ * Epsilon(type_); }

  v1::Operand Put(const Dense& a) {
    const Layout layout = AnyLayout();
    const Op op = kOps[engine_() % 3];
    return pool_.PutAs(a, type_, layout, op, Toss() ? Shape{1, 2} : Shape{});
  }

  Operand On(const v1::Operand& message) {
    ConstDistView view =
        (*pool_.rank().shards.Find(message.id()))->view(pool_.shape(), ctx_.rank());
    if (message.has_window()) view = view.Sub(FromProto(message.window()));
    return {view, FromProto(message.op())};
  }

  Problem Multiply(const Dense& a, const Dense& b, Coefficient alpha = 1, Coefficient beta = 0,
                   const Dense& c = {}) {
    v1::Step step;
    v1::Multiply& m = *step.mutable_multiply();
    *m.mutable_a() = Put(a);
    *m.mutable_b() = Put(b);
    *m.mutable_alpha() = ToProto(alpha);
    *m.mutable_beta() = ToProto(beta);
    if (!c.shape().empty()) *m.mutable_c() = Put(c);
    m.set_verify(true);
    return {step, [=, this](const std::vector<Operand>& out) {
              return verify::Product(ctx_, roundoff(), alpha, On(m.a()), On(m.b()), beta,
                                     m.has_c() ? On(m.c()) : Operand(), out[0]);
            }};
  }

  Problem Substitute(const Dense& a, const Dense& b, Side side, bool unit = false) {
    v1::Step step;
    v1::TriangularSolve& m = *step.mutable_triangular_solve();
    const bool lower = Toss();
    *m.mutable_a()->mutable_matrix() = Put(Triangle(a, lower, unit));
    m.mutable_a()->set_lower(lower);
    m.mutable_a()->set_unit_diagonal(unit);
    *m.mutable_b() = Put(b);
    m.set_side(side == Side::kLeft ? v1::SIDE_LEFT : v1::SIDE_RIGHT);
    *m.mutable_alpha() = ToProto(AnyFactor());
    m.set_rcond(0);
    m.set_verify(true);
    const TriangularOperand triangle{On(m.a().matrix()), lower ? Uplo::kLower : Uplo::kUpper,
                                     unit ? Diag::kUnit : Diag::kNonUnit};
    return {step, [=, this](const std::vector<Operand>& out) {
              return verify::TriangularSolution(ctx_, roundoff(), side, triangle, AnyFactor(),
                                                On(m.b()), out[0]);
            }};
  }

  HermitianOperand PutEitherTriangle(const Dense& a, auto& message) {
    const bool lower = Toss();
    *message.mutable_a() = Put(Triangle(a, lower));
    message.set_triangle(lower ? v1::HERMITIAN_PART_LOWER : v1::HERMITIAN_PART_UPPER);
    return {On(message.a()), lower ? Uplo::kLower : Uplo::kUpper};
  }

  Problem Cholesky(const Dense& a) {
    v1::Step step;
    const HermitianOperand stored = PutEitherTriangle(a, *step.mutable_cholesky());
    step.mutable_cholesky()->set_verify(true);
    return {step, [=, this](const std::vector<Operand>& out) {
              return verify::CholeskyFactor(ctx_, roundoff(), stored, out[0]);
            }};
  }

  Problem Solve(const Dense& a, const Dense& b, bool definite) {
    v1::Step step;
    v1::Solve& m = *step.mutable_solve();
    HermitianOperand hermitian;
    if (definite) {
      hermitian = PutEitherTriangle(a, m);
    } else {
      *m.mutable_a() = Put(a);
    }
    *m.mutable_b() = Put(b);
    m.set_positive_definite(definite);
    m.set_rcond(0);
    m.set_verify(true);
    return {step, [=, this](const std::vector<Operand>& out) {
              if (definite) {
                return verify::DefiniteSolution(ctx_, roundoff(), hermitian, On(m.b()), out[0]);
              }
              Scaling scaling{{}, std::vector<double>(a.shape().rows, 1)};
              for (Index i = 0; i < a.shape().rows; ++i) {
                scaling.rows.push_back(1 / a.Sub({i, 0, 1, a.shape().cols}).Norm());
              }
              return verify::GeneralSolution(ctx_, roundoff(), On(m.a()), scaling, On(m.b()),
                                             out[0]);
            }};
  }

  Problem Qr(const Dense& a, bool r_only = false) {
    v1::Step step;
    const v1::Operand stored = *step.mutable_qr()->mutable_a() = Put(a);
    step.mutable_qr()->set_r_only(r_only);
    step.mutable_qr()->set_verify(true);
    return {step, [=, this](const std::vector<Operand>& out) {
              return verify::QrFactors(ctx_, roundoff(), On(stored), {out[1], out[3].matrix.local},
                                       out[2], out[0]);
            }};
  }

  // With `factored`, the step gets the factorization in place of A.
  Problem Fit(const Dense& a, const Dense& b, double damp = 0, bool factored = false) {
    v1::Step step;
    v1::LeastSquares& m = *step.mutable_least_squares();
    *m.mutable_b() = Put(b);
    m.set_damp(damp);
    m.set_rcond(0);
    m.set_verify(true);
    LeastSquaresProblem problem{.b = On(m.b()), .damp = damp};
    if (factored) {
      const std::vector<v1::Operand> parts = *pool_.Run(Qr(a).step);
      *m.mutable_factorization()->mutable_vectors() = parts[1];
      *m.mutable_factorization()->mutable_tau() = parts[2];
      problem.factorization = {On(parts[1]), On(parts[3]).matrix.local};
    } else {
      problem.a = On(*m.mutable_a() = Put(a));
    }
    return {step, [=, this](const std::vector<Operand>& out) {
              const std::vector<double> norms(b.shape().cols, b.Norm());
              return verify::LeastSquaresSolution(ctx_, roundoff(), problem, norms, out[0]);
            }};
  }

  absl::StatusOr<std::vector<v1::Operand>> Run(v1::Step step) {
    step.add_outputs()->set_layout(ToProto(AnyLayout()));
    return pool_.Run(step);
  }

  void ExpectVerified(const Problem& problem) {
    const auto outputs = Run(problem.step);
    ASSERT_TRUE(outputs.ok()) << outputs.status() << "\n" << problem.step.ShortDebugString();
    EXPECT_TRUE(pool_.report().has_residual());
  }

  // Tests the step's results again, after `damage` to one of them.
  Verdict Recheck(const Problem& problem, int which, const std::function<void(Dense&)>& damage) {
    const auto outputs = Run(problem.step);
    if (!outputs.ok()) return absl::AbortedError(outputs.status().message());
    std::vector<Operand> results;
    for (const v1::Operand& output : *outputs) results.push_back(On(output));
    Dense changed = pool_.Get(outputs->at(which));
    damage(changed);
    const Layout layout = (*pool_.rank().shards.Find(outputs->at(which).id()))->spec.layout;
    results[which] = On(pool_.Put(changed, type_, layout));
    return problem.check(results);
  }

  // Moves one entry by a modest share of the norm of `beside`, or by default of its row.
  void ExpectCaught(const Problem& problem, Index row, Index col, int which = 0, Rect beside = {}) {
    SCOPED_TRACE(
        absl::StrCat(problem.step.ShortDebugString(), " ", Name(type_), " output ", which));
    const Verdict clean = Recheck(problem, which, [](Dense&) {});
    EXPECT_TRUE(clean.ok()) << clean.status();
    const Verdict damaged = Recheck(problem, which, [&](Dense& result) {
      if (beside.empty()) beside = {row, 0, 1, result.shape().cols};
      const double share = RealType(type_) == kDouble ? 1e-10 : 2e-2;
      result(row, col) += share * result.Sub(beside).Norm() * (IsComplex(type_) ? 1i : 1);
    });
    EXPECT_TRUE(Fails(damaged.status(), absl::StatusCode::kInternal, "and the limit is"));
    const Verdict lost = Recheck(problem, which, [&](Dense& result) { result(row, col) = NAN; });
    EXPECT_TRUE(Fails(lost.status(), absl::StatusCode::kInternal, "the residual is NaN"));
  }

  // Every operation that accepts `a`, which has full rank if `regular`.
  void ExpectAllVerified(const Dense& a, const Dense& b, bool regular) {
    const auto [m, n] = a.shape();
    const Index k = std::min(m, n);
    const Dense square = a.Sub({0, 0, k, k});
    const Dense sides = b.Sub({0, 0, k, b.shape().cols});
    ExpectVerified(Multiply(a, Coefficient(0x1p-4) * Random({n, 4}), AnyFactor()));
    ExpectVerified(Qr(a, Toss()));
    if (!regular) return;
    ExpectVerified(Fit(a, b));
    ExpectVerified(Fit(a, b, a.Norm() / 100, m >= n && Toss()));
    ExpectVerified(Substitute(square, sides, Side::kLeft));
    ExpectVerified(Substitute(square, sides.After(Op::kTranspose), Side::kRight));
    ExpectVerified(Solve(square, sides, /*definite=*/false));
  }

  std::mt19937_64 engine_{static_cast<uint64_t>(GetParam().rows * 10 + GetParam().cols)};
  ScalarType type_ = kDouble;
  double coarseness_ = 1;
  TestPool pool_{GetParam()};
  StepSignals signals_;
  Context ctx_{TestDevice(), TestCommunicator(GetParam()), pool_.shape(), signals_};
};

TEST_P(VerifyTest, PassesAnyShapeTypeAndStorage) {
  for (const Shape shape :
       {Shape{0, 0}, {0, 3}, {3, 0}, {1, 1}, {1, 8}, {40, 1}, {9, 9}, {31, 26}, {8, 30}}) {
    type_ = kScalarTypes[engine_() % 4];
    const auto [m, n] = shape;
    const Dense a = Dominant(Random(shape));
    const Dense b = Random({m, static_cast<Index>(engine_() % 3) * 4});
    if (!shape.empty()) ExpectAllVerified(a, b, /*regular=*/true);
    ExpectVerified(Multiply(a, Random({n, 5}), 1, m > 0 ? AnyFactor() : 0, Random({m, 5})));
    ExpectVerified(Qr(a));
    ExpectVerified(Fit(a, b, Toss()));
    const Dense definite = Dominant(Gram(a));
    ExpectVerified(Cholesky(definite));
    ExpectVerified(Solve(definite, Random({n, 2}), Toss()));
    ExpectVerified(Substitute(definite, Random({2, n}), Side::kRight));
    ExpectVerified(Substitute(Random({n, n}), Random({n, 2}), Side::kLeft, /*unit=*/true));
  }
}

TEST_P(VerifyTest, RaisesNoFalseAlarm) {
  const bool single = Toss();
  for (const ScalarType type : {single ? ScalarType::kFloat32 : ScalarType::kComplex64,
                                single ? ScalarType::kComplex128 : kDouble}) {
    type_ = type;
    const bool wide = RealType(type) == kDouble;
    const Shape shape = Toss() ? Shape{14, 8} : Shape{8, 14};
    const Dense a = Dominant(Random(shape));
    const Dense b = Random({shape.rows, 3});
    ExpectAllVerified(oracle::WithCondition(shape, type, 0.01 / Epsilon(type), 1), b, wide);
    ExpectAllVerified(Graded(a, 4, 0), b, true);
    ExpectAllVerified(Graded(a, 0, 4), Graded(b, 0, 20), true);
    ExpectAllVerified(a, Dense(b.shape(), 0), true);
    ExpectAllVerified(Dense(shape, 0), b, false);
    ExpectAllVerified(Dense(shape, 0.1), b, false);
    const Coefficient huge = wide ? 0x1p1017 : 0x1p121;
    const Coefficient tiny = wide ? 0x1p-1010 : 0x1p-115;
    ExpectAllVerified(huge * a, huge * b, true);
    ExpectAllVerified(tiny * a, tiny * b, true);
    ExpectAllVerified(huge * a, tiny * b, true);  // the solution underflows
    ExpectAllVerified(0x1p-20 * tiny * a, b, false);

    const Dense gram = Dominant(Gram(Random({8, 8})));
    for (const Dense& definite :
         {Graded(gram, 4, 4), huge * gram, tiny * gram,
          Gram(oracle::WithCondition({8, 8}, type, 0.1 / std::sqrt(Epsilon(type)), 2))}) {
      ExpectVerified(Cholesky(definite));
      ExpectVerified(Solve(definite, Product(definite, Coefficient(0.1) * Random({8, 2})), true));
    }

    // Products that cancel, that underflow, and whose probes overflow.
    const Dense basis = oracle::WithCondition({12, 12}, type, 1, 3);
    ExpectVerified(
        Multiply(basis.Sub({0, 0, 12, 6}).After(Op::kAdjoint), basis.Sub({0, 6, 12, 6})));
    ExpectVerified(Multiply(basis, basis, 1, -1, Product(basis, basis)));
    ExpectVerified(Multiply(tiny * basis, tiny * basis, huge));
    ExpectVerified(Multiply(tiny * basis, 64.0 * huge * Random({12, 40})));
  }
}

TEST_P(VerifyTest, CatchesOneWrongEntryOfAProduct) {
  for (const ScalarType type : kScalarTypes) {
    type_ = type;
    const Dense a = Graded(Random({11, 20}), 8, 0);
    const Dense b = Random({20, 9});
    ExpectCaught(Multiply(a, b), 10, 4);
    ExpectCaught(Multiply(a, b, AnyFactor(), 2, Graded(Random({11, 9}), 8, 0)), 0, 8);
  }
}

// What rounding explains in the whole row is over 100 times the error.
TEST_P(VerifyTest, NamesAnEntryThatALongRowWouldHide) {
  type_ = ScalarType::kFloat32;
  const Verdict found = Recheck(Multiply(Random({5, 300}), Random({300, 400})), 0,
                                [](Dense& product) { product(3, 277) += 0.02; });
  EXPECT_TRUE(Fails(found.status(), absl::StatusCode::kInternal,
                    "in row 3, column 277 and the limit is 332"));
}

TEST_P(VerifyTest, CatchesOneWrongEntryOfASolution) {
  for (const ScalarType type : {kDouble, ScalarType::kComplex64}) {
    type_ = type;
    const Dense a = Dominant(Random({8, 8}));
    const Dense b = Graded(Random({8, 3}), 0, 20);
    const Rect last{0, 2, 8, 1};
    ExpectCaught(Substitute(a, b, Side::kLeft), 7, 2, 0, last);
    ExpectCaught(Substitute(Graded(a, 8, 0), Graded(Random({8, 3}), 8, 0), Side::kLeft), 7, 2);
    ExpectCaught(Substitute(Graded(a, 0, 8), Random({3, 8}), Side::kRight), 1, 2);
    ExpectCaught(Solve(Graded(a, 8, 0), Graded(b, 8, 0), /*definite=*/false), 7, 2, 0, last);
    ExpectCaught(Solve(Graded(Gram(a), 4, 4), Graded(Random({8, 3}), 4, 0), true), 0, 1);

    const Dense tall = Dominant(Random({20, 8}));
    for (const double damp : {0.0, 0.5}) {
      ExpectCaught(Fit(tall, Graded(Random({20, 3}), 0, 20), damp, Toss()), 5, 2, 0, last);
      ExpectCaught(Fit(a.Sub({0, 0, 5, 8}), Random({5, 3}), 12 * damp), 2, 1);
    }
    ExpectCaught(Fit(Graded(tall, 0, 8), Random({20, 3})), 0, 1);
  }
}

TEST_P(VerifyTest, CatchesOneWrongEntryOfAFactor) {
  for (const ScalarType type : {ScalarType::kFloat32, ScalarType::kComplex128}) {
    type_ = type;
    const Problem cholesky = Cholesky(Graded(Dominant(Gram(Random({9, 9}))), 5, 5));
    ExpectCaught(cholesky, 8, 3);
    ExpectCaught(cholesky, 7, 8);

    const Problem qr = Qr(Graded(Random({30, 26}), 0, 3));
    ExpectCaught(qr, 2, 25, 0, {0, 25, 26, 1});
    ExpectCaught(qr, 2, 25, 1, {0, 25, 26, 1});
    ExpectCaught(qr, 28, 7, 1, {8, 7, 22, 1});
    ExpectCaught(qr, 25, 0, 2);
    ExpectCaught(qr, 1, 4, 3);
    // Q·R is right here whatever the reflectors hold.
    ExpectCaught(Qr(Dense({9, 4}, 0)), 1, 3, 3, {0, 0, 4, 4});
  }
}

TEST_P(VerifyTest, TestsEveryCopyOfAReplicatedResult) {
  const Dense a = Random({7, 7});
  Dense product = Product(a, a);
  if (ctx_.rank() + 1 == GetParam().ranks()) product(0, 5) += 1e-9;
  const Verdict found = Multiply(a, a).check({On(pool_.Put(product, type_, Layout::kReplicated))});
  EXPECT_TRUE(Fails(found.status(), absl::StatusCode::kInternal, "row 0, column 5"));
}

TEST_P(VerifyTest, AllowsForCoarserProducts) {
  const Problem problem = Multiply(Random({6, 50}), Random({50, 6}));
  const auto off_by = [&](double error) {
    return Recheck(problem, 0, [&](Dense& product) { product(2, 2) += error; });
  };
  EXPECT_FALSE(off_by(1e-6).ok());
  coarseness_ = 0x1p30;
  EXPECT_TRUE(off_by(1e-6).ok());
  EXPECT_FALSE(off_by(1e-3).ok());
}

TEST_P(VerifyTest, SaysWhatCannotBeVerified) {
  const auto error = [&](const Problem& problem) { return Run(problem.step).status(); };
  constexpr auto kRefused = absl::StatusCode::kInvalidArgument;
  const Dense fine = Random({7, 7});
  for (const double value : {NAN, INFINITY}) {
    Dense broken = fine;
    broken(4, 1) = value;
    EXPECT_TRUE(Fails(error(Multiply(fine, broken)), kRefused, "B has NaN or infinity in row 4"));
    EXPECT_TRUE(Fails(error(Multiply(fine, fine, 1, 1, broken)), kRefused, "C has NaN"));
    EXPECT_TRUE(Fails(error(Multiply(fine, fine, value)), kRefused, "alpha is NaN or infinite"));
    ExpectVerified(Multiply(broken, broken, 0, 1, fine));
    ExpectVerified(Multiply(fine, fine, 1, 0, broken));
  }
  EXPECT_TRUE(Fails(error(Multiply({{1e200}}, {{1e200}})), absl::StatusCode::kInternal,
                    "the result has overflowed"));
}

INSTANTIATE_ON_ALL_GRIDS(VerifyTest);

}  // namespace
}  // namespace tilewise
