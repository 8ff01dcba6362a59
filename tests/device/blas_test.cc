#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "tests/device/mirror.h"
#include "tests/support/backend.h"

namespace tilewise {
namespace {

struct Sizes {
  Index m, n, k;
};

constexpr Sizes kSizes[] = {{0, 3, 2}, {3, 0, 2}, {3, 3, 0}, {1, 1, 1},   {1, 1, 9},
                            {1, 9, 5}, {9, 1, 5}, {4, 2, 1}, {17, 13, 11}};
constexpr std::pair<Coefficient, Coefficient> kFactors[] = {
    {1, 0}, {1, 1}, {0, 2}, {0, 0}, {{-1, 2}, {0.5, 1}}};

// The second parameter lowers the CPU's size limit, so that these small calls are split.
class BlasTest : public testing::TestWithParam<std::tuple<ScalarType, bool>> {
 protected:
  void SetUp() override {
    if (!std::get<bool>(GetParam())) return;
    if (!device->host_accessible()) GTEST_SKIP() << "a GPU's BLAS takes 64-bit sizes";
    splitting_ = TestBackend().OpenDevice({.kind = DeviceKind::kCpu, .max_blas_size = 6}).value();
    device = splitting_.get();
  }

  Mirror Make(Shape shape, bool poisoned = false) {
    Mirror matrix(*device, type, shape);
    if (poisoned) matrix.Set(kPoison);
    return matrix;
  }

  // α·op(A)[i,:]·op(B)[:,j] + β·c
  Coefficient Expected(Coefficient alpha, Mirror& a, Op op_a, Mirror& b, Op op_b, Sizes at,
                       Coefficient beta, Coefficient c) {
    Coefficient sum = 0;
    for (Index p = 0; p < at.k; ++p) sum += a.At(op_a, at.m, p) * b.At(op_b, p, at.n);
    return Term(For(type, alpha), sum) + Term(For(type, beta), c);
  }

  void CheckTriangular(Side side, Uplo uplo, Op op, Diag diag, Shape shape, Coefficient alpha);

  const ScalarType type = std::get<ScalarType>(GetParam());
  // Room for a library's own order of operations, such as three real products for a complex one.
  const double tolerance = 2000 * Epsilon(type);
  Device* device = &TestDevice();

