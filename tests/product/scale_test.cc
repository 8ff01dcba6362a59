// Products on layered grids, their traffic, and steps whose matrices stay in host memory.
#include <random>

#include "core/product/grid_choice.h"
#include "tests/product/multiply_step.h"

namespace tilewise {
namespace {

using ScaleTest = GridTest;

constexpr ScalarType kDouble = ScalarType::kFloat64;
constexpr double kMaxResidual = 4;

std::vector<ProductStrategy> AllStrategies(int ranks, Index width) {
  std::vector<ProductStrategy> all = {
      {Stationary::kA, {}, width}, {Stationary::kB, {}, width}, {Stationary::kC, {}, width}};
  for (int layers = 1; layers <= ranks; ++layers) {
    for (int rows = 1; rows <= ranks; ++rows) {
      if (ranks % (layers * rows) != 0) continue;
      all.push_back({Stationary::kC, LayeredGrid{rows, ranks / layers / rows, layers}, width});
    }
  }
  return all;
}

void Force(const ProductCase& product, const ProductStrategy& strategy, v1::StepPlan& plan) {
  plan.set_algorithm(strategy.layered ? kLayeredName : Name(strategy.stationary));
  plan.set_panel_width(strategy.panel_width);
  plan.set_workspace_bytes_per_rank(ProductCost(product, strategy).workspace *
                                    SizeOf(product.type));
  if (!strategy.layered) return;
  plan.set_grid_rows(strategy.layered->rows);
  plan.set_grid_cols(strategy.layered->cols);
  plan.set_grid_layers(strategy.layered->layers);
}

TEST_P(ScaleTest, EveryStrategyIsRightAndReceivesWhatItsPlanSays) {
  std::mt19937 engine(GetParam().rows * 10 + GetParam().cols);
  const auto below = [&](int end) { return static_cast<Index>(engine() % end); };
  for (int round = 0; round < 16; ++round) {
    TestPool pool(GetParam());
    const ScalarType type = kScalarTypes[round % 4];
    const Index k = 1 + below(40);
    const Dense a = Dense::Random({1 + below(40), k}, type, engine());
    const Dense b = Dense::Random({k, 1 + below(40)}, type, engine());
    const auto store = [&](const Dense& matrix) {
      const Layout layout = kLayouts[below(4)];
      const Op op = kOps[below(3)];
      const auto [rows, cols] = Apply(op, matrix.shape());
      return std::pair(
          pool.PutAs(matrix, type, layout, op, {1, 2}),
          pool.shape().Distribute({rows + 2, cols + 4}, layout).Sub({1, 2, rows, cols}).After(op));
    };
    const auto [left, left_at] = store(a);
    const auto [right, right_at] = store(b);
    const Layout output = kLayouts[below(3)];
    const Dense expected = 2 * (a * b);
    const ProductCase product{type, left_at, right_at,
                              pool.shape().Distribute(expected.shape(), output)};
    for (const ProductStrategy& strategy : AllStrategies(GetParam().ranks(), 3 + below(5))) {
      const Dense actual = pool.Result(MultiplyStep(2, left, right, 0, {}, output),
                                       [&](v1::StepPlan& plan) { Force(product, strategy, plan); });
      EXPECT_LT(Residual(actual, expected, type, a.Norm() * b.Norm()), kMaxResidual);
      EXPECT_EQ(pool.report().bytes_moved(),
                ProductTraffic(product, strategy).received()[pool.rank().communicator.rank()] *
                    SizeOf(type))
          << pool.report().algorithm() << " in round " << round;
    }
  }
}

// A device with room for a third of three such matrices.
void Shrink(TestPool& pool, Shape shape, ScalarType type) {
  pool.rank().pool.memory_bytes = pool.shape().BytesPerRank({type, shape, Layout::kGrid});
  pool.rank().pool.host_memory_bytes = int64_t{1} << 30;
}

TEST_P(ScaleTest, AProductStreamsFromHostMemory) {
  for (int round = 0; round < 6; ++round) {
    TestPool pool(GetParam());
    const ScalarType type = kScalarTypes[round % 4];
    const Dense a = Dense::Random({85, 77}, type, 1);
    const Dense b = Dense::Random({77, 91}, type, 2);
    const Dense c = Dense::Random({85, 91}, type, 3);
    const Coefficient beta = round % 2;
    Shrink(pool, {120, 120}, type);
    const v1::Operand left = pool.PutAs(a, type, Layout::kGrid, kOps[round % 3], {4, 1});
    const v1::Operand right = pool.PutAs(b, type, Layout::kGrid, kOps[round / 2]);
    const Dense actual =
        pool.Result(MultiplyStep(-1, left, right, beta, pool.Put(c, type, Layout::kGrid)),
                    [&](v1::StepPlan& plan) { EXPECT_TRUE(plan.has_window()); });
    EXPECT_LT(Residual(actual, beta * c - a * b, type, a.Norm() * b.Norm()), kMaxResidual);
    EXPECT_LE(pool.report().peak_workspace_bytes(), pool.shape().memory_bytes);
  }
}

TEST_P(ScaleTest, QStreamsFromHostMemory) {
  constexpr Shape kShape{168, 168};
  for (int round = 0; round < 4; ++round) {
    TestPool pool(GetParam(), 1);
    const ScalarType type = kScalarTypes[round];
    v1::Step factor;
    *factor.mutable_qr()->mutable_a() =
        pool.Put(Dense::Random(kShape, type, 1), type, Layout::kGrid);
    const auto parts = pool.Run(factor);
    ASSERT_TRUE(parts.ok()) << parts.status();
    v1::Step step;
    v1::ApplyQ& apply = *step.mutable_apply_q();
    *apply.mutable_q()->mutable_vectors() = (*parts)[1];
    *apply.mutable_q()->mutable_tau() = (*parts)[2];
    *apply.mutable_q()->mutable_block_factors() = (*parts)[3];
    apply.set_side(round % 2 == 0 ? v1::SIDE_LEFT : v1::SIDE_RIGHT);
    apply.set_adjoint(round >= 2);
    const Dense c = Dense::Random(kShape, type, 2);
    *apply.mutable_c() = pool.PutAs(c, type, Layout::kGrid, kOps[round % 3]);
    step.add_outputs()->set_layout(v1::LAYOUT_GRID);
    const Dense resident = pool.Result(step);
    Shrink(pool, {280, 280}, type);
    const Dense streamed =
        pool.Result(step, [&](v1::StepPlan& plan) { EXPECT_TRUE(plan.has_window()); });
    EXPECT_LT(Residual(streamed, resident, type, c.Norm()), 30);
  }
}

TEST_P(ScaleTest, TheLongestIdleShardsOverflowAndComeBack) {
  TestPool pool(GetParam());
  constexpr Shape kShape{36, 36};
  Shrink(pool, kShape, kDouble);
  pool.rank().pool.memory_bytes *= 3;
  std::vector<v1::Operand> copies = {
      pool.Put(Dense::Random(kShape, kDouble, 1), kDouble, Layout::kGrid)};
  const auto copy = [&](size_t index) {
    v1::Step step;
    *step.mutable_copy()->mutable_a() = copies[index];
    step.add_outputs()->set_layout(v1::LAYOUT_GRID);
    copies.push_back(pool.Run(step)->front());
    EXPECT_LE(pool.report().peak_memory_bytes(), pool.shape().memory_bytes);
  };
  const auto on_host = [&](size_t index) {
    return (*pool.rank().shards.Find(copies[index].id()))->on_host;
  };
  for (size_t i = 0; i < 4; ++i) copy(i);
  EXPECT_TRUE(on_host(0) && on_host(1) && !on_host(2));
  copy(0);
  EXPECT_TRUE(!on_host(0) && on_host(2));
  for (const v1::Operand& each : copies)
    EXPECT_EQ(pool.Get(each), Dense::Random(kShape, kDouble, 1));
}

INSTANTIATE_ON_ALL_GRIDS(ScaleTest);

}  // namespace
}  // namespace tilewise
