#include <cmath>
#include <deque>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "core/wire.h"
#include "tests/support/test_pool.h"

namespace tilewise {
namespace {

using LbfgsTest = GridTest;

constexpr ScalarType kDouble = ScalarType::kFloat64;
constexpr double kMaxResidual = 50;

struct Pair {
  Dense s;
  Dense y;
};

// y = A·s for a diagonal A that differs from pair to pair, so that SᵀY is not symmetric.
Pair RandomPair(Shape shape, ScalarType type, uint64_t seed) {
  Pair pair{Dense::Random(shape, type, seed), Dense(shape)};
  std::mt19937 engine(seed);
  for (Index j = 0; j < shape.cols; ++j) {
    for (Index i = 0; i < shape.rows; ++i) pair.y(i, j) = pair.s(i, j) * double(1 << engine() % 3);
  }
  return pair;
}

// A complex element counts as two real ones.
double Dot(const Dense& a, const Dense& b) {
  long double sum = 0;
  for (Index j = 0; j < a.shape().cols; ++j) {
    for (Index i = 0; i < a.shape().rows; ++i) sum += (std::conj(a(i, j)) * b(i, j)).real();
  }
  return static_cast<double>(sum);
}

Dense TwoLoop(const std::deque<Pair>& pairs, Dense q, std::optional<double> gamma = {}) {
  std::vector<double> alpha(pairs.size());
  for (size_t i = pairs.size(); i-- > 0;) {
    alpha[i] = Dot(pairs[i].s, q) / Dot(pairs[i].s, pairs[i].y);
    q = q - alpha[i] * pairs[i].y;
  }
  if (!gamma && !pairs.empty()) {
    gamma = Dot(pairs.back().s, pairs.back().y) / Dot(pairs.back().y, pairs.back().y);
  }
  q = gamma.value_or(1) * q;
  for (size_t i = 0; i < pairs.size(); ++i) {
    q = q + (alpha[i] - Dot(pairs[i].y, q) / Dot(pairs[i].s, pairs[i].y)) * pairs[i].s;
  }
  return q;
}

v1::Step CreateStep(ScalarType type, Shape shape, int slots) {
  v1::Step step;
  v1::LbfgsCreate& create = *step.mutable_lbfgs_create();
  create.set_type(ToProto(type));
  create.set_rows(shape.rows);
  create.set_cols(shape.cols);
  create.set_slots(slots);
  return step;
}

// A history on the pool beside the pairs that it should hold. Its memory starts as NaN.
struct Model {
  Model(TestPool& on, ScalarType of_type, Shape shape, int slot_count,
        Layout layout = Layout::kTall)
      : pool(on), type(of_type), slots(slot_count) {
    v1::Step step = CreateStep(type, shape, slots);
    step.add_outputs()->set_layout(ToProto(layout));
    const auto outputs = pool.Run(step);
    CHECK_OK(outputs);
    history = outputs->front();
    const Buffer& block = (*pool.rank().shards.Find(history.id()))->buffer;
    pool.rank().device.stream().Memset(block.data(), 0xff, block.size());
  }

  v1::Operand Put(const Dense& v) const { return pool.PutAs(v, type, layout, op, margin); }

  v1::Step PushStep(const Pair& pair, int64_t expected_version) const {
    v1::Step step;
    v1::LbfgsPush& push = *step.mutable_lbfgs_push();
    *push.mutable_history() = history;
    *push.mutable_step() = Put(pair.s);
    *push.mutable_gradient_change() = Put(pair.y);
    push.set_expected_version(expected_version);
    return step;
  }

  v1::Step ApplyStep(const Dense& v, bool hessian = false, std::optional<double> gamma = {}) const {
    v1::Step step;
    v1::LbfgsApply& apply = *step.mutable_lbfgs_apply();
    *apply.mutable_history() = history;
    *apply.mutable_vector() = Put(v);
    apply.set_hessian(hessian);
    if (gamma) apply.set_gamma(*gamma);
    step.add_outputs()->set_layout(ToProto(output));
    return step;
  }

  Dense Answer(bool accepted) const {
    return {{double(accepted)}, {double(version)}, {double(pairs.size())}};
  }

  void Push(const Pair& pair, bool accepted = true) {
    const Dense answer = pool.Result(PushStep(pair, version++));
    if (accepted) pairs.push_back(pair);
    if (std::ssize(pairs) > slots) pairs.pop_front();
    EXPECT_EQ(answer, Answer(accepted));
  }

  void ExpectNear(const Dense& actual, const Dense& expected) const {
    EXPECT_LT(Residual(actual, expected, type, expected.Norm()), kMaxResidual)
        << Name(type) << " " << ToString(expected.shape()) << ", " << slots << " slots, version "
        << version;
  }

