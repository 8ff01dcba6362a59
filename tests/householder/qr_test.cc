#include "worker/linalg/householder/qr.h"

#include <cmath>
#include <limits>
#include <random>
#include <string>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "core/householder/blocking.h"
#include "core/wire.h"
#include "tests/householder/oracle.h"
#include "tests/support/test_pool.h"

namespace tilewise {
namespace {

using oracle::Identity;
using oracle::Product;
using QrTest = GridTest;

constexpr ScalarType kDouble = ScalarType::kFloat64;
// LAPACK allows 30·m·ε/2. The checks below allow 15·√m·ε, and for each column by itself.
constexpr double kMaxRatio = 15;

double Allowed(Index m) { return kMaxRatio * std::sqrt(std::max<double>(1, m)); }

struct Factored {
  Dense r;
  v1::Reflectors q;
  std::string algorithm;
};

v1::Step QrStep(const v1::Operand& a, bool r_only = false) {
  v1::Step step;
  *step.mutable_qr()->mutable_a() = a;
  step.mutable_qr()->set_r_only(r_only);
  return step;
}

v1::Step In(Layout layout, v1::Step step) {
  step.add_outputs()->set_layout(ToProto(layout));
  return step;
}

v1::Step ApplyStep(const v1::Reflectors& q, Side side, Op op, const v1::Operand& c) {
  v1::Step step;
  v1::ApplyQ& apply = *step.mutable_apply_q();
  *apply.mutable_q() = q;
  *apply.mutable_c() = c;
  apply.set_side(side == Side::kLeft ? v1::SIDE_LEFT : v1::SIDE_RIGHT);
  apply.set_adjoint(op == Op::kAdjoint);
  return step;
}

v1::Step FormStep(const v1::Reflectors& q, bool full) {
  v1::Step step;
  *step.mutable_form_q()->mutable_q() = q;
  step.mutable_form_q()->set_full(full);
  return step;
}

v1::Reflectors ReflectorsOf(const v1::Operand& vectors, const v1::Operand& tau) {
  v1::Reflectors q;
  *q.mutable_vectors() = vectors;
  *q.mutable_tau() = tau;
  return q;
}

// Factors A with R and the reflectors in `layout`, and checks A = Q·R, Qᴴ·Q = I, and that LAPACK
// makes the same Q of the reflectors.
Factored CheckQr(TestPool& pool, const Dense& exact, ScalarType type,
                 Layout layout = Layout::kGrid) {
  const v1::Operand stored = pool.Put(exact, type, layout);
  const Dense a = pool.Get(stored);
  const auto [m, n] = a.shape();
  const Index k = std::min(m, n);
  const auto outputs = pool.Run(In(layout, In(layout, QrStep(stored))));
  CHECK_OK(outputs);
  Factored factored{pool.Get((*outputs)[0]), ReflectorsOf((*outputs)[1], (*outputs)[2]),
                    pool.report().algorithm()};
  *factored.q.mutable_block_factors() = (*outputs)[3];
  SCOPED_TRACE(absl::StrCat(Name(type), " ", ToString(a.shape()), " by ", factored.algorithm));

  const oracle::Householder ours{pool.Get(factored.q.vectors()), pool.Get(factored.q.tau())};
  const Dense q = pool.Result(In(layout, FormStep(factored.q, /*full=*/false)));
  EXPECT_TRUE(factored.r == oracle::UpperTriangle(ours.vectors.Sub({0, 0, k, n})));
  EXPECT_LT(oracle::ColumnResidual(Product(q, factored.r), a, type), Allowed(m));
  EXPECT_LT(oracle::ColumnResidual(Product(q.After(Op::kAdjoint), q), Identity({k, k}), type),
            Allowed(m));
  EXPECT_LT(oracle::ColumnResidual(oracle::Unmqr(ours, Side::kLeft, Op::kNone, Identity({m, k})), q,
                                   type),
            Allowed(m));
  return factored;
}

// Each mode against the explicit Q, on `count` vectors.
void CheckModes(TestPool& pool, const v1::Reflectors& reflectors, ScalarType type, Index count) {
  const Dense q = pool.Result(In(Layout::kGrid, FormStep(reflectors, /*full=*/true)));
  const Index m = q.shape().rows;
  EXPECT_LT(oracle::ColumnResidual(Product(q.After(Op::kAdjoint), q), Identity({m, m}), type),
            Allowed(m));
  for (const Side side : {Side::kLeft, Side::kRight}) {
    const bool left = side == Side::kLeft;
    const Dense c = Dense::Random(left ? Shape{m, count} : Shape{count, m}, type, m);
    const v1::Operand stored = pool.Put(c, type, Layout::kGrid);
    for (const Op op : {Op::kNone, Op::kAdjoint}) {
      const Dense actual = pool.Result(In(Layout::kGrid, ApplyStep(reflectors, side, op, stored)));
      const Dense expected = left ? Product(q.After(op), c) : Product(c, q.After(op));
      EXPECT_LT(Residual(actual, expected, type, c.Norm()), Allowed(m))
          << Name(type) << " " << ToString(c.shape()) << (left ? " left" : " right")
          << (op == Op::kNone ? "" : " adjoint");
    }
  }
}

struct Kind {
  double condition;
  double norm;
};

// LAPACK's five kinds of matrix, then two that are closer still to the ends of the range.
std::vector<Kind> Kinds(ScalarType type) {
  return Dispatch(type, [&]<Scalar T>() -> std::vector<Kind> {
    using Limits = std::numeric_limits<Real<T>>;
    const double epsilon = Limits::epsilon();
    const double small = Limits::min() / epsilon / 4;
    return {{2, 1},         {1 / std::sqrt(epsilon), 1}, {0.1 / epsilon, 1},       {2, small},
            {2, 1 / small}, {2, Limits::min() * 64.0},   {2, Limits::max() / 1.25}};
  });
}

Dense Generate(Shape shape, ScalarType type, Kind kind) {
  return kind.norm * oracle::WithCondition(shape, type, kind.condition, shape.rows + shape.cols);
}

// One rank and the 2×2 grid try every type in every case. On other grids the types take turns.
std::vector<ScalarType> Types(Grid grid, size_t turn) {
  if (grid.rows == grid.cols) return {std::begin(kScalarTypes), std::end(kScalarTypes)};
  return {kScalarTypes[(turn + grid.rows) % 4]};
}

TEST_P(QrTest, EveryTypeAndSize) {
  constexpr Index kSizes[] = {0, 1, 2, 3, 5, 10, 50};
  size_t sizes = 0;
  size_t turn = GetParam().rows;
  for (const Index m : kSizes) {
    for (const Index n : kSizes) {
      for (const ScalarType type : Types(GetParam(), ++sizes)) {
        TestPool pool(GetParam());
        const Dense a = Generate({m, n}, type, Kinds(type)[++turn % 5]);
        CheckModes(pool, CheckQr(pool, a, type).q, type, kSizes[turn % 6 + (m == n ? 1 : 0)]);
      }
    }
  }
}

TEST_P(QrTest, EveryTypeConditionAndNorm) {
  for (const ScalarType type : kScalarTypes) {
    for (const Kind kind : Kinds(type)) {
      SCOPED_TRACE(absl::StrCat("condition ", kind.condition, ", norm ", kind.norm));
      TestPool pool(GetParam());
      const Factored tall = CheckQr(pool, Generate({37, 29}, type, kind), type);
      if (GetParam().rows != GetParam().cols) continue;
      CheckModes(pool, tall.q, type, 7);
      CheckQr(pool, Generate({26, 31}, type, kind), type);
    }
  }
}

TEST_P(QrTest, EveryLayoutAndWindow) {
  for (const Layout layout : kLayouts) {
    TestPool pool(GetParam());
    const ScalarType type = ScalarType::kComplex128;
    for (const Shape shape : {Shape{61, 53}, Shape{27, 58}}) {
      const Dense a = Dense::Random(shape, type, 1);
      const Dense r = CheckQr(pool, a, type, layout).r;
      const v1::Operand turned = pool.PutAs(a, type, layout, Op::kAdjoint, {2, 5});
      EXPECT_LT(Residual(pool.Result(QrStep(turned, /*r_only=*/true)), r, type, a.Norm()), 1e3);
    }
  }
}

// Leaves of the width that real pools use, and enough vectors for every form of the update.
TEST_P(QrTest, FullWidthLeaves) {
  const bool gpu = TestDevice().profile().lanes > 1;
  const Shape shape = gpu ? Shape{590, 530} : Shape{150, 135};
  for (const ScalarType type : Types(GetParam(), 0)) {
    TestPool pool(GetParam(), gpu ? 64 : 32);
    const Factored factored = CheckQr(pool, Dense::Random(shape, type, 2), type);
    CheckModes(pool, factored.q, type, 2 * shape.cols * GetParam().cols);
  }
}

// So many vectors that they are updated in several chunks, whose sums overlap.
TEST_P(QrTest, ManyVectors) {
  if (GetParam() != Grid{2, 1} || !TestDevice().host_accessible())
    GTEST_SKIP() << "one CPU grid is enough";
  TestPool pool(GetParam());
  const oracle::Householder lapack = oracle::Geqrf(Dense::Random({24, 24}, kDouble, 8));
  const v1::Operand vectors = pool.Put(lapack.vectors, kDouble, Layout::kGrid);
  const v1::Reflectors q = ReflectorsOf(vectors, pool.Put(lapack.tau, kDouble, Layout::kGrid));
  const Dense c = Dense::Random({24, UpdateChunk(pool.shape(), 24, true) + 5}, kDouble, 9);
  const v1::Step step = ApplyStep(q, Side::kLeft, Op::kNone, pool.Put(c, kDouble, Layout::kGrid));
  EXPECT_LT(Residual(pool.Result(In(Layout::kGrid, step)),
                     oracle::Unmqr(lapack, Side::kLeft, Op::kNone, c), kDouble, c.Norm()),
            kMaxRatio);
}

TEST_P(QrTest, TheReportNamesTheMethodThatWasNeeded) {
  if (GetParam().cols > 1) GTEST_SKIP() << "a tall layout ignores the grid";
  const bool gpu = TestDevice().profile().lanes > 1;
  for (const ScalarType type : Types(GetParam(), 0)) {
    TestPool pool(GetParam(), 32);
    const auto method = [&](double condition) {
      const Shape shape{gpu ? 9000 : 1100, IsComplex(type) ? 32 : 64};
      return CheckQr(pool, oracle::WithCondition(shape, type, condition, 3), type, Layout::kTall)
          .algorithm;
    };
    const bool single = RealType(type) == ScalarType::kFloat32;
    EXPECT_EQ(method(1.2), "cholesky-qr");
    EXPECT_EQ(method(single ? 1e2 : 1e6), "cholesky-qr2");
    EXPECT_EQ(method(single ? 1e6 : 1e12), "shifted-cholesky-qr");
  }
}

// Their rounding errors are as regular as they are, and would never give them full rank.
TEST_P(QrTest, TallMatricesOfLowRankNeedNoTsqr) {
  if (GetParam().cols > 1) GTEST_SKIP() << "a tall layout ignores the grid";
  for (const ScalarType type : Types(GetParam(), 0)) {
    TestPool pool(GetParam(), 32);
    const Shape shape{700, 20};
    Dense one_hot(shape);
    Dense holes = Dense::Random(shape, type, 1);
    for (Index i = 0; i < shape.rows; ++i) {
      one_hot(i, 0) = one_hot(i, 1 + i % 5) = one_hot(i, 10 + i % 7) = 1;
      holes(i, 0) = holes(i, 11) = holes(i, 12) = 0;
      holes(i, 5) = 1024.0 * holes(i, 4);
    }
    Dense repeated = Identity(shape);
    std::swap(repeated(19, 19), repeated(0, 19));
    for (const Dense& a : {one_hot, holes, repeated, Dense(shape, 0), Dense(shape, 1)}) {
      EXPECT_EQ(CheckQr(pool, a, type, Layout::kTall).algorithm, "shifted-cholesky-qr");
    }
    const double unit = RealType(type) == kDouble ? 0x1p-600 : 0x1p-80;
    EXPECT_EQ(CheckQr(pool, unit * holes, type, Layout::kTall).algorithm, "tsqr");
  }
}

TEST_P(QrTest, AwkwardMatrices) {
  for (const ScalarType type : Types(GetParam(), 1)) {
    TestPool pool(GetParam());
    const Dense random = Dense::Random({30, 27}, type, 4);
    Dense holes = random;
    Dense graded = random;
    Dense kahan(random.shape());
    const double extreme = RealType(type) == kDouble ? 1e200 : 1e25;
    for (Index i = 0; i < 30; ++i) {
      holes(i, 0) = holes(i, 9) = 0;
      holes(i, 3) = holes(i, 2);
      for (Index j = 0; j < 27; ++j) {
        graded(i, j) *= std::pow(extreme, j % 3 - 1);
        if (i <= j) kahan(i, j) = std::pow(0.6, i) * (i == j ? 1 : -0.8);
      }
    }
    for (const Dense& a : {holes, graded, kahan, oracle::UpperTriangle(random), Identity({30, 27}),
                           Dense({30, 27}, 0), Dense({30, 27}, 1), Dense{{1, 2}, {2, 4}, {3, 6}}}) {
      CheckQr(pool, a, type);
    }
  }
}

TEST_P(QrTest, NormsWhoseSquaresAreOutOfRange) {
  TestPool pool(GetParam());
  for (const double unit : {1e200, 1e-200}) {
    const Dense r = CheckQr(pool, Dense{{3 * unit}, {4 * unit}}, kDouble).r;
    EXPECT_DOUBLE_EQ(r(0, 0).real(), -5 * unit);
  }
  const double tiny = std::numeric_limits<double>::denorm_min();
  const v1::Operand a = pool.Put(Dense{{3 * tiny}, {4 * tiny}}, kDouble, Layout::kGrid);
  EXPECT_EQ(pool.Result(QrStep(a, /*r_only=*/true)), Dense({1, 1}, -5 * tiny));
}

// A plain float32 sum of these squares would be off in the third digit.
TEST_P(QrTest, Float32WithTwentyMillionRows) {
  if (GetParam().cols > 1) GTEST_SKIP() << "a tall layout ignores the grid";
  constexpr Index kRows = 20'000'000;
  constexpr ScalarType kFloat = ScalarType::kFloat32;
  TestPool pool(GetParam(), 256);
  Context ctx(pool.rank().device, pool.rank().communicator, pool.shape(), pool.signals());
  const auto a = ctx.Allocate(kFloat, ctx.pool().Distribute({kRows, 2}, Layout::kTall));
  const auto small = ctx.Allocate(kFloat, Shape{2, 3});
  const auto r = ctx.Allocate(kFloat, ctx.pool().Distribute({2, 2}, Layout::kReplicated));
  ASSERT_TRUE(a.ok() && small.ok() && r.ok());
  ctx.stream().Fill(0.1, a->local());
  ctx.stream().Fill(0.7, a->view().Sub({0, 1, kRows / 2, 1}).local);
  ASSERT_TRUE(Qr(ctx, a->view(), small->local().Cols(0, 1), small->local().Cols(1, 2)).ok());
  ASSERT_TRUE(ExtractR(ctx, {a->view()}, r->view()).ok());
  float values[4] = {};
  ctx.stream().CopyToHost(r->local().data, values, sizeof values);
  ASSERT_TRUE(ctx.stream().Synchronize().ok());
  const double root = std::sqrt(kRows);
  EXPECT_NEAR(std::abs(values[0]) / root, 0.1, 1e-6);
  EXPECT_NEAR(std::abs(values[2]) / root, 0.4, 4e-6);
  EXPECT_NEAR(std::abs(values[3]) / root, 0.3, 3e-6);
}

// Some τ are 0, there may be fewer τ than columns, and NaN lies wherever nothing may be read.
TEST_P(QrTest, AppliesLapacksReflectorsFromAnyStorage) {
  std::mt19937 engine(GetParam().rows * 10 + GetParam().cols);
  const auto below = [&](Index end) { return static_cast<Index>(engine() % end); };
  for (int round = 0; round < 80; ++round) {
    TestPool pool(GetParam());
    const ScalarType type = kScalarTypes[below(4)];
    const auto put = [&](const Dense& matrix) {
      return pool.PutAs(matrix, type, kLayouts[below(4)], kOps[below(3)],
                        below(2) ? Shape{} : Shape{below(8), below(8)});
    };
    const Shape shape{1 + below(70), 1 + below(70)};
    oracle::Householder lapack = oracle::Geqrf(Dense::Random(shape, type, round));
    if (round % 4 == 0) lapack.tau = lapack.tau.Sub({0, 0, below(lapack.tau.shape().rows), 1});
    for (Index i = round % 5; i < lapack.tau.shape().rows; i += 7) lapack.tau(i, 0) = 0;
    Dense poisoned = lapack.vectors;
    for (Index j = 0; j < shape.cols; ++j) {
      for (Index i = 0; i <= std::min(j, shape.rows - 1); ++i) poisoned(i, j) = NAN;
    }
    const v1::Operand vectors = put(poisoned);
    v1::Reflectors q = ReflectorsOf(vectors, put(lapack.tau));
    if (below(2)) {
      v1::Step build;
      *build.mutable_block_factors()->mutable_q() = q;
      const auto built = pool.Run(In(kLayouts[below(4)], build));
      ASSERT_TRUE(built.ok()) << built.status();
      *q.mutable_block_factors() = built->front();
    }
    const Side side = below(2) ? Side::kLeft : Side::kRight;
    const Op op = below(2) ? Op::kNone : Op::kAdjoint;
    const Dense c = Dense::Random(
        Apply(side == Side::kLeft ? Op::kNone : Op::kTranspose, {shape.rows, 1 + below(20)}), type,
        5);
    const v1::Step step = ApplyStep(q, side, op, put(c));
    EXPECT_LT(Residual(pool.Result(In(kLayouts[below(4)], step)),
                       oracle::Unmqr(lapack, side, op, c), type, c.Norm()),
              kMaxRatio)
        << "round " << round;
  }
}

void ExpectError(const absl::Status& status, absl::StatusCode code, const std::string& words) {
  EXPECT_EQ(status.code(), code) << status;
  EXPECT_NE(status.message().find(words), std::string::npos) << status;
}

TEST_P(QrTest, NonFiniteInputIsAnErrorOnAllRanks) {
  TestPool pool(GetParam());
  for (const ScalarType type : kScalarTypes) {
    for (const double bad : {NAN, -INFINITY}) {
      Dense a = Dense::Random({11, 40}, type, 6);
      a(4, 38) = IsComplex(type) ? Coefficient(1, bad) : bad;
      ExpectError(
          pool.Run(In(Layout::kGrid, In(Layout::kGrid, QrStep(pool.Put(a, type, Layout::kGrid)))))
              .status(),
          absl::StatusCode::kInvalidArgument, "row 4, column 38");
    }
  }
  const v1::Operand huge = pool.Put(Dense({9, 1}, 1e308), kDouble, Layout::kTall);
  ExpectError(pool.Run(In(Layout::kTall, In(Layout::kTall, QrStep(huge)))).status(),
              absl::StatusCode::kOutOfRange, "column 0");
}

// The two matrices differ only in their last column that has a reflector.
TEST_P(QrTest, PartsOfTwoFactorizationsAreRefused) {
  int round = 0;
  for (const ScalarType type : kScalarTypes) {
    TestPool pool(GetParam());
    const Shape shape{30, ++round % 2 == 0 ? 30 : 27};
    Dense a = Dense::Random(shape, type, 1);
    const auto ours = pool.Run(QrStep(pool.Put(a, type, Layout::kGrid)));
    a(29, std::min<Index>(28, shape.cols - 1)) += 3;
    const auto theirs = pool.Run(QrStep(pool.Put(a, type, Layout::kGrid)));
    ASSERT_TRUE(ours.ok() && theirs.ok());
    const v1::Operand vectors =
        pool.PutAs(pool.Get((*ours)[1]), type, kLayouts[round % 4], kOps[round % 3], {1, 2});
    const auto refused = [&](const v1::Reflectors& q, const std::string& words) {
      ExpectError(pool.Run(FormStep(q, /*full=*/false)).status(),
                  absl::StatusCode::kInvalidArgument, words);
    };
    v1::Reflectors q = ReflectorsOf(vectors, (*theirs)[2]);
    refused(q, "tau does not belong");
    *q.mutable_block_factors() = (*theirs)[3];
    refused(q, "tau does not belong");
    *q.mutable_tau() = (*ours)[2];
    refused(q, "block_factors does not belong");
    Dense tau = pool.Get((*ours)[2]);
    tau(3, 0) *= 1.01;
    refused(ReflectorsOf(vectors, pool.Put(tau, type, Layout::kTall)), "for reflector 3");
    tau(3, 0) = NAN;
    refused(ReflectorsOf(vectors, pool.Put(tau, type, Layout::kTall)), "or its tau holds NaN");
  }
}

TEST_P(QrTest, WrongShapesAreRefusedWithBothShapes) {
  TestPool pool(GetParam());
  const auto put = [&](Shape shape) { return pool.Put(Dense(shape), kDouble, Layout::kGrid); };
  const auto refused = [&](const v1::Reflectors& q, Side side, Shape c, const std::string& words) {
    ExpectError(pool.Run(ApplyStep(q, side, Op::kNone, put(c))).status(),
                absl::StatusCode::kInvalidArgument, words);
  };
  refused(ReflectorsOf(put({3, 2}), put({3, 1})), Side::kLeft, {3, 3}, "3×2 but tau is 3×1");
  refused(ReflectorsOf(put({3, 2}), put({1, 2})), Side::kLeft, {3, 3}, "3×2 but tau is 1×2");
  v1::Reflectors q = ReflectorsOf(put({3, 2}), put({2, 1}));
  refused(q, Side::kLeft, {4, 3}, "Q is 3×3, but C is 4×3");
  refused(q, Side::kRight, {3, 4}, "Q is 3×3, but C is 3×4");
  *q.mutable_block_factors() = put({3, 2});
  refused(q, Side::kLeft, {3, 3}, "block_factors is 3×2");
}

TEST_P(QrTest, CancellationStopsAllRanks) {
  TestPool pool(GetParam());
  const Dense a = Dense::Random({80, 80}, kDouble, 7);
  const v1::Operand stored = pool.Put(a, kDouble, Layout::kGrid);
  {
    Context ctx(pool.rank().device, pool.rank().communicator, pool.shape(), pool.signals());
    const auto shard = pool.rank().shards.Find(stored.id());
    const auto tau = ctx.Allocate(kDouble, Shape{80, 1});
    const auto factors = ctx.Allocate(kDouble, BlockFactorsShape(ctx.pool(), 80));
    ASSERT_TRUE(shard.ok() && tau.ok() && factors.ok());
    pool.signals().cancel = ctx.rank() == 0;
    EXPECT_TRUE(absl::IsCancelled(
        Qr(ctx, (*shard)->view(ctx.pool(), ctx.rank()), tau->local(), factors->local()).status()));
  }
  pool.signals().cancel = false;
  CheckQr(pool, a, kDouble);
}

INSTANTIATE_ON_ALL_GRIDS(QrTest);

}  // namespace
}  // namespace tilewise
