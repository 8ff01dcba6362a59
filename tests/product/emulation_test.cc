#include <cmath>
#include <functional>
#include <random>
#include <string>

#include "absl/strings/match.h"
#include "core/plan/step_traits.h"
#include "core/product/emulation.h"
#include "tests/product/multiply_step.h"
#include "worker/linalg/panel_pairs.h"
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

View Local(TestPool& pool, const v1::Operand& matrix) {
  return (*pool.rank().shards.Find(matrix.id()))->local;
}

struct Outcome {
  Dense product;
  Arithmetic arithmetic;
};

struct Scaling {
  Coefficient alpha = 1;
  Coefficient beta = 0;
  Coefficient c = NAN;  // every element
};

// α·A·B + β·C on this rank alone, at the type's own accuracy, in the smallest tiles.
Outcome Emulate(const Dense& a, const Dense& b, ScalarType type, Op op_a = Op::kNone,
                Op op_b = Op::kNone, Scaling scaling = {}) {
  TestPool pool(TestGrids().front());
  const v1::Operand c =
      pool.Put(Dense({a.shape().rows, b.shape().cols}, scaling.c), type, Layout::kReplicated);
  Context ctx(pool.rank().device, pool.rank().communicator, pool.shape(), pool.signals());
  ctx.arithmetic() = {.precision = Precision::Emulated(), .only_if_faster = false};
  LargeProduct(
      ctx, op_a, op_b, scaling.alpha, Local(pool, pool.PutAs(a, type, Layout::kReplicated, op_a)),
      Local(pool, pool.PutAs(b, type, Layout::kReplicated, op_b)), scaling.beta, Local(pool, c));
  return {pool.Get(c), ctx.arithmetic()};
}

Dense Tabulate(Shape shape, const std::function<Coefficient(Index, Index)>& element) {
  Dense matrix(shape);
  for (Index j = 0; j < shape.cols; ++j) {
    for (Index i = 0; i < shape.rows; ++i) matrix(i, j) = element(i, j);
  }
  return matrix;
}

// The same with its columns, or its rows, repeated until their sums are long enough to be emulated.
Outcome EmulateRepeated(const Dense& a, const Dense& b) {
  const auto [m, k] = a.shape();
  const Index length = k * kLeastEmulatedDepth;
  return Emulate(Tabulate({m, length}, [&](Index i, Index l) { return a(i, l % k); }),
                 Tabulate({length, b.shape().cols}, [&](Index l, Index j) { return b(l % k, j); }),
                 kDouble, Op::kNone, Op::kNone, {.alpha = 1.0 / kLeastEmulatedDepth});
}

// The largest error of an entry over the bound that the docs state, with sums of 113 bits.
double ShareOfBound(const Dense& a, const Dense& b, Scaling scaling, const Dense& product) {
  using Quad = __float128;
  const auto [alpha, beta, c] = scaling;
  const Index k = a.shape().cols;
  double worst = 0;
  for (const Rect entry : Windows(product.shape(), {1, 1})) {
    Quad re = 0;
    Quad im = 0;
    Quad sizes = 0;
    for (Index l = 0; l < k; ++l) {
      const Coefficient x = a(entry.row, l);
      const Coefficient y = b(l, entry.col);
      re += Quad{x.real()} * y.real() - Quad{x.imag()} * y.imag();
      im += Quad{x.real()} * y.imag() + Quad{x.imag()} * y.real();
      sizes += Quad{std::abs(x)} * std::abs(y);
    }
    const Coefficient got = product(entry.row, entry.col);
    const Quad off_re = alpha.real() * re - alpha.imag() * im + Quad{beta.real()} * c.real() -
                        Quad{beta.imag()} * c.imag() - got.real();
    const Quad off_im = alpha.real() * im + alpha.imag() * re + Quad{beta.real()} * c.imag() +
                        Quad{beta.imag()} * c.real() - got.imag();
    const Quad bound =
        ((6 * std::sqrt(k) + 5) * std::abs(alpha) * sizes + 6 * std::abs(beta * c)) * 0x1p-53 +
        Quad{2 * std::abs(alpha) + 3} * 0x1p-1074;
    const double share =
        std::hypot(static_cast<double>(off_re / bound), static_cast<double>(off_im / bound));
    worst = std::isnan(share) ? HUGE_VAL : std::max(worst, share);
  }
  return worst;
}

