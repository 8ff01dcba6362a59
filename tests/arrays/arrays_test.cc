#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "core/arrays/passes.h"
#include "core/plan/plan.h"
#include "core/wire.h"
#include "google/protobuf/text_format.h"
#include "tests/support/test_pool.h"
#include "worker/device/random_numbers.h"

namespace tilewise {
namespace {

using namespace std::complex_literals;
using ArraysTest = GridTest;
using Number = Coefficient;

constexpr ScalarType kDouble = ScalarType::kFloat64;
// With blocks of 3: empty, 1, thin, smaller than the grid, prime, and longer than a warp.
constexpr Shape kShapes[] = {{0, 4}, {3, 0},   {1, 1},  {1, 23}, {23, 1},
                             {2, 2}, {13, 11}, {5, 37}, {70, 3}};

// `operands` take the places of the text's empty ones, in order.
v1::Step StepOf(const std::string& text, const std::vector<v1::Operand>& operands = {},
                std::optional<Layout> layout = {}) {
  v1::Step step;
  CHECK(google::protobuf::TextFormat::ParseFromString(text, &step)) << text;
  auto given = operands.begin();
  for (v1::Operand* operand : MutableOperands(step)) *operand = *given++;
  if (layout) step.add_outputs()->set_layout(ToProto(*layout));
  return step;
}

Dense Tabulate(Shape shape, const std::function<Number(Index, Index)>& element) {
  Dense result(shape);
  for (Index j = 0; j < shape.cols; ++j) {
    for (Index i = 0; i < shape.rows; ++i) result(i, j) = element(i, j);
  }
  return result;
}

Dense Mapped(const Dense& a, const std::function<Number(Number)>& function) {
  return Tabulate(a.shape(), [&](Index i, Index j) { return function(a(i, j)); });
}

Dense Sum(const Dense& a, int axis) {
  return axis == 0 ? Dense({1, a.shape().rows}, 1) * a : a * Dense({a.shape().cols, 1}, 1);
}

Dense Total(const Dense& a) { return Sum(Sum(a, 0), 1); }

Dense Largest(const Dense& a, int axis) {
  if (axis == 0) return Largest(a.After(Op::kTranspose), 1).After(Op::kTranspose);
  return Tabulate({a.shape().rows, 1}, [&](Index i, Index) {
    double largest = 0;
    for (Index j = 0; j < a.shape().cols; ++j) largest = std::max(largest, std::abs(a(i, j)));
    return largest;
  });
}

// Runs steps on operands whose layouts, ops and windows are drawn at random.
class Trials {
 public:
  explicit Trials(Grid grid, Index block = 3) : pool_(grid, block), engine_(grid.rows) {}

  // Calls `trial` for each type and shape.
  void ForEach(std::span<const Shape> shapes, const std::function<void(Shape)>& trial) {
    for (const ScalarType type : kScalarTypes) {
      type_ = type;
      for (const Shape shape : shapes) trial(shape);
    }
  }

  ScalarType type() const { return type_; }
  Index Pick(Index count) { return static_cast<Index>(engine_() % count); }
  Dense Random(Shape shape) { return Dense::Random(shape, type_, engine_()); }

  // The error may be `ulps` times ε·max(‖expected‖, scale).
  void Expect(const std::string& text, const std::vector<Dense>& inputs, const Dense& expected,
              double ulps = 0, double scale = 1) {
    std::vector<v1::Operand> operands;
    operands.reserve(inputs.size());
    for (const Dense& input : inputs) {
      const Layout layout = kLayouts[Pick(4)];
      const Op op = kOps[Pick(3)];
      operands.push_back(
          pool_.PutAs(input, type_, layout, op, Pick(2) ? Shape{} : Shape{Pick(5), Pick(5)}));
    }
    std::optional<Layout> layout;
    if (Pick(2)) layout = kLayouts[Pick(4)];
    const v1::Step step = StepOf(text, operands, layout);
    EXPECT_LE(Residual(pool_.Result(step), expected, type_, std::max(expected.Norm(), scale)), ulps)
        << Name(type_) << " " << ToString(expected.shape()) << " " << step.ShortDebugString();
  }