 private:
  std::unique_ptr<Device> splitting_;
};

INSTANTIATE_TEST_SUITE_P(All, BlasTest,
                         testing::Combine(testing::ValuesIn(kScalarTypes), testing::Bool()),
                         [](const auto& test) {
                           return std::string(Name(std::get<ScalarType>(test.param))) +
                                  (std::get<bool>(test.param) ? "_split" : "");
                         });

TEST_P(BlasTest, Gemm) {
  for (const auto& [m, n, k] : kSizes) {
    for (int pair = 0; pair < 9; ++pair) {
      const Op op_a = kOps[pair / 3];
      const Op op_b = kOps[pair % 3];
      for (const auto& [alpha, beta] : kFactors) {
        Mirror a = Make(Apply(op_a, {m, k}), alpha == 0.0);
        Mirror b = Make(Apply(op_b, {k, n}), alpha == 0.0);
        Mirror c = Make({m, n}, beta == 0.0);
        device->stream().Gemm(op_a, op_b, alpha, a.Upload(), b.Upload(), beta, c.Upload());
        for (Index j = 0; j < n; ++j) {
          for (Index i = 0; i < m; ++i) {
            c(i, j) = Expected(alpha, a, op_a, b, op_b, {i, j, k}, beta, c(i, j));
          }
        }
        ASSERT_TRUE(c.Matches(tolerance)) << "k " << k << " ops " << pair << alpha << beta;
      }
    }
  }
}

TEST_P(BlasTest, GemvOnColumnsAndRows) {
  for (const auto& [m, n, k] : kSizes) {
    for (int form = 0; form < 12; ++form) {
      const Op op = kOps[form / 4];
      const Op op_x = kOps[form / 2 % 2];
      const bool y_is_row = form % 2 == 1;
      for (const auto& [alpha, beta] : kFactors) {
        Mirror a = Make(Apply(op, {m, k}), alpha == 0.0);
        Mirror x = Make(Apply(op_x, {k, 1}), alpha == 0.0);
        Mirror y = Make(y_is_row ? Shape{1, m} : Shape{m, 1}, beta == 0.0);
        device->stream().Gemv(op, alpha, a.Upload(), x.Upload(), beta, y.Upload());
        for (Index i = 0; i < m; ++i) {
          Coefficient& element = y_is_row ? y(0, i) : y(i, 0);
          element = Expected(alpha, a, op, x, op_x, {i, 0, k}, beta, element);
        }
        ASSERT_TRUE(y.Matches(tolerance)) << "k " << k << " form " << form << alpha << beta;
      }
    }
  }
}

// Multiplies, then solves to get B back.
void BlasTest::CheckTriangular(Side side, Uplo uplo, Op op, Diag diag, Shape shape,
                               Coefficient alpha) {
  const Index order = side == Side::kLeft ? shape.rows : shape.cols;
  Mirror stored = Make({order, order}, /*poisoned=*/true);
  Mirror dense = Make({order, order});
  for (Index j = 0; j < order; ++j) {
    for (Index i = 0; i < order; ++i) {
      const bool unit = i == j && diag == Diag::kUnit;
      const bool outside = uplo == Uplo::kUpper ? i > j : i < j;
      // Diagonally dominant, so that solving is accurate.
      dense(i, j) = unit ? 1 : outside ? 0 : dense(i, j) / 64.0 + (i == j ? 2.0 : 0.0);
      if (!unit && !outside && alpha != 0.0) stored(i, j) = dense(i, j);
    }
  }
  Mirror b = Make(shape, alpha == 0.0);
  Mirror original = Make(shape);
  const View a = stored.Upload();
  const View view = b.Upload();
  const auto each = [&](auto visit) {
    for (Index at = 0; at < shape.elements(); ++at) visit(at % shape.rows, at / shape.rows);
  };
  each([&](Index i, Index j) { original(i, j) = b(i, j); });
  device->stream().Trmm(side, uplo, op, diag, alpha, a, view);
  each([&](Index i, Index j) {
    b(i, j) = side == Side::kLeft
                  ? Expected(alpha, dense, op, original, Op::kNone, {i, j, order}, 0, 0)
                  : Expected(alpha, original, Op::kNone, dense, op, {i, j, order}, 0, 0);
  });
  EXPECT_TRUE(b.Matches(tolerance)) << "trmm";
  device->stream().Trsm(side, uplo, op, diag, alpha, a, view);
  const Coefficient twice = For(type, alpha) * For(type, alpha);
  each([&](Index i, Index j) { b(i, j) = Term(twice, original(i, j)); });
  EXPECT_TRUE(b.Matches(tolerance)) << "trsm";
}

TEST_P(BlasTest, TrmmAndTrsmReadOneTriangle) {
  for (const Shape shape : {Shape{0, 3}, {3, 0}, {1, 1}, {1, 9}, {9, 1}, {3, 2}, {17, 13}}) {
    for (int form = 0; form < 24; ++form) {
      for (const Coefficient alpha : {Coefficient(1), {0, 0}, {-2, 1}}) {
        SCOPED_TRACE(testing::Message() << "form " << form << " α " << alpha);
        CheckTriangular(static_cast<Side>(form % 2), static_cast<Uplo>(form / 2 % 2),
                        kOps[form / 8], static_cast<Diag>(form / 4 % 2), shape, alpha);
      }
    }
  }
}

TEST_P(BlasTest, RankKWritesOneTriangle) {
  for (const auto& [m, n, k] : kSizes) {
    for (int form = 0; form < 8; ++form) {
      const Uplo uplo = static_cast<Uplo>(form % 2);
      const Op turned = kOps[1 + form / 4];
      const auto [op_a, op_b] =
          form / 2 % 2 == 0 ? std::pair(Op::kNone, turned) : std::pair(turned, Op::kNone);
      const ScalarType factor_type = turned == Op::kAdjoint ? RealType(type) : type;
      for (const auto& factors : kFactors) {
        const Coefficient alpha = For(factor_type, factors.first);
        const Coefficient beta = For(factor_type, factors.second);
        Mirror a = Make(Apply(op_a, {n, k}), alpha == 0.0);
        Mirror c = Make({n, n}, beta == 0.0);
        for (Index i = 0; i < n; ++i) c(i, i) = For(factor_type, c(i, i));
        device->stream().RankK(uplo, op_a, op_b, alpha, a.Upload(), beta, c.Upload());
        for (Index j = 0; j < n; ++j) {
          for (Index i = 0; i < n; ++i) {
            if (uplo == Uplo::kUpper ? i > j : i < j) continue;
            c(i, j) = Expected(alpha, a, op_a, a, op_b, {i, j, k}, beta, c(i, j));
          }
        }
        ASSERT_TRUE(c.Matches(tolerance)) << "k " << k << " form " << form << alpha << beta;
      }
    }
  }
}

// TF32 keeps ten bits, which would give 1024 or 1025.
TEST(SinglePrecisionTest, KeepsEveryBit) {
  constexpr Index kOrder = 512;
  for (const ScalarType type : {ScalarType::kFloat32, ScalarType::kComplex64}) {
    Mirror a(TestDevice(), type, {kOrder, kOrder}, 0);
    Mirror identity(TestDevice(), type, {kOrder, kOrder}, 0);
    Mirror c(TestDevice(), type, {kOrder, kOrder}, 0);
    a.Set(1024.5);
    identity.Set(0);
    for (Index i = 0; i < kOrder; ++i) identity(i, i) = 1;
    TestDevice().stream().Gemm(Op::kNone, Op::kNone, 1, a.Upload(), identity.Upload(), 0,
                               c.Upload());
    c.Set(1024.5);
    EXPECT_TRUE(c.Matches());
  }
}

}  // namespace
}  // namespace tilewise
