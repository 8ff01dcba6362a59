#include <algorithm>
#include <cmath>
#include <complex>
#include <functional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/expression/functions.h"
#include "core/plan/plan.h"
#include "core/wire.h"
#include "google/protobuf/text_format.h"
#include "tests/support/test_pool.h"

namespace tilewise {
namespace {

using namespace std::complex_literals;
using enum ScalarType;
using EvaluateTest = GridTest;

std::string Input(int index) { return absl::StrCat("terms { operand: ", index, " } "); }

std::string Call(std::string_view function, const std::vector<int>& arguments) {
  return absl::StrCat("terms { function: '", function, "' arguments: [",
                      absl::StrJoin(arguments, ","), "] } ");
}

std::string AsType(int argument, ScalarType type) {
  return absl::StrCat("terms { function: 'astype' arguments: ", argument, " type: ", ToProto(type),
                      " } ");
}

// The first terms are the operands.
v1::Step StepOf(const std::vector<v1::Operand>& operands, const std::string& rest) {
  std::string text;
  for (int k = 0; k < std::ssize(operands); ++k) text += Input(k);
  v1::Step step;
  CHECK(google::protobuf::TextFormat::ParseFromString(text + rest, step.mutable_evaluate()))
      << rest;
  step.mutable_evaluate()->mutable_operands()->Add(operands.begin(), operands.end());
  return step;
}

ScalarType TypeOf(TestPool& pool, const v1::Operand& matrix) {
  return (*pool.rank().shards.Find(matrix.id()))->spec.type;
}

bool Same(double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); }

testing::AssertionResult AreEqual(const Dense& x, const Dense& y) {
  if (x.shape() != y.shape()) return testing::AssertionFailure() << "the shapes differ";
  for (Index j = 0; j < x.shape().cols; ++j) {
    for (Index i = 0; i < x.shape().rows; ++i) {
      if (Same(x(i, j).real(), y(i, j).real()) && Same(x(i, j).imag(), y(i, j).imag())) continue;
      return testing::AssertionFailure()
             << x(i, j) << " is not " << y(i, j) << " at " << i << ", " << j;
    }
  }
  return testing::AssertionSuccess();
}

struct Typed {
  ScalarType type;
  Coefficient value;
};

// The expected types and values are NumPy's.
TEST(EvaluateTypesTest, FollowNumPy) {
  struct Case {
    std::vector<Typed> operands;
    std::string terms;
    Typed expected;
  };
  const std::string half = "terms { number { real: 0.5 } } ";
  const std::string three = "terms { integer: 3 } ";
  const Case cases[] = {
      {{{kFloat32, 1}}, half + Call("add", {0, 1}), {kFloat32, 1.5}},
      {{{kFloat32, 1}},
       "terms { number { real: 0.5 } type: 2 }" + Call("add", {0, 1}),
       {kFloat64, 1.5}},
      {{{kFloat32, 2}},
       "terms { number { imag: 1 } }" + Call("multiply", {0, 1}),
       {kComplex64, 2i}},
      {{{kFloat32, 0.1F}}, "terms { number { real: 0.1 } }" + Call("equal", {0, 1}), {kBool, 1}},
      {{{kFloat32, 1}, {kInt64, 2}}, Call("subtract", {0, 1}), {kFloat64, -1}},
      {{{kComplex64, 1i}, {kFloat64, 2}}, Call("add", {0, 1}), {kComplex128, 2.0 + 1i}},
      {{{kComplex64, 2i}}, half + Call("divide", {0, 1}), {kComplex64, 4i}},
      {{{kComplex64, 3.0 + 4i}}, Call("absolute", {0}), {kFloat32, 5}},
      {{{kComplex64, -4}}, Call("sqrt", {0}), {kComplex64, 2i}},
      {{{kComplex128, 1.0 + 2i}}, Call("square", {0}), {kComplex128, -3.0 + 4i}},
      {{{kComplex128, 1.0 + 2i}}, Call("negative", {0}) + Call("imag", {1}), {kFloat64, -2}},
      {{{kComplex128, {0, NAN}}}, Call("isnan", {0}), {kBool, 1}},
      {{{kComplex128, 1i}, {kFloat32, 0}}, Call("not_equal", {0, 1}), {kBool, 1}},
      {{{kInt64, -7}}, three + Call("multiply", {0, 1}), {kInt64, -21}},
      {{{kInt64, -7}}, Call("absolute", {0}), {kInt64, 7}},
      {{{kInt64, 7}}, half + Call("multiply", {0, 1}), {kFloat64, 3.5}},
      {{{kInt64, 7}, {kInt64, 2}}, Call("divide", {0, 1}), {kFloat64, 3.5}},
      {{{kInt64, 0}}, Call("exp", {0}), {kFloat64, 1}},
      {{{kInt64, 0x1p62}}, Call("add", {0, 0}), {kInt64, -0x1p63}},
      {{{kBool, 1}}, Call("add", {0, 0}), {kBool, 1}},
      {{{kBool, 1}}, three + Call("add", {0, 1}), {kInt64, 4}},
      {{{kBool, 1}, {kFloat32, 2}}, Call("subtract", {0, 1}), {kFloat32, -1}},
      {{{kBool, 0}, {kBool, 1}}, Call("less", {0, 1}), {kBool, 1}},
      {{{kFloat64, 2}, {kFloat64, 2}}, Call("less", {0, 1}), {kBool, 0}},
      {{{kFloat64, 2}, {kFloat64, 2}}, Call("less_equal", {0, 1}), {kBool, 1}},
      {{{kFloat64, 3}, {kFloat64, 2}}, Call("greater", {0, 1}), {kBool, 1}},
      {{{kFloat64, NAN}, {kFloat64, 2}}, Call("greater_equal", {0, 1}), {kBool, 0}},
      {{{kFloat64, NAN}, {kFloat64, 2}}, Call("maximum", {0, 1}), {kFloat64, NAN}},
      {{{kFloat64, NAN}, {kFloat64, 2}}, Call("minimum", {1, 0}), {kFloat64, NAN}},
      {{{kInt64, 5}}, three + Call("maximum", {0, 1}), {kInt64, 5}},
      {{{kInt64, 5}}, three + Call("minimum", {0, 1}), {kInt64, 3}},
      {{{kFloat64, NAN}, {kInt64, 256}}, Call("logical_and", {0, 1}), {kBool, 1}},
      {{{kFloat64, 0}, {kComplex64, 1i}}, Call("logical_or", {0, 1}), {kBool, 1}},
      {{{kFloat64, 0.5}}, Call("logical_not", {0}), {kBool, 0}},
      {{{kFloat64, 0.5}, {kFloat32, 9}}, three + Call("where", {0, 1, 2}), {kFloat32, 9}},
      {{{kBool, 0}}, half + three + Call("where", {0, 1, 2}), {kFloat64, 3}},
      {{{kFloat64, -2.7}}, AsType(0, kInt64), {kInt64, -2}},
      {{{kFloat64, NAN}}, AsType(0, kInt64), {kInt64, -0x1p63}},
      {{{kFloat64, 1e300}}, AsType(0, kFloat32), {kFloat32, INFINITY}},
      {{{kBool, 1}}, three, {kInt64, 3}},
      {{{kBool, 1}}, "reduction: REDUCTION_SUM", {kInt64, 5 * 41}},
      {{{kBool, 1}}, "reduction: REDUCTION_MEAN", {kFloat64, 1}},
      {{{kInt64, -3}}, "reduction: REDUCTION_MAX_NORM", {kFloat64, 3}},
      // NumPy gives ∞ + NaN·i here.
      {{{kComplex128, {INFINITY, 1}}},
       half + Call("multiply", {0, 1}),
       {kComplex128, {INFINITY, 0.5}}},
  };
  TestPool pool(TestGrids().back());
  for (const auto& [inputs, terms, expected] : cases) {
    std::vector<v1::Operand> operands;
    operands.reserve(inputs.size());
    for (const auto& [type, value] : inputs) {
      operands.push_back(pool.Put(Dense({41, 5}, value), type, Layout::kReplicated));
    }
    const auto outputs = pool.Run(StepOf(operands, terms));
    ASSERT_TRUE(outputs.ok()) << terms << outputs.status();
    const Dense result = pool.Get(outputs->front());
    EXPECT_EQ(Name(TypeOf(pool, outputs->front())), Name(expected.type)) << terms;
    EXPECT_TRUE(AreEqual(result, Dense(result.shape(), expected.value))) << terms;
  }
}

// Eighths from −2 to 2, or what the type makes of them.
Dense SmallNumbers(Shape shape, ScalarType type, std::mt19937& engine) {
  const auto draw = [&] { return (static_cast<double>(engine() % 33) - 16) / 8; };
  Dense result(shape);
  for (Index j = 0; j < shape.cols; ++j) {
    for (Index i = 0; i < shape.rows; ++i) {
      result(i, j) = type == kBool    ? Coefficient(draw() > 0 ? 1 : 0)
                     : type == kInt64 ? Coefficient(std::round(draw()))
                                      : Coefficient(draw(), IsComplex(type) ? draw() : 0);
    }
  }
  return result;
}

v1::Operand PutAnyhow(TestPool& pool, const Dense& matrix, ScalarType type, std::mt19937& engine) {
  const Layout layout = kLayouts[engine() % 4];
  const Op op = kOps[engine() % 3];
  return pool.PutAs(matrix, type, layout, op,
                    IsFloating(type) && engine() % 2 ? Shape{2, 1} : Shape{});
}

TEST_P(EvaluateTest, CuttingAnExpressionChangesNoElement) {
  TestPool pool(GetParam());
  std::mt19937 engine(GetParam().rows);
  constexpr Shape kShapes[] = {{13, 11}, {300, 2}, {3, 70}, {1, 1}};
  int compared = 0;
  for (int trial = 0; trial < 40; ++trial) {
    const Shape shape = kShapes[trial % 4];
    const Shape shapes[] = {shape, shape, {1, shape.cols}, {shape.rows, 1}, {1, 1}};
    std::vector<v1::Operand> operands;
    for (size_t k = 0, count = 1 + engine() % kMaxOperands; k < count; ++k) {
      const ScalarType type = kStoredTypes[engine() % 6];
      const Dense input = SmallNumbers(shapes[engine() % 5], type, engine);
      operands.push_back(PutAnyhow(pool, input, type, engine));
    }
    std::vector<v1::Operand> stored = operands;
    std::string terms;
    while (std::ssize(stored) < (trial % 8 == 0 ? kMaxTerms : 14)) {
      const Signature& function = kSignatures[engine() % std::size(kSignatures)];
      std::vector<int> arguments;
      std::vector<v1::Operand> inputs;
      for (int k = 0; k < function.arity; ++k) {
        const bool latest = k == 0 && engine() % 3 != 0;
        arguments.push_back(
            static_cast<int>(latest ? stored.size() - 1 : engine() % stored.size()));
        inputs.push_back(stored[arguments.back()]);
      }
      std::vector<int> own{0, 1, 2};
      own.resize(function.arity);
      const auto outputs = pool.Run(StepOf(inputs, Call(function.name, own)));
      if (absl::IsInvalidArgument(outputs.status())) continue;  // not for these types
      stored.push_back(outputs->front());
      terms += Call(function.name, arguments);
    }
    const v1::Step step = StepOf(operands, terms);
    const Dense fused = pool.Result(step);
    const Dense cut = pool.Get(stored.back());
    Dense expected(fused.shape());
    for (Index j = 0; j < fused.shape().cols; ++j) {
      for (Index i = 0; i < fused.shape().rows; ++i, ++compared) {
        expected(i, j) = cut(i % cut.shape().rows, j % cut.shape().cols);
      }
    }
    EXPECT_TRUE(AreEqual(fused, expected)) << step.ShortDebugString();
  }
  EXPECT_GT(compared, 4000);
}

// Sums of small numbers are exact in any order.
void CheckSumsOfProducts(TestPool& pool, Shape shape, ScalarType type, std::mt19937& engine) {
  const bool outer = engine() % 3 == 0;
  const Dense a = SmallNumbers(outer ? Shape{shape.rows, 1} : shape, type, engine);
  const Dense b = SmallNumbers(outer ? Shape{1, shape.cols} : shape, kBool, engine);
  const std::vector operands{PutAnyhow(pool, a, type, engine), PutAnyhow(pool, b, kBool, engine)};
  Dense products(shape);
  Dense sums[] = {Dense({1, shape.cols}), Dense({shape.rows, 1}), Dense({1, 1})};
  for (Index j = 0; j < shape.cols; ++j) {
    for (Index i = 0; i < shape.rows; ++i) {
      products(i, j) = a(i, outer ? 0 : j) * b(outer ? 0 : i, j);
      for (Dense& sum : sums) sum(i % sum.shape().rows, j % sum.shape().cols) += products(i, j);
    }
  }
  const std::string product = Call("multiply", {0, 1});
  EXPECT_TRUE(AreEqual(pool.Result(StepOf(operands, product)), products)) << Name(type);
  for (int axis = 0; axis < 3; ++axis) {
    v1::Step step = StepOf(operands, product + "reduction: REDUCTION_SUM");
    if (axis < 2) step.mutable_evaluate()->set_axis(axis);
    if (engine() % 2) step.add_outputs()->set_layout(ToProto(kLayouts[engine() % 4]));
    EXPECT_TRUE(AreEqual(pool.Result(step), sums[axis])) << Name(type) << step.ShortDebugString();
  }
}

TEST_P(EvaluateTest, ReducesWhatItDoesNotStore) {
  TestPool pool(GetParam());
  std::mt19937 engine(GetParam().cols);
  for (const ScalarType type : kStoredTypes) {
    for (const Shape shape : {Shape{0, 4}, {3, 0}, {1, 1}, {1, 23}, {13, 11}, {5, 37}, {70, 3}}) {
      CheckSumsOfProducts(pool, shape, type, engine);
    }
  }
}

// Several tiles, slices and panels, and an output that is written past the cache.
TEST(EvaluateLargeTest, StoresAndReduces) {
  if (TestGrids().back().ranks() > 2) GTEST_SKIP() << "each rank would have small parts";
  TestPool pool(TestGrids().back(), 64);
  std::mt19937 engine(1);
  for (const ScalarType type : kStoredTypes) {
    for (const Shape shape : {Shape{20'001, 2}, {3, 9'203}, {301, 150}}) {
      CheckSumsOfProducts(pool, shape, type, engine);
    }
  }
  const Dense a = SmallNumbers({751, 703}, kComplex128, engine);
  const std::vector operands{pool.PutAs(a, kComplex128, Layout::kGrid, Op::kNone),
                             pool.PutAs(a, kComplex128, Layout::kGrid, Op::kAdjoint)};
  EXPECT_TRUE(AreEqual(pool.Result(StepOf(operands, Call("add", {0, 1}))), 2.0 * a));
}

TEST_P(EvaluateTest, SumsWholeNumbersExactly) {
  TestPool pool(GetParam());
  const v1::Operand a = pool.Put(Dense({9, 7}, 0x1p55), kInt64, Layout::kGrid);
  const auto sum = pool.Run(
      StepOf({a}, "terms { integer: 1 }" + Call("add", {0, 1}) + "reduction: REDUCTION_SUM"));
  ASSERT_TRUE(sum.ok()) << sum.status();
  const std::string most = absl::StrCat("terms { integer: ", int64_t{63} << 55, " }");
  EXPECT_TRUE(AreEqual(pool.Result(StepOf(*sum, most + Call("subtract", {0, 1}))), {{63}}));
}

TEST(EvaluateLimitsTest, KeepsManyValuesAtOnce) {
  TestPool pool(TestGrids().front(), 64);
  constexpr int kValues = 16;
  std::string terms;
  for (int k = 0; k < kValues; ++k) terms += Call("add", {0, k});
  for (int k = 1; k < kValues; ++k) terms += Call("add", {k, kValues + k - 1});
  const v1::Operand ones = pool.Put(Dense({700, 3}, 1), kFloat32, Layout::kReplicated);
  const double sum = (kValues + 1) * (kValues + 2) / 2.0 - 1;
  EXPECT_TRUE(AreEqual(pool.Result(StepOf({ones}, terms)), Dense({700, 3}, sum)));
  EXPECT_TRUE(
      AreEqual(pool.Result(StepOf({ones}, terms + "reduction: REDUCTION_SUM")), {{2100 * sum}}));
}

TEST_P(EvaluateTest, OtherStepsCopyAndJoinEveryType) {
  TestPool pool(GetParam());
  std::mt19937 engine(2);
  for (const ScalarType type : {kBool, kInt64}) {
    const Dense a = SmallNumbers({13, 11}, type, engine);
    v1::Step copy;
    *copy.mutable_copy()->mutable_a() = pool.PutAs(a, type, Layout::kTall, Op::kAdjoint);
    EXPECT_TRUE(AreEqual(pool.Result(copy), a));
    copy.mutable_copy()->set_type(ToProto(kFloat32));
    EXPECT_TRUE(AreEqual(pool.Result(copy), a));
    v1::Step join;
    *join.mutable_concatenate()->add_parts() = pool.Put(a.Sub({0, 0, 4, 11}), type, Layout::kWide);
    *join.mutable_concatenate()->add_parts() = pool.Put(a.Sub({4, 0, 9, 11}), type, Layout::kGrid);
    EXPECT_TRUE(AreEqual(pool.Result(join), a));
    v1::Step product;
    *product.mutable_multiply()->mutable_a() = copy.copy().a();
    *product.mutable_multiply()->mutable_b() = copy.copy().a();
    EXPECT_NE(pool.Run(product).status().message().find("needs a floating type"),
              std::string::npos);
  }
}

TEST(EvaluatePlanTest, RefusesBadSteps) {
  TestPool pool(TestGrids().front());
  const v1::Operand a = pool.Put(Dense({3, 4}), kComplex64, Layout::kGrid);
  const v1::Operand b = pool.Put(Dense({3, 1}), kBool, Layout::kGrid);
  const v1::Operand c = pool.Put(Dense({2, 4}), kBool, Layout::kGrid);
  std::string many;
  for (int k = 0; k < kMaxTerms; ++k) many += Input(0);
  const std::pair<v1::Step, const char*> cases[] = {
      {StepOf({}, "terms { integer: 1 }"), "0 operands"},
      {StepOf(std::vector(9, a), ""), "9 operands"},
      {StepOf({a}, many), "33 terms"},
      {StepOf({a, b, c}, ""), "operand 0 is 3×4 and operand 2 is 2×4"},
      {StepOf({a}, Input(1)), "term 1: there is no operand 1"},
      {StepOf({a}, "terms {}"), "term 1: it is empty"},
      {StepOf({a}, Call("exp", {1})), "not the position of an earlier term"},
      {StepOf({a}, Call("exp", {-1})), "not the position of an earlier term"},
      {StepOf({a}, Call("exp", {0, 0})), "exp has 2 arguments but takes 1"},
      {StepOf({a}, Call("expo", {0})), "\"expo\" is not a known function"},
      {StepOf({a}, Call("", {0, 0})), "not a known function"},
      {StepOf({a}, Call("less", {0, 0})), "less is not defined for complex64"},
      {StepOf({b}, Call("negative", {0})), "negative is not defined for bool"},
      {StepOf({a}, Call("astype", {0})), "type is missing"},
      {StepOf({a}, AsType(0, kFloat64)), "drop the imaginary parts"},
      {StepOf({a}, "terms { number { imag: 1 } type: 2 }"), "has an imaginary part"},
      {StepOf({a}, "axis: 0"), "reduction is missing"},
      {StepOf({a}, "reduction: REDUCTION_TRACE"), "cannot end in REDUCTION_TRACE"}};
  for (const auto& [step, words] : cases) {
    const absl::Status status = pool.Run(step).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status) &&
                status.message().find(words) != std::string::npos)
        << words << ": " << status;
  }
}

INSTANTIATE_ON_ALL_GRIDS(EvaluateTest);

}  // namespace
}  // namespace tilewise