  // Compares both products with the two-loop recursion, and checks the secant equation.
  void Verify(const Dense& g, std::optional<double> gamma = {}) const {
    ExpectNear(pool.Result(ApplyStep(g, false, gamma)), TwoLoop(pairs, g, gamma));
    ExpectNear(TwoLoop(pairs, pool.Result(ApplyStep(g, true, gamma)), gamma), g);
    if (pairs.empty()) return;
    ExpectNear(pool.Result(ApplyStep(pairs.back().y, false, gamma)), pairs.back().s);
  }

  TestPool& pool;
  ScalarType type;
  int slots;
  v1::Operand history;
  std::deque<Pair> pairs;
  int64_t version = 0;
  // How vectors are stored.
  Layout layout = Layout::kTall;
  Op op = Op::kNone;
  Shape margin;
  Layout output = Layout::kTall;
};

void ExpectError(const absl::Status& status, absl::StatusCode code, std::string_view words) {
  EXPECT_EQ(status.code(), code) << status;
  EXPECT_NE(status.message().find(words), std::string::npos) << status;
}

TEST(LbfgsSweep, MatchesTwoLoopBeforeAtAndAfterTheWrap) {
  // Some ranks own nothing of the shortest vector. 19 pairs take two blocks on a GPU.
  for (const auto& [n, slots] : {std::pair{4, 1}, {23, 2}, {41, 5}, {301, 19}}) {
    for (const ScalarType type : kScalarTypes) {
      TestPool pool(TestGrids().back());
      Model model(pool, type, {n, 1}, slots);
      for (int round = 0; round <= 2 * slots + 1; ++round) {
        if (slots < 8 || round % 6 == 1) {
          model.Verify(Dense::Random({n, 1}, type, 100 + round),
                       round % 3 == 2 ? std::optional(0.7) : std::nullopt);
        }
        model.Push(RandomPair({n, 1}, type, round));
      }
    }
  }
}

TEST_P(LbfgsTest, MatricesInAnyLayout) {
  std::mt19937 engine(GetParam().rows * 100 + GetParam().cols);
  const Shape shape{11, 7};
  for (const Layout layout : {Layout::kGrid, Layout::kTall, Layout::kWide}) {
    TestPool pool(GetParam());
    Model model(pool, kScalarTypes[engine() % 4], shape, 3, layout);
    for (int round = 0; round < 6; ++round) {
      model.layout = round % 2 == 0 ? layout : kLayouts[engine() % 4];
      model.op = round < 3 ? Op::kNone : kOps[engine() % 3];
      model.margin = engine() % 2 == 0 ? Shape{} : Shape{Index{3} * GetParam().ranks(), 0};
      model.output = kLayouts[engine() % 4];
      model.Push(RandomPair(shape, model.type, engine()));
      model.Verify(Dense::Random(shape, model.type, engine()));
    }
  }
}

// With s > 0, sums in float32 would be off by far more than the tolerance.
TEST(LbfgsSweep, LongVectorsAreAccurateInOneReductionAndLittleMemory) {
  const Shape shape{150'001, 1};
  constexpr int kSlots = 4;
  TestPool pool(TestGrids().back(), 256);
  Model model(pool, ScalarType::kFloat32, shape, kSlots);
  const Dense tenth(shape, 0.1F);
  model.Push({tenth, Dense(shape, 0.7F)});
  for (int round = 1; round < kSlots; ++round) model.Push(RandomPair(shape, model.type, round));

  int64_t planned = 0;
  const Dense result = pool.Result(model.ApplyStep(tenth), [&](v1::StepPlan& plan) {
    planned = plan.output_bytes_per_rank() + plan.workspace_bytes_per_rank();
  });
  const Dense expected = TwoLoop(model.pairs, tenth);
  EXPECT_LT(Residual(result, expected, model.type, expected.Norm()), 1);
  const int ranks = pool.shape().grid.ranks();
  EXPECT_EQ(pool.report().bytes_moved(), ranks == 1 ? 0 : 2 * kSlots * 8);
  const int64_t held = pool.shape().BytesPerRank({model.type, shape, Layout::kTall, kSlots});
  const int64_t vector = shape.elements() * SizeOf(model.type);
  EXPECT_LE(ranks * (held + planned) + vector, (2 * kSlots + 4) * vector);
}

TEST_P(LbfgsTest, BadCurvatureIsSkippedAndEvictsNothing) {
  const Shape shape{20, 1};
  TestPool pool(GetParam());
  Model model(pool, kDouble, shape, 2);
  const Pair good = RandomPair(shape, kDouble, 1);
  model.Push({good.s, -1.0 * good.y}, false);
  model.Push(good);
  model.Push({1e-60 * good.y, 1e-60 * RandomPair(shape, kDouble, 1).y});
  Dense first(shape);
  Dense second(shape);
  first(0, 0) = second(19, 0) = 1;
  for (const Pair& bad : {Pair{good.s, -1.0 * good.y}, Pair{first, second},
                          Pair{first, second + 1e-20 * first}, Pair{Dense(shape), good.y},
                          Pair{good.s, Dense(shape, NAN)}, Pair{good.s, 1e200 * good.y}}) {
    model.Push(bad, false);
  }
  model.Verify(Dense::Random(shape, kDouble, 2));
}

TEST_P(LbfgsTest, ARetryCountsOnceAndAFailureChangesNothing) {
  const Shape shape{20, 1};
  TestPool pool(GetParam());
  Model model(pool, kDouble, shape, 2);
  for (int round = 0; round < 3; ++round) model.Push(RandomPair(shape, kDouble, round));
  const Pair last = model.pairs.back();
  const Pair other = RandomPair(shape, kDouble, 9);
  EXPECT_EQ(pool.Result(model.PushStep(last, 2)), model.Answer(true));
  const auto conflict = [&](const Pair& pair, int64_t version) {
    ExpectError(pool.Run(model.PushStep(pair, version)).status(),
                absl::StatusCode::kFailedPrecondition, "the history is at version");
  };
  conflict(other, 2);
  conflict({-1.0 * last.s, -1.0 * last.y}, 2);
  conflict(last, 1);
  conflict(other, 4);

  const v1::Step push = model.PushStep(other, 3);
  pool.signals().cancel = pool.rank().communicator.rank() == GetParam().ranks() - 1;
  EXPECT_TRUE(absl::IsCancelled(pool.Run(push).status()));
  const auto starve = [&](v1::StepPlan& plan) {
    if (pool.rank().communicator.rank() == 0) plan.set_workspace_bytes_per_rank(int64_t{1} << 50);
  };
  EXPECT_TRUE(absl::IsResourceExhausted(pool.Run(push, starve).status()));
  model.Verify(other.y);

  const Pair bad{other.s, -1.0 * other.y};
  model.Push(bad, false);
  EXPECT_EQ(pool.Result(model.PushStep(bad, 3)), model.Answer(false));
  conflict(other, 3);
  v1::Step inspect;
  *inspect.mutable_lbfgs_inspect()->mutable_history() = model.history;
  inspect.add_outputs()->set_layout(v1::LAYOUT_GRID);
  EXPECT_EQ(pool.Result(inspect), Dense({{4}, {2}}));
}

TEST_P(LbfgsTest, BadInputIsNamed) {
  TestPool pool(GetParam());
  const auto expect = [&](const v1::Step& step, std::string_view words) {
    ExpectError(pool.Run(step).status(), absl::StatusCode::kInvalidArgument, words);
  };
  expect(CreateStep(kDouble, {5, 1}, 0), "at least 1 pair");
  expect(CreateStep(kDouble, {5, 1}, -2), "1 to 1024 pairs");
  expect(CreateStep(kDouble, {5, 1}, 1025), "1 to 1024 pairs");
  expect(CreateStep(kDouble, {-5, 1}, 2), "negative");
  expect(CreateStep(kDouble, {Index{1} << 48, 4}, 1024), "overflows");
  v1::Step step = CreateStep(kDouble, {5, 1}, 2);
  step.add_outputs()->set_layout(v1::LAYOUT_REPLICATED);
  expect(step, "replicated");

  Model model(pool, kDouble, {5, 1}, 2);
  const Dense v({5, 1}, 1);
  expect(model.PushStep({v, Dense({6, 1}, 1)}, 0),
         "is 6×1 float64 but the history's vectors are 5");
  expect(model.PushStep({v, v}, -1), "count from 0");
  for (const double gamma : {0.0, -1.0, double{NAN}, double{INFINITY}}) {
    expect(model.ApplyStep(v, false, gamma), "gamma");
  }
  step = model.ApplyStep(v);
  *step.mutable_lbfgs_apply()->mutable_vector() = pool.Put(v, ScalarType::kFloat32, Layout::kTall);
  expect(step, "5×1 float32");
  *step.mutable_lbfgs_apply()->mutable_history() = model.Put(v);
  expect(step, "plain 5×1 matrix");
  *step.mutable_copy()->mutable_a() = model.history;
  expect(step, "A is an L-BFGS history");
  model.Push({v, v});
}

INSTANTIATE_ON_ALL_GRIDS(LbfgsTest);

}  // namespace
}  // namespace tilewise