 private:
  TestPool pool_;
  std::mt19937 engine_;
  ScalarType type_ = kDouble;
};

std::string Sizes(ScalarType type, Shape shape) {
  return absl::StrCat("type: ", ToProto(type), " rows: ", shape.rows, " cols: ", shape.cols);
}

void CheckPairs(Trials& trials, Shape shape) {
  const Shape shapes[] = {shape, shape, {1, shape.cols}, {shape.rows, 1}, {1, 1}};
  const bool complex = IsComplex(trials.type());
  const Number alpha = complex ? 0.5 + 2i : 0.5;
  for (const Shape other : shapes) {
    Dense a = trials.Random(other.cols == 1 && other.rows > 1 ? shapes[2 * trials.Pick(2)] : shape);
    Dense b = trials.Random(other);
    if (trials.Pick(2)) std::swap(a, b);
    const auto paired = [&](const std::function<Number(Number, Number, bool)>& function) {
      return Tabulate(shape, [&](Index i, Index j) {
        return function(a(i % a.shape().rows, j % a.shape().cols),
                        b(i % b.shape().rows, j % b.shape().cols), i == j);
      });
    };
    trials.Expect(absl::StrCat("combine { a {} b {} alpha { real: 0.5 imag: ", alpha.imag(),
                               " } beta { real: -3 } gamma { real: 7 } }"),
                  {a, b}, paired([&](Number x, Number y, bool diagonal) {
                    return alpha * x - 3.0 * y + (diagonal ? 7.0 : 0.0);
                  }),
                  4);
    trials.Expect("multiply_elements { a {} b {} }", {a, b},
                  paired([](Number x, Number y, bool) { return x * y; }), 2);
    trials.Expect("divide_elements { a {} b {} }", {a, b},
                  paired([](Number x, Number y, bool) { return x / y; }), 4);
  }
}

void CheckReductions(Trials& trials, Shape shape) {
  const Dense a = trials.Random(shape);
  const Dense sizes = Mapped(a, [](Number x) { return std::abs(x); });
  const Dense squares = Mapped(a, [](Number x) { return std::norm(x); });
  const auto root = [](const Dense& x) { return Mapped(x, [](Number y) { return std::sqrt(y); }); };
  // The oracle adds one term after another, which loses about √terms.
  const double ulps = trials.type() == Doubled(trials.type()) ? 4 + std::sqrt(shape.elements()) : 1;
  const auto expect = [&](const std::string& fields, const Dense& expected) {
    trials.Expect("reduce { a {} reduction: REDUCTION_" + fields + " }", {a}, expected, ulps,
                  a.Norm());
  };
  for (const int axis : {0, 1}) {
    const std::string along = absl::StrCat(" axis: ", axis);
    expect("SUM" + along, Sum(a, axis));
    expect("FROBENIUS_NORM" + along, root(Sum(squares, axis)));
    expect("MAX_NORM" + along, Largest(a, axis));
    expect(axis == 0 ? "ONE_NORM" : "INFINITY_NORM", Largest(Sum(sizes, axis), 1 - axis));
    if (shape.empty()) continue;
    expect("MEAN" + along, 1.0 / (axis == 0 ? shape.rows : shape.cols) * Sum(a, axis));
  }
  expect("SUM", Total(a));
  expect("FROBENIUS_NORM", root(Total(squares)));
  expect("MAX_NORM", Largest(Largest(a, 0), 1));
  expect("TRACE", Total(Tabulate(shape, [&](Index i, Index j) { return i == j ? a(i, j) : 0; })));
  const Dense b = trials.Random(shape);
  const Dense dot =
      Total(Tabulate(shape, [&](Index i, Index j) { return std::conj(a(i, j)) * b(i, j); }));
  for (int k = 0; k < 3; ++k) trials.Expect("vdot { a {} b {} }", {a, b}, dot, ulps, a.Norm());
}

TEST_P(ArraysTest, CombinesWithBroadcasting) {
  Trials trials(GetParam());
  trials.ForEach(kShapes, [&](Shape shape) { CheckPairs(trials, shape); });
}

TEST_P(ArraysTest, Reduces) {
  Trials trials(GetParam());
  trials.ForEach(kShapes, [&](Shape shape) { CheckReductions(trials, shape); });
}

// Long enough for slices and for several tiles.
TEST(ArraysSlicesTest, LongLines) {
  Trials trials(TestGrids().back(), 64);
  if (TestGrids().back().ranks() > 2) GTEST_SKIP() << "each rank would have short lines";
  constexpr Shape kLong[] = {{33'001, 2}, {3, 2'203}, {150, 530}};
  int count = 0;
  trials.ForEach(kLong, [&](Shape shape) {
    if (count++ % 2 == 0) CheckReductions(trials, shape);
  });
}

TEST_P(ArraysTest, Maps) {
  const std::pair<std::string, Number (*)(Number)> functions[] = {
      {"CONJUGATE", [](Number x) { return std::conj(x); }},
      {"REAL", [](Number x) { return Number(x.real()); }},
      {"IMAG", [](Number x) { return Number(x.imag()); }},
      {"ABS", [](Number x) { return Number(std::abs(x)); }},
      {"SQRT", [](Number x) { return std::sqrt(x); }},
      {"EXP", [](Number x) { return std::exp(x); }},
      {"LOG", [](Number x) { return std::log(x); }},
      {"LOGISTIC", [](Number x) { return 1.0 / (1.0 + std::exp(-x)); }}};
  Trials trials(GetParam());
  trials.ForEach(std::span(kShapes).last(3), [&](Shape shape) {
    for (const auto& [name, function] : functions) {
      Dense a = trials.Random(shape);
      if (!IsComplex(trials.type()) && (name == "SQRT" || name == "LOG")) {
        a = Mapped(a, [](Number x) { return std::abs(x); });
      }
      trials.Expect("map { a {} function: FUNCTION_" + name + " }", {a}, Mapped(a, function), 4);
    }
  });
}

TEST_P(ArraysTest, FillsCutsAndJoins) {
  Trials trials(GetParam());
  trials.ForEach(kShapes, [&](Shape shape) {
    trials.Expect("fill { value { real: 2 } diagonal {} " + Sizes(trials.type(), shape) + " }", {},
                  Tabulate(shape, [](Index i, Index j) { return i == j ? 0 : 2; }));
    const Dense a = trials.Random(shape);
    for (const Index offset : {trials.Pick(9) - 4, trials.Pick(41) - 20}) {
      const bool lower = trials.Pick(2) == 0;
      trials.Expect(absl::StrCat("take_triangle { a {} offset: ", offset, " lower: ", lower, " }"),
                    {a}, Tabulate(shape, [&](Index i, Index j) {
                      return (lower ? j - i <= offset : j - i >= offset) ? a(i, j) : 0;
                    }));
      const Index top = std::max<Index>(0, -offset);
      const Index length = std::max<Index>(0, std::min(shape.rows, shape.cols - offset) - top);
      trials.Expect(
          absl::StrCat("take_diagonal { a {} offset: ", offset, " }"), {a},
          Tabulate({length, 1}, [&](Index i, Index) { return a(top + i, top + i + offset); }));
    }
    const Dense v = trials.Random({shape.rows, 1});
    trials.Expect(
        "make_diagonal { a {} }", {trials.Pick(2) ? v : v.After(Op::kTranspose)},
        Tabulate({shape.rows, shape.rows}, [&](Index i, Index j) { return i == j ? v(i, 0) : 0; }));
    const Index rows = trials.Pick(shape.rows + 1);
    const Index cols = trials.Pick(shape.cols + 1);
    trials.Expect(
        "concatenate { parts {} parts {} }",
        {a.Sub({0, 0, rows, shape.cols}), a.Sub({rows, 0, shape.rows - rows, shape.cols})}, a);
    trials.Expect(
        "concatenate { parts {} parts {} axis: 1 }",
        {a.Sub({0, 0, shape.rows, cols}), a.Sub({0, cols, shape.rows, shape.cols - cols})}, a);
  });
}

TEST_P(ArraysTest, RandomBitsAreThoseOfTheHost) {
  constexpr uint64_t kSeed = 0x123456789abcdef;
  Trials trials(GetParam());
  constexpr Shape kSizes[] = {{0, 4}, {1, 23}, {301, 17}};
  trials.ForEach(kSizes, [&](Shape shape) {
    const ScalarType type = trials.type();
    for (const v1::Law law : {v1::LAW_NORMAL, v1::LAW_UNIFORM}) {
      const Dense expected = Tabulate(shape, [&](uint64_t i, uint64_t j) {
        return Dispatch(type, [&]<Scalar T>() {
          const auto bits = random_numbers::Philox(kSeed, {kIsComplex<T> ? i : i / 2, j});
          const auto [x, y] = law == v1::LAW_NORMAL ? random_numbers::Normal(bits)
                                                    : random_numbers::Uniform<Real<T>>(bits);
          return Number(Narrow<T>(kIsComplex<T> || i % 2 == 0 ? Number(x, y) : y));
        });
      });
      trials.Expect(
          absl::StrCat("random { seed: ", kSeed, " law: ", law, " ", Sizes(type, shape), " }"), {},
          expected);
    }
  });
}

TEST(RandomNumbersTest, NeverChange) {
  // The first is the known answer that Philox's authors publish.
  const auto bits =
      random_numbers::Philox(0x299f31d0a4093822, {0x85a308d3243f6a88, 0x0370734413198a2e});
  EXPECT_EQ(bits.first, 0x94fdccebd16cfe09);
  EXPECT_EQ(bits.second, 0x24126ea15001e420);
  EXPECT_EQ(random_numbers::Normal(bits).first, 0x1.1dbf6fab513b8p+0);
  EXPECT_EQ(random_numbers::Normal(bits).second, -0x1.698abe6f894c9p-1);
}

TEST(RandomNumbersTest, AgreeWithTheLibrary) {
  for (int power = 0; power < 2800; ++power) {
    const double x = std::pow(0.987, power);
    EXPECT_DOUBLE_EQ(random_numbers::Log(x), std::log(x));
    EXPECT_DOUBLE_EQ(random_numbers::CosineAndSine(0.785 * x).first, std::cos(0.785 * x));
    EXPECT_DOUBLE_EQ(random_numbers::CosineAndSine(-0.785 * x).second, std::sin(-0.785 * x));
  }
}

TEST_P(ArraysTest, NormsKeepTheirRangeAndCarryNan) {
  TestPool pool(GetParam());
  const auto reduce = [&](const Dense& a, const std::string& reduction, ScalarType type = kDouble) {
    const std::string text = "reduce { a {} reduction: REDUCTION_" + reduction + " }";
    return pool.Result(StepOf(text, {pool.Put(a, type, Layout::kGrid)}))(0, 0).real();
  };
  for (const double size : {1e-300, 1e-170, 1e170, 1e300}) {
    EXPECT_NEAR(reduce(Dense({400, 25}, size), "FROBENIUS_NORM") / size, 100, 1e-11);
    EXPECT_NEAR(reduce(Dense({400, 25}, size), "FROBENIUS_NORM axis: 1") / size, 5, 1e-13);
    EXPECT_NEAR(reduce({{Number(3 * size, 4 * size)}}, "MAX_NORM", ScalarType::kComplex128) / size,
                5, 1e-13);
  }
  EXPECT_FLOAT_EQ(reduce(Dense({20, 5}, 1e30), "FROBENIUS_NORM", ScalarType::kFloat32), 1e31);
  for (const char* norm : {"SUM", "FROBENIUS_NORM", "ONE_NORM", "INFINITY_NORM", "MAX_NORM"}) {
    Dense a({140, 11}, 1);
    a(100, 7) = INFINITY;
    EXPECT_EQ(reduce(a, norm), INFINITY) << norm;
    a(4, 4) = NAN;
    EXPECT_TRUE(std::isnan(reduce(a, norm))) << norm;
  }
}

TEST_P(ArraysTest, EveryRankGetsTheSameBits) {
  TestPool pool(GetParam());
  const v1::Operand a =
      pool.Put(1e-3 * Dense::Random({50, 60}, kDouble, 1), kDouble, Layout::kGrid);
  for (const std::string fields : {"SUM", "SUM axis: 0", "FROBENIUS_NORM"}) {
    const double mine =
        pool.Result(StepOf("reduce { a {} reduction: REDUCTION_" + fields + " }", {a}))(0, 0)
            .real();
    double extremes[] = {mine, -mine};
    CHECK_OK(pool.rank().communicator.AllReduceHost(extremes, Reduction::kMax).Wait());
    EXPECT_EQ(extremes[0], -extremes[1]) << fields;
  }
}

TEST_P(ArraysTest, AlignedOperandsNeedNothing) {
  TestPool pool(GetParam());
  for (const Layout layout : kLayouts) {
    const v1::Operand a = pool.Put(Dense({20, 20}, 1), kDouble, layout);
    pool.Result(StepOf("combine { a {} b {} gamma { real: 1 } }", {a, a}));
    EXPECT_EQ(pool.report().peak_workspace_bytes() + pool.report().bytes_moved(), 0);
  }
}

TEST(ArraysPlanTest, RefusesBadSteps) {
  TestPool pool(TestGrids().front());
  const v1::Operand a = pool.Put(Dense({3, 4}), kDouble, Layout::kGrid);
  const v1::Operand b = pool.Put(Dense({2, 4}), kDouble, Layout::kGrid);
  const std::pair<const char*, const char*> cases[] = {
      {"combine { a {} b {} }", "A is 3×4 and B is 2×4, which do not broadcast"},
      {"combine { a {} gamma { imag: 1 } }", "gamma has the imaginary part"},
      {"divide_elements { a {} }", "B is missing"},
      {"vdot { a {} b {} }", "A is 3×4 but B is 2×4"},
      {"concatenate { parts {} parts {} axis: 1 }", "part 0 is 3×4 but part 1 is 2×4"},
      {"concatenate { parts {} axis: 2 }", "the axis is 2"},
      {"concatenate {}", "0 parts"},
      {"make_diagonal { a {} }", "one row or one column"},
      {"map { a {} }", "function is missing"},
      {"map { a {} function: 9 }", "not a known function"},
      {"reduce { a {} reduction: 99 }", "not a known reduction"},
      {"reduce { a {} reduction: REDUCTION_TRACE axis: 0 }", "takes no axis"},
      {"reduce { a {} reduction: REDUCTION_SUM axis: -1 }", "the axis is -1"},
      {"fill { rows: 1 cols: 1 }", "type is missing"},
      {"fill { type: 1 rows: 4294967296 cols: 4294967296 }", "overflows"},
      {"random { type: 1 rows: -1 }", "negative"},
      {"random { type: 1 law: 3 }", "not a known law"}};
  for (const auto& [text, words] : cases) {
    const absl::Status status = pool.Run(StepOf(text, {a, b})).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status) &&
                status.message().find(words) != std::string::npos)
        << text << ": " << status;
  }
}

INSTANTIATE_ON_ALL_GRIDS(ArraysTest);

}  // namespace
}  // namespace tilewise