TEST(Emulation, IsAsAccurateAsOneRoundingOfTheTerms) {
  uint64_t seed = 0;
  for (const ScalarType type : kScalarTypes) {
    for (const auto [m, n, k] :
         {ProductSizes{1, 1, 64}, {35, 17, 130}, {3, 2, 4200}, {1, 2, 33000}}) {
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
  const Dense b{{0x1p-450, 0x3p300}, {0x2p-450, -0x1p300}};
  const Outcome outcome = EmulateRepeated(a, b);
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

TEST(Emulation, KeepsItsBoundOnHardInput) {
  if (TestGrids().front().ranks() > 1) GTEST_SKIP();
  using namespace std::complex_literals;
  using Element = std::function<double(Index line, Index l)>;
  std::mt19937_64 engine(1);
  std::normal_distribution<double> draw;
  const auto normal = [&](double scale) -> Element {
    return [&, scale](Index, Index) { return scale * draw(engine); };
  };
  const auto graded = [&](Index, Index) { return draw(engine) * std::exp(draw(engine)); };
  // Small elements, which all round the same way, meet large ones.
  const auto alternating = [](Index parity, double small) -> Element {
    return [=](Index line, Index l) { return l % 2 == parity ? 1 : small * (1 + line / 7.0); };
  };
  const struct {
    const char* name;
    Element a;
    Element b;
  } inputs[] = {
      {"normal", normal(1), normal(1)},
      {"graded", graded, graded},
      {"equal", [](Index line, Index) { return 0.1 + line; }, [](Index, Index) { return 1 / 3.0; }},
      {"alternating", alternating(0, 0.1), alternating(1, 0.1)},
      {"widely alternating", alternating(0, 0.03), alternating(1, 0.03)},
      {"one large", [&](Index line, Index l) { return l == line ? 300 : 5 + draw(engine); },
       normal(1)},
      {"cancelling", [](Index line, Index l) { return std::sin(line + 1 + l / 2); },
       [&](Index, Index l) { return (l % 2 == 0 ? 1 : -1) + 1e-9 * draw(engine); }},
      {"subnormal terms", [&](Index, Index l) { return l % 9 == 0 ? 0x3p-1074 : draw(engine); },
       normal(1)},
      {"tiny", normal(0x1p-475), normal(0x1p-475)},
      {"huge", normal(0x1p490), normal(0x1p490)}};
  for (const auto& [name, left, right] : inputs) {
    for (const Index k : {kLeastEmulatedDepth, Index{4100}}) {
      for (const ScalarType type : {kDouble, ScalarType::kComplex128}) {
        const Coefficient turn = IsComplex(type) ? 0.6 + 0.8i : 1;
        const Dense a = Tabulate({3, k}, [&](Index i, Index l) { return turn * left(i, l); });
        const Dense b = Tabulate({k, 2}, [&](Index l, Index j) { return turn * right(j, l); });
        for (const Scaling scaling : {Scaling{1, 0, 0},
                                      {-0.3 * turn, 1.7 * turn, 0.9 * turn},
                                      {0x1p-110 / 3 * turn, 0, 0}}) {
          const Outcome outcome = Emulate(a, b, type, Op::kNone, Op::kNone, scaling);
          EXPECT_EQ(outcome.arithmetic.ran, "emulated") << name << ", " << k;
          EXPECT_LT(ShareOfBound(a, b, scaling, outcome.product), 1) << name << ", " << k;
        }
      }
    }
  }
}

TEST(Emulation, TheOverlapOfUnevenLinesIsALowerBound) {
  // The lines (x, 1) and (1, x) reach it.
  for (const double x : {1.0, 0.5, 0.01}) {
    const double uneven = std::max(0.0, 1 - (1 + x) / std::sqrt(2 * (1 + x * x)));
    const double overlap = 2 * x / (1 + x * x);
    EXPECT_LE(OverlapOfUnevenLines(uneven, uneven), overlap);
    EXPECT_GT(OverlapOfUnevenLines(uneven, uneven), overlap - 1e-6);
  }
}

TEST(Emulation, LeavesWhatItCannotTakeToNativeArithmetic) {
  const Outcome wide = EmulateRepeated({{1e30, 1}}, {{1e-30}, {1}});
  EXPECT_EQ(wide.arithmetic.ran, "");
  EXPECT_TRUE(absl::StrContains(wide.arithmetic.fallback, "exponents"));
  EXPECT_NEAR(wide.product(0, 0).real(), 2, 1e-14);
  for (const double size : {0x1p-1074, 0x1p-600, 0x1p600}) {
    const Outcome extreme = EmulateRepeated({{size, size}}, {{0x1p100}, {0x1p100}});
    EXPECT_EQ(extreme.arithmetic.ran, "");
    EXPECT_EQ(extreme.product, Dense({1, 1}, size * 0x1p101));
  }
  EXPECT_EQ(Emulate({{1, 1}}, {{1}, {1}}, kDouble).arithmetic.ran, "");

  const Outcome infinite = EmulateRepeated({{HUGE_VAL, 1}, {1, 1}}, {{1}, {1}});
  EXPECT_TRUE(absl::StrContains(infinite.arithmetic.fallback, "infinity"));
  EXPECT_EQ(infinite.product, (Dense{{HUGE_VAL}, {2}}));
  EXPECT_TRUE(std::isnan(EmulateRepeated({{1, 1}}, {{NAN}, {1}}).product(0, 0).real()));
}

TEST(Emulation, ATriangleLeavesTheOtherAlone) {
  constexpr Index kOrder = 75;
  constexpr Index kDepth = 70;
  for (const ScalarType type : {kDouble, ScalarType::kComplex128}) {
    const Dense a = Integers({kOrder, kDepth}, type, 20, 1);
    for (const auto& [op_a, op_b] : {std::pair{Op::kNone, Op::kAdjoint},
                                     {Op::kAdjoint, Op::kNone},
                                     {Op::kTranspose, Op::kNone}}) {
      const Dense whole = a * a.After(op_a == Op::kNone ? op_b : op_a);
      for (const int64_t bytes : {0, 300'000, 1 << 30}) {
        TestPool pool(TestGrids().front());
        const v1::Operand c = pool.Put(Dense({kOrder, kOrder}, 3), type, Layout::kReplicated);
        Context ctx(pool.rank().device, pool.rank().communicator, pool.shape(), pool.signals());
        ctx.arithmetic() = {
            .precision = Precision::Emulated(), .residue_bytes = bytes, .only_if_faster = false};
        EXPECT_TRUE(EmulateLowerProduct(ctx, op_a, op_b, -1,
                                        Local(pool, pool.PutAs(a, type, Layout::kReplicated, op_a)),
                                        2, Local(pool, c)));
        EXPECT_EQ(ctx.arithmetic().ran, "emulated");
        EXPECT_TRUE(pool.Get(c) ==
                    Tabulate(whole.shape(),
                             [&](Index i, Index j) { return i < j ? 3 : 6.0 - whole(i, j); }))
            << Name(type) << " in " << bytes << " bytes";
      }
    }
  }
}

// A pool whose rates say that emulation always wins.
class EmulatingPool : public TestPool {
 public:
  explicit EmulatingPool(Grid grid) : TestPool(grid, 16) {
    rank().pool.device.tensor_cores = true;
    rank().pool.rates = {1e-6, 1e15, 1e3, 1e12, 1e3, 1e15};
  }

  // The bound on the workspace is for the most moduli, so it is not close.
  Dense Result(const v1::Step& step) {
    return TestPool::Result(step, [&](const v1::StepPlan& made) { plan = made; });
  }

  v1::StepPlan plan;
};

TEST_P(EmulationTest, TheDefaultEmulatesDoublesWhereThatWinsAndFits) {
  Dense a = Integers({70, 400}, kDouble, 10, 1);
  const Dense b = Integers({400, 80}, kDouble, 10, 2);
  const auto ran = [&](const std::function<void(PoolShape&, v1::Step&)>& change,
                       ScalarType type = kDouble) {
    EmulatingPool pool(GetParam());
    v1::Step step = MultiplyStep(1, pool.Put(a, type, Layout::kGrid),
                                 pool.Put(b, type, Layout::kGrid), 0, {}, Layout::kGrid);
    change(pool.rank().pool, step);
    EXPECT_LT(Residual(pool.Result(step), a * b, type, a.Norm() * b.Norm()), 1);
    std::string first = pool.report().precision();
    EXPECT_EQ(first.empty(), pool.plan.residue_bytes_per_rank() == 0);

    // A replay keeps the choice, even though the default would now be the other. On several ranks,
    // short memory would also narrow the panels.
    if (GetParam().ranks() > 1) return first;
    pool.rank().pool.rates = EmulatingPool(GetParam()).shape().rates;
    pool.rank().pool.memory_bytes = first.empty() ? 0 : 1 << 20;
    pool.Result(StepToReplay(StepToStore(step, pool.plan)));
    EXPECT_EQ(pool.report().precision(), first);
    return first;
  };
  const auto nothing = [](PoolShape&, v1::Step&) {};
  EXPECT_EQ(ran(nothing), "emulated");
  EXPECT_EQ(ran(nothing, ScalarType::kComplex128), "emulated");
  EXPECT_EQ(ran(nothing, ScalarType::kFloat32), "");
  EXPECT_EQ(
      ran([](PoolShape&, v1::Step& step) { *step.mutable_precision() = ToProto(Precision()); }),
      "");
  EXPECT_EQ(ran([](PoolShape& pool, v1::Step&) { pool.rates.flops_per_second = 1e15; }), "");
  EXPECT_EQ(ran([](PoolShape& pool, v1::Step&) { pool.rates.integer_ops_per_second = 0; }), "");
  EXPECT_EQ(ran([](PoolShape& pool, v1::Step&) { pool.held_bytes = pool.memory_bytes = 1 << 30; }),
            "");
}

TEST(Emulation, ACholeskyFactorTakesDeepPanels) {
  if (TestGrids().front().ranks() > 1) GTEST_SKIP();
  EmulatingPool pool(TestGrids().front());
  pool.rank().pool.device.lanes = 1;
  constexpr Index kOrder = 2050;
  Dense a = Dense::Random({kOrder, kOrder}, kDouble, 1);
  for (Index i = 0; i < kOrder; ++i) a(i, i) = kOrder;
  v1::Step step;
  *step.mutable_cholesky()->mutable_a() = pool.Put(a, kDouble, Layout::kGrid);
  step.mutable_cholesky()->set_triangle(v1::HERMITIAN_PART_LOWER);
  step.mutable_cholesky()->set_verify(true);
  EXPECT_TRUE(pool.Run(step, [](v1::StepPlan&) {}).ok());
  EXPECT_EQ(pool.report().precision(), "emulated");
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
