#include <cmath>
#include <random>

#include "absl/strings/match.h"
#include "tests/product/multiply_step.h"
#include "worker/linalg/product/large_product.h"

namespace tilewise {
namespace {

using EmulationTest = GridTest;

constexpr ScalarType kDouble = ScalarType::kFloat64;

// Integers of so many bits, which `type` holds exactly.
Dense Integers(Shape shape, ScalarType type, int bits, uint64_t seed) {
  std::mt19937_64 engine(seed);
  const auto draw = [&] {
    return static_cast<double>(static_cast<int64_t>(engine()) >> (63 - bits));
  };
  Dense matrix(shape);
  for (Index j = 0; j < shape.cols; ++j) {
    for (Index i = 0; i < shape.rows; ++i) matrix(i, j) = {draw(), IsComplex(type) ? draw() : 0};
  }
  return matrix;
}

int BitsOf(ScalarType type) { return RealType(type) == kDouble ? 52 : 23; }

// Of matrices of integers, rounded once.
Dense Exact(const Dense& a, const Dense& b, ScalarType type) {
  const auto wide = [](double x) { return __int128_t{static_cast<int64_t>(x)}; };
  const auto rounded = [&](__int128_t x) {
    return RealType(type) == kDouble ? static_cast<double>(x) : static_cast<float>(x);
  };
  Dense c({a.shape().rows, b.shape().cols});
  for (Index j = 0; j < c.shape().cols; ++j) {
    for (Index i = 0; i < c.shape().rows; ++i) {
      __int128_t re = 0;
      __int128_t im = 0;
      for (Index l = 0; l < a.shape().cols; ++l) {
        re += wide(a(i, l).real()) * wide(b(l, j).real()) -
              wide(a(i, l).imag()) * wide(b(l, j).imag());
        im += wide(a(i, l).real()) * wide(b(l, j).imag()) +
              wide(a(i, l).imag()) * wide(b(l, j).real());
      }
      c(i, j) = {rounded(re), rounded(im)};
    }
  }
  return c;
}

struct Outcome {
  Dense product;
  Arithmetic arithmetic;
};

// A·B on this rank alone, at the type's own accuracy, in the smallest tiles.
Outcome Emulate(const Dense& a, const Dense& b, ScalarType type, Op op_a = Op::kNone,
                Op op_b = Op::kNone) {
  TestPool pool(TestGrids().front());
  const auto local = [&](const v1::Operand& matrix) {
    return (*pool.rank().shards.Find(matrix.id()))->local;
  };
  const v1::Operand c =
      pool.Put(Dense({a.shape().rows, b.shape().cols}, NAN), type, Layout::kReplicated);
  Context ctx(pool.rank().device, pool.rank().communicator, pool.shape(), pool.signals());
  ctx.arithmetic() = {.precision = Precision::Emulated(), .only_if_faster = false};
  LargeProduct(ctx, op_a, op_b, 1, local(pool.PutAs(a, type, Layout::kReplicated, op_a)),
               local(pool.PutAs(b, type, Layout::kReplicated, op_b)), 0, local(c));
  return {pool.Get(c), ctx.arithmetic()};
}

TEST(Emulation, IsAsAccurateAsOneRoundingOfTheTerms) {
  uint64_t seed = 0;
  for (const ScalarType type : kScalarTypes) {
    for (const auto [m, n, k] :
         {ProductSizes{1, 1, 1}, {35, 17, 130}, {3, 2, 4200}, {1, 2, 33000}}) {
      const Dense a = Integers({m, k}, type, BitsOf(type), ++seed);
      const Dense b = Integers({k, n}, type, BitsOf(type), ++seed);
      const Outcome outcome = Emulate(a, b, type, kOps[seed % 3], kOps[seed / 3 % 3]);
      EXPECT_EQ(outcome.arithmetic.ran, "emulated") << outcome.arithmetic.fallback;
      EXPECT_LE(outcome.arithmetic.most_moduli, 16);
      EXPECT_LT(Residual(outcome.product, Exact(a, b, type), type, a.Norm() * b.Norm()), 1)
          << Name(type) << " " << m << "×" << n << "×" << k;
    }
  }
}

TEST(Emulation, ScalesEachRowAndColumnByItself) {
  const Dense a{{0x3p400, 0x5p400}, {0x7p-400, 0x1p-400}, {0, 0}};
  const Dense b{{0x1p-500, 0x3p300}, {0x2p-500, -0x1p300}};
  const Outcome outcome = Emulate(a, b, kDouble);
  EXPECT_EQ(outcome.arithmetic.ran, "emulated");
  EXPECT_EQ(outcome.product, a * b);
}

TEST(Emulation, ParallelLinesReachTheSystemsEdge) {
  for (const double size : {1.0, 1.1, 1.4, 1.9999}) {
    const Dense a({2, 64}, size);
    EXPECT_LT(Residual(Emulate(a, -1 * a.After(Op::kTranspose), kDouble).product,
                       Dense({2, 2}, -64 * size * size), kDouble, 128 * size * size),
              4);
  }
}

TEST(Emulation, LeavesWhatItCannotTakeToNativeArithmetic) {
  const Outcome wide = Emulate({{1e30, 1}}, {{1e-30}, {1}}, kDouble);
  EXPECT_EQ(wide.arithmetic.ran, "");
  EXPECT_TRUE(absl::StrContains(wide.arithmetic.fallback, "exponents"));
  EXPECT_NEAR(wide.product(0, 0).real(), 2, 1e-15);
  EXPECT_EQ(Emulate({{0x1p-1074, 0x1p-1074}}, {{0x1p100}, {0x1p100}}, kDouble).product,
            Dense({1, 1}, 0x1p-973));

  const Outcome infinite = Emulate({{HUGE_VAL, 1}, {1, 1}}, {{1}, {1}}, kDouble);
  EXPECT_TRUE(absl::StrContains(infinite.arithmetic.fallback, "infinity"));
  EXPECT_EQ(infinite.product, (Dense{{HUGE_VAL}, {2}}));
  EXPECT_TRUE(std::isnan(Emulate({{1, 1}}, {{NAN}, {1}}, kDouble).product(0, 0).real()));
}

TEST_P(EmulationTest, StatedBitsBoundTheError) {
  for (const ScalarType type : {kDouble, ScalarType::kComplex128}) {
    TestPool pool(GetParam());
    const Dense a = Dense::Random({19, 23}, type, 1);
    const Dense b = Dense::Random({23, 17}, type, 2);
    v1::Step step =
        MultiplyStep(1, pool.Put(a, type, Layout::kGrid), pool.Put(b, type, Layout::kGrid), 0, {});
    step.mutable_multiply()->set_verify(true);
    for (const int bits : {10, 30}) {
      *step.mutable_precision() = ToProto(Precision::Emulated(bits));
      const double error = (pool.Result(step) - a * b).Norm() / (a.Norm() * b.Norm());
      EXPECT_LT(error, std::ldexp(1, -bits));
      EXPECT_GT(error, std::ldexp(1, -bits - 8));
      EXPECT_EQ(pool.report().precision(), "emulated");
    }
  }
}

v1::Step Reproducible(v1::Step step) {
  step.mutable_multiply()->set_reproducible(true);
  return step;
}

TEST_P(EmulationTest, AReproducibleProductIsRoundedOnce) {
  std::mt19937 engine(GetParam().rows * 10 + GetParam().cols);
  const auto below = [&](int end) { return static_cast<Index>(engine() % end); };
  for (int round = 0; round < 12; ++round) {
    TestPool pool(GetParam(), 2 + below(4));
    const ScalarType type = kScalarTypes[round % 4];
    const Index k = below(40);
    const Dense a = Integers({below(40), k}, type, BitsOf(type), engine());
    const Dense b = Integers({k, below(40)}, type, BitsOf(type), engine());
    const auto put = [&](const Dense& matrix) {
      const Layout layout = kLayouts[below(4)];
      return pool.PutAs(matrix, type, layout, kOps[below(3)], {2, 1});
    };
    const v1::Operand left = put(a);
    const v1::Operand right = put(b);
    const auto small_tiles = [&](v1::StepPlan& plan) {
      if (round % 3 == 0) plan.set_residue_bytes_per_rank(0);
    };
    EXPECT_EQ(pool.Result(Reproducible(MultiplyStep(1, left, right, 0, {}, kLayouts[below(4)])),
                          small_tiles),
              Exact(a, b, type))
        << "round " << round;
    EXPECT_EQ(pool.report().precision(), "reproducible");
  }
}

TEST_P(EmulationTest, ReproducibleEdgeCases) {
  TestPool pool(GetParam());
  const auto put = [&](const Dense& matrix) { return pool.Put(matrix, kDouble, Layout::kGrid); };
  const auto product = [&](const Dense& a, const Dense& b) {
    const v1::Operand left = put(a);
    return pool.Result(Reproducible(MultiplyStep(1, left, put(b), 0, {})));
  };
  const Dense ones({3, 1}, 1);
  EXPECT_EQ(product({{1e30, 1, -1e30}}, ones), Dense({1, 1}, 1));
  EXPECT_EQ(product({{1, 0x1p-53, 0}, {1, 0x1p-53, 0x1p-250}, {1, 0x3p-53, 0}}, ones),
            (Dense{{1}, {1 + 0x1p-52}, {1 + 0x1p-51}}));
  EXPECT_EQ(product({{0x3p-1074}, {0x1p-1074}}, {{0.5}}), (Dense{{0x2p-1074}, {0}}));
  EXPECT_EQ(product({{0x1p1000}}, {{-0x1p1000}}), Dense({1, 1}, -HUGE_VAL));

  const v1::Operand poison = put(Dense({3, 3}, NAN));
  EXPECT_EQ(pool.Result(Reproducible(MultiplyStep(0, poison, poison, 2, put(Dense({3, 3}, 4))))),
            Dense({3, 3}, 8));
  const v1::Operand column = put(ones);
  const absl::Status nan = pool.Run(Reproducible(MultiplyStep(1, poison, column, 0, {}))).status();
  EXPECT_TRUE(absl::IsInvalidArgument(nan) && absl::StrContains(nan.message(), "A has NaN")) << nan;
  v1::Step wide = Reproducible(MultiplyStep(1, put({{1, 1, 0x1p-400}}), column, 0, {}));
  const absl::Status refused = pool.Run(wide).status();
  EXPECT_TRUE(absl::StrContains(refused.message(), "spans 401 bits")) << refused;
  *wide.mutable_precision() = ToProto(Precision::Emulated(64));
  EXPECT_EQ(pool.Result(wide), Dense({1, 1}, 2));
}

// The residue 128 of the modulus 256 gives the largest product of bytes.
TEST(Emulation, ALongReproducibleSumDoesNotOverflow) {
  TestPool pool(TestGrids().front(), 1024);
  constexpr Index kLength = 140'000;
  Dense a({1, kLength}, 128);
  a(0, 0) = 1;
  const v1::Operand row = pool.Put(a, kDouble, Layout::kReplicated);
  Dense b({kLength, 1}, 3 * 128);
  b(0, 0) = 1;
  const v1::Operand column = pool.Put(b, kDouble, Layout::kReplicated);
  EXPECT_EQ(pool.Result(Reproducible(MultiplyStep(1, row, column, 0, {}))), a * b);
}

INSTANTIATE_ON_ALL_GRIDS(EmulationTest);

}  // namespace
}  // namespace tilewise
