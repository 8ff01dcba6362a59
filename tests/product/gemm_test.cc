#include <cmath>
#include <optional>
#include <random>
#include <span>

#include "core/product/conversion_choice.h"
#include "core/product/gemm_choice.h"
#include "core/wire.h"
#include "tests/product/multiply_step.h"

namespace tilewise {
namespace {

using namespace std::complex_literals;
using GemmTest = GridTest;

constexpr ScalarType kDouble = ScalarType::kFloat64;
constexpr double kMaxResidual = 4;

struct Sizes {
  Index m, n, k;
};

// With blocks of 3: empty, 1, smaller than the grid, prime, either side of a block's edge, tall,
// wide.
constexpr Sizes kSizes[] = {{0, 4, 5},  {3, 0, 2},   {3, 3, 0},   {1, 1, 1},
                            {2, 2, 2},  {7, 13, 11}, {17, 19, 8}, {19, 17, 10},
                            {41, 2, 3}, {2, 41, 3},  {2, 3, 41}};

struct Case {
  ScalarType type;
  Sizes sizes;
  Storage a, b, c;
  Layout output = Layout::kGrid;
  std::optional<Stationary> stationary;  // the planner's choice if absent
  Index width = 3;
};

void Check(Grid grid, const Case& test, uint64_t seed) {
  const auto [m, n, k] = test.sizes;
  const ScalarType type = test.type;
  TestPool pool(grid);
  const Dense a = Dense::Random({m, k}, type, seed);
  const Dense b = Dense::Random({k, n}, type, seed + 1);
  const Dense c = Dense::Random({m, n}, type, seed + 2);
  const Coefficient alpha = IsComplex(type) ? 0.75 - 0.5i : 0.75;
  const Coefficient beta = seed % 3 == 0 ? 0 : IsComplex(type) ? -1.5 + 0.25i : -1.5;
  const auto put = [&](const Dense& matrix, const Storage& how) {
    return pool.PutAs(matrix, type, how.layout, how.op, how.margin);
  };
  const auto placed = [&](Shape shape, const Storage& how) {
    const auto [rows, cols] = Apply(how.op, shape);
    const auto [top, left] = how.margin;
    return pool.shape()
        .Distribute({top + rows, left + cols}, how.layout)
        .Sub({top, left, rows, cols})
        .After(how.op);
  };
  const auto force = [&](v1::StepPlan& plan) {
    if (!test.stationary) return;
    const Distribution output = pool.shape().Distribute({m, n}, test.output);
    const Cost product = GemmCost(placed({m, k}, test.a), placed({k, n}, test.b), output,
                                  *test.stationary, test.width);
    const Cost copy = beta == 0.0 ? Cost{} : CopyCost(placed({m, n}, test.c), output);
    plan.set_algorithm(Name(*test.stationary));
    plan.set_panel_width(test.width);
    plan.set_workspace_bytes_per_rank(std::max(product.workspace, copy.workspace) * SizeOf(type));
  };
  const v1::Operand left = put(a, test.a);
  const v1::Operand right = put(b, test.b);
  const Dense actual =
      pool.Result(MultiplyStep(alpha, left, right, beta, put(c, test.c), test.output), force);
  const double scale = a.Norm() * b.Norm() + std::abs(beta) * c.Norm();
  EXPECT_LT(Residual(actual, alpha * (a * b) + beta * c, type, scale), kMaxResidual)
      << Name(type) << " " << m << "×" << n << "×" << k << " by " << pool.report().algorithm()
      << ", seed " << seed;
}

TEST_P(GemmTest, EveryTypeOpPairAndShape) {
  std::mt19937 engine(GetParam().rows * 10 + GetParam().cols);
  for (const ScalarType type : kScalarTypes) {
    for (const Op op_a : kOps) {
      for (const Op op_b : kOps) {
        for (const Sizes sizes : kSizes) {
          Check(GetParam(),
                {type,
                 sizes,
                 {.op = op_a},
                 {.op = op_b},
                 {},
                 Layout::kGrid,
                 static_cast<Stationary>(engine() % 3),
                 Index{6}},
                engine());
        }
      }
    }
  }
}

TEST_P(GemmTest, MixedLayoutsWindowsAndPanelWidths) {
  std::mt19937 engine(GetParam().rows * 100 + GetParam().cols);
  const auto below = [&](int end) { return static_cast<Index>(engine() % end); };
  const auto storage = [&] {
    return Storage{kLayouts[below(4)], kOps[below(3)],
                   below(2) ? Shape{} : Shape{below(8), below(8)}};
  };
  for (int round = 0; round < 300; ++round) {
    Case test{kScalarTypes[below(4)],
              {1 + below(24), 1 + below(24), 1 + below(24)},
              storage(),
              storage(),
              storage(),
              kLayouts[below(4)]};
    if (round % 4 < 3) test.stationary = static_cast<Stationary>(round % 4);
    test.width = 3 + below(7);
    Check(GetParam(), test, engine());
  }
}

TEST_P(GemmTest, ZeroFactorsNeverReadTheirOperands) {
  TestPool pool(GetParam());
  const auto put = [&](Shape shape, double value) {
    return pool.Put(Dense(shape, value), kDouble, Layout::kGrid);
  };
  const v1::Operand ones = put({7, 7}, 1);
  const v1::Operand poison = put({7, 7}, NAN);
  const v1::Operand no_cols = put({3, 0}, 0);
  const v1::Operand no_rows = put({0, 3}, 0);
  EXPECT_EQ(pool.Result(MultiplyStep(2, ones, ones, 0, poison)), Dense({7, 7}, 14));
  EXPECT_EQ(pool.Result(MultiplyStep(0, poison, poison, 3, ones)), Dense({7, 7}, 3));
  EXPECT_EQ(pool.Result(MultiplyStep(1, no_cols, no_rows, 2, put({3, 3}, 5))), Dense({3, 3}, 10));
  EXPECT_EQ(pool.Result(MultiplyStep(1, no_cols, no_rows, 0, std::nullopt)), Dense({3, 3}, 0));
}

TEST_P(GemmTest, KnownProducts) {
  TestPool pool(GetParam());
  const auto product = [&](const v1::Operand& a, const v1::Operand& b) {
    return pool.Result(MultiplyStep(1, a, b, 0, std::nullopt));
  };
  const v1::Operand two = pool.Put(Dense({1, 1}, 2), kDouble, Layout::kGrid);
  EXPECT_EQ(product(two, pool.Put(Dense({1, 1}, 3), kDouble, Layout::kGrid)), Dense({1, 1}, 6));

  const v1::Operand i = pool.Put(Dense({1, 1}, 1i), ScalarType::kComplex128, Layout::kGrid);
  v1::Operand turned = i;
  turned.set_op(v1::OP_TRANSPOSE);
  EXPECT_EQ(product(turned, i), Dense({1, 1}, -1));
  turned.set_op(v1::OP_ADJOINT);
  EXPECT_EQ(product(turned, i), Dense({1, 1}, 1));

  const Dense a = Dense::Random({13, 13}, kDouble, 1);
  const v1::Operand same = pool.Put(a, kDouble, Layout::kGrid);
  EXPECT_LT(Residual(pool.Result(MultiplyStep(1, same, same, 1, same)), a * a + a, kDouble,
                     a.Norm() * a.Norm()),
            kMaxResidual);
}

TEST_P(GemmTest, Float32KeepsAllItsBits) {
  TestPool pool(GetParam(), 64);
  const Dense a({256, 256}, 1024.5);
  Dense identity(a.shape());
  for (Index i = 0; i < 256; ++i) identity(i, i) = 1;
  const v1::Operand left = pool.Put(a, ScalarType::kFloat32, Layout::kGrid);
  const v1::Operand right = pool.Put(identity, ScalarType::kFloat32, Layout::kGrid);
  EXPECT_EQ(pool.Result(MultiplyStep(1, left, right, 0, std::nullopt)), a);
}

TEST_P(GemmTest, EarlierWorkspaceLeavesNoTrace) {
  TestPool pool(GetParam());
  const v1::Operand poison = pool.Put(Dense({60, 60}, NAN), kDouble, Layout::kGrid);
  for (const Stationary stationary : {Stationary::kA, Stationary::kB, Stationary::kC}) {
    const auto outputs = pool.Run(MultiplyStep(1, poison, poison, 0, std::nullopt));
    ASSERT_TRUE(outputs.ok());
    pool.rank().shards.Erase(outputs->front().id());
    for (const Index n : {60, 5})
      Check(GetParam(),
            {.type = kDouble, .sizes = {n, n, n}, .stationary = stationary, .width = 30}, 3);
  }
}

TEST_P(GemmTest, OneRanksFailureOrCancellationStopsAll) {
  TestPool pool(GetParam());
  const bool last = pool.rank().communicator.rank() == GetParam().ranks() - 1;
  const v1::Operand a = pool.Put(Dense({9, 9}, 1), kDouble, Layout::kGrid);
  const v1::Step step = MultiplyStep(1, a, a, 0, std::nullopt);

  pool.signals().cancel = last;
  EXPECT_TRUE(absl::IsCancelled(pool.Run(step).status()));
  const absl::Status refused = pool.Run(step,
                                        [&](v1::StepPlan& plan) {
                                          if (last)
                                            plan.set_workspace_bytes_per_rank(int64_t{1} << 50);
                                        })
                                   .status();
  EXPECT_TRUE(absl::IsResourceExhausted(refused));
  EXPECT_NE(refused.message().find("1125899906842624 bytes"), std::string::npos) << refused;
  EXPECT_EQ(pool.Result(step), Dense({9, 9}, 9));
}

TEST_P(GemmTest, CheckpointsCancelAllRanksAtTheSamePanel) {
  TestPool pool(GetParam());
  Context ctx(pool.rank().device, pool.rank().communicator, pool.shape(), pool.signals());
  int panel = 0;
  for (; panel < 10 && ctx.Checkpoint(0).ok(); ++panel) {
    if (panel == 2 && ctx.rank() == 0) pool.signals().cancel = true;
  }
  EXPECT_EQ(panel, 4);
}

TEST_P(GemmTest, CopiesBetweenAnyLayoutsAndTypes) {
  uint64_t seed = 0;
  for (const Layout from : kLayouts) {
    for (const Layout to : kLayouts) {
      for (const Op op : kOps) {
        TestPool pool(GetParam());
        const bool conjugate = ++seed % 2 == 0;
        const Dense a = Dense::Random({14, 11}, ScalarType::kComplex64, seed);
        v1::Step step;
        *step.mutable_copy()->mutable_a() = pool.PutAs(a, ScalarType::kComplex64, from, op, {2, 4});
        if (seed % 4 < 2) step.mutable_copy()->set_type(v1::ELEMENT_TYPE_COMPLEX128);
        step.mutable_copy()->set_conjugate(conjugate);
        step.add_outputs()->set_layout(ToProto(to));
        EXPECT_EQ(pool.Result(step), conjugate ? a.After(Op::kAdjoint).After(Op::kTranspose) : a);
      }
    }
  }
}

// Whole numbers from −3 to 3, whose products every type holds exactly.
Dense WholeNumbers(Shape shape, ScalarType type, std::mt19937& engine) {
  const auto draw = [&] { return static_cast<double>(engine() % 7) - 3; };
  Dense result(shape);
  for (Coefficient& x : std::span(result.view().as<Coefficient>(), shape.elements())) {
    x = type == ScalarType::kBool ? Coefficient(draw() > 1 ? 1 : 0)
                                  : Coefficient(draw(), IsComplex(type) ? draw() : 0);
  }
  return result;
}

void CheckMixed(TestPool& pool, Sizes sizes, ProductTypes types, std::mt19937& engine,
                std::optional<Layout> layout = std::nullopt) {
  const auto [m, n, k] = sizes;
  const Dense a = WholeNumbers({m, k}, types.a, engine);
  const Dense b = WholeNumbers({k, n}, types.b, engine);
  const Dense c = WholeNumbers({m, n}, types.c, engine);
  const auto put = [&](const Dense& matrix, ScalarType type) {
    const Layout any = kLayouts[engine() % 4];
    return pool.PutAs(matrix, type, layout.value_or(any), kOps[engine() % 3]);
  };
  const ScalarType type = Promote(Promote(types.a, types.b), types.c);
  const Coefficient alpha = IsFloating(type) ? 0.5 : 1;
  const Coefficient beta = engine() % 2 ? 0 : IsFloating(type) ? -2 : 1;
  const v1::Operand left = put(a, types.a);
  const v1::Operand right = put(b, types.b);
  v1::Step step = MultiplyStep(alpha, left, right, beta, put(c, types.c));
  step.mutable_multiply()->set_verify(!layout && IsFloating(type) && engine() % 4 == 0);
  step.mutable_multiply()->set_reproducible(!layout && engine() % 8 == 0);
  Dense expected = alpha * (a * b) + beta * c;
  for (Coefficient& x : std::span(expected.view().as<Coefficient>(), m * n)) {
    if (type == ScalarType::kBool && x != 0.0) x = 1;
  }
  const auto outputs = pool.Run(step);
  ASSERT_TRUE(outputs.ok()) << outputs.status();
  EXPECT_EQ((*pool.rank().shards.Find(outputs->front().id()))->spec.type, type);
  EXPECT_TRUE(!layout || pool.report().algorithm() == kConvertingName);
  EXPECT_TRUE(pool.Get(outputs->front()) == expected)
      << Name(types.a) << " " << Name(types.b) << " " << step.ShortDebugString();
}

TEST_P(GemmTest, PromotesEveryPairOfTypes) {
  TestPool pool(GetParam());
  std::mt19937 engine(GetParam().rows);
  for (const ScalarType a : kStoredTypes) {
    for (const ScalarType b : kStoredTypes) {
      for (const ScalarType c : {a, kStoredTypes[engine() % 6]}) {
        CheckMixed(pool, kSizes[engine() % std::size(kSizes)], {a, b, c}, engine);
      }
    }
  }
}

TEST(MixedProductTest, ConvertsALargeOperandInWindows) {
  if (TestGrids().back().ranks() > 2) GTEST_SKIP() << "each rank would have small parts";
  TestPool pool(TestGrids().back(), 64);
  if (pool.shape().device.lanes > 1) GTEST_SKIP() << "a large device takes these in one piece";
  std::mt19937 engine(1);
  using enum ScalarType;
  CheckMixed(pool, {1500, 2, 1450}, {kFloat32, kFloat64, kFloat32}, engine, Layout::kGrid);
  EXPECT_LT(pool.report().peak_workspace_bytes(), 1500 * 1450 * SizeOf(kFloat32));
  CheckMixed(pool, {2, 1500, 1450}, {kInt64, kBool, kInt64}, engine, Layout::kGrid);
}

// (2⁶² − 3)·(2⁴⁰ + 5)·9 modulo 2⁶⁴ needs every digit of both factors.
TEST_P(GemmTest, AProductOfWholeNumbersWrapsExactly) {
  TestPool pool(GetParam());
  const auto plus = [&](const v1::Operand& matrix, int64_t number) {
    v1::Step step;
    v1::Evaluate& sum = *step.mutable_evaluate();
    *sum.add_operands() = matrix;
    sum.add_terms()->set_operand(0);
    sum.add_terms()->set_integer(number);
    v1::Term& call = *sum.add_terms();
    call.set_function("add");
    call.add_arguments(0);
    call.add_arguments(1);
    return pool.Run(step)->front();
  };
  const auto full = [&](Shape shape, int64_t value) {
    return plus(pool.Put(Dense(shape), ScalarType::kInt64, Layout::kGrid), value);
  };
  const int64_t x = 3 - (int64_t{1} << 62);
  const int64_t y = (int64_t{1} << 40) + 5;
  const v1::Operand a = full({7, 9}, x);
  const v1::Operand b = full({9, 5}, y);
  const auto product = pool.Run(MultiplyStep(1, a, b, 0, std::nullopt));
  ASSERT_TRUE(product.ok()) << product.status();
  const uint64_t negated = 0 - 9 * static_cast<uint64_t>(x) * static_cast<uint64_t>(y);
  EXPECT_TRUE(pool.Get(plus(product->front(), static_cast<int64_t>(negated))) == Dense({7, 5}));
  EXPECT_TRUE(absl::IsInvalidArgument(pool.Run(MultiplyStep(0.5, a, b, 0, std::nullopt)).status()));
}

INSTANTIATE_ON_ALL_GRIDS(GemmTest);

}  // namespace
}  // namespace tilewise
