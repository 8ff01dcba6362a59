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
      {{{kInt64, -7}, {kInt64, 2}}, Call("floor_divide", {0, 1}), {kInt64, -4}},
      {{{kInt64, -7}, {kInt64, 0}}, Call("floor_divide", {0, 1}), {kInt64, 0}},
      {{{kInt64, -0x1p63}, {kInt64, -1}}, Call("floor_divide", {0, 1}), {kInt64, -0x1p63}},
      {{{kInt64, -0x1p63}, {kInt64, -1}}, Call("remainder", {0, 1}), {kInt64, 0}},
      {{{kInt64, -7}}, three + Call("remainder", {0, 1}), {kInt64, 2}},
      {{{kInt64, -7}}, three + Call("fmod", {0, 1}), {kInt64, -1}},
      {{{kFloat64, 1}, {kFloat64, 0.1}}, Call("floor_divide", {0, 1}), {kFloat64, 9}},
      {{{kFloat32, -1}, {kFloat32, INFINITY}}, Call("remainder", {0, 1}), {kFloat32, INFINITY}},
      {{{kInt64, -2}, {kInt64, 63}}, Call("power", {0, 1}), {kInt64, -0x1p63}},
      {{{kBool, 0}}, Call("power", {0, 0}), {kInt64, 1}},
      {{{kInt64, 4}}, half + Call("power", {0, 1}), {kFloat64, 2}},
      {{{kComplex64, 1i}}, three + Call("power", {0, 1}), {kComplex64, -1i}},
      {{{kInt64, 1}, {kInt64, 64}}, Call("left_shift", {0, 1}), {kInt64, 0}},
      {{{kInt64, -5}, {kInt64, -1}}, Call("right_shift", {0, 1}), {kInt64, -1}},
      {{{kInt64, -12}, {kInt64, 18}}, Call("lcm", {0, 1}), {kInt64, 36}},
      {{{kInt64, 6}}, three + Call("bitwise_xor", {0, 1}), {kInt64, 5}},
      {{{kBool, 1}}, Call("invert", {0}), {kBool, 0}},
      {{{kBool, 1}}, Call("floor", {0}), {kBool, 1}},
      {{{kInt64, 5}}, Call("rint", {0}), {kFloat64, 5}},
      {{{kComplex64, 2.5 - 3.5i}}, Call("round", {0}), {kComplex64, 2.0 - 4i}},
      {{{kComplex64, {-INFINITY, 1}}}, Call("sign", {0}), {kComplex64, -1}},
      {{{kFloat32, -0.0}}, Call("signbit", {0}), {kBool, 1}},
      {{{kFloat32, 0}}, half + Call("heaviside", {0, 1}), {kFloat32, 0.5}},
      {{{kFloat64, NAN}, {kFloat64, 2}}, Call("fmax", {0, 1}), {kFloat64, 2}},
      {{{kFloat64, -INFINITY}}, Call("logaddexp", {0, 0}), {kFloat64, -INFINITY}},
      {{{kFloat32, 3}}, Call("logaddexp2", {0, 0}), {kFloat32, 4}},
      {{{kFloat64, 0x3p1000}, {kFloat64, 0x4p1000}}, Call("hypot", {0, 1}), {kFloat64, 0x5p1000}},
      {{{kInt64, 9}}, half + three + Call("clip", {0, 1, 2}), {kFloat64, 3}},
      {{{kComplex64, 1.0 + 5i}, {kComplex64, 2}}, Call("less", {0, 1}), {kBool, 1}},
      {{{kComplex128, {1, NAN}}, {kFloat32, 2}}, Call("less", {0, 1}), {kBool, 0}},
      {{{kBool, 1}}, "reduction: REDUCTION_MIN", {kBool, 1}},
      {{{kBool, 1}}, "reduction: REDUCTION_PRODUCT", {kInt64, 1}},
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

// The C library gives the expected values, on both sides of each branch cut.
TEST(EvaluateTypesTest, ComplexFunctionsMatchTheLibrarys) {
  using Reference = Coefficient (*)(const Coefficient&);
  const std::pair<const char*, Reference> functions[] = {
      {"sin", std::sin},       {"cos", std::cos},       {"tan", std::tan},
      {"sinh", std::sinh},     {"cosh", std::cosh},     {"tanh", std::tanh},
      {"arcsin", std::asin},   {"arccos", std::acos},   {"arctan", std::atan},
      {"arcsinh", std::asinh}, {"arccosh", std::acosh}, {"arctanh", std::atanh}};
  std::vector<double> parts = {NAN};
  for (const double size : {0.0, 1e-200, 1e-9, 0.3, 1.0, 2.5, 30.0, 710.0, 1e25, 1e300, HUGE_VAL}) {
    parts.insert(parts.end(), {size, -size});
  }
  const Index n = std::ssize(parts);
  Dense z({n, n});
  for (Index k = 0; k < n * n; ++k) z(k % n, k / n) = {parts[k % n], parts[k / n]};
  TestPool pool(TestGrids().front());
  const v1::Operand operand = pool.Put(z, kComplex128, Layout::kGrid);
  const auto close = [](double x, double y) {
    return Same(x, y) || (std::isfinite(y) && std::abs(x - y) <= 1e-14 * std::abs(y) + 1e-300);
  };
  for (const auto& [name, reference] : functions) {
    const Dense result = pool.Result(StepOf({operand}, Call(name, {0})));
    for (Index k = 0; k < n * n; ++k) {
      Coefficient actual = result(k % n, k / n);
      Coefficient expected = reference(z(k % n, k / n));
      if (std::isnan(std::norm(z(k % n, k / n))) || std::isnan(expected.real() * expected.imag())) {
        // C leaves the sign of an infinity beside a NaN open.
        actual = {std::abs(actual.real()), std::abs(actual.imag())};
        expected = {std::abs(expected.real()), std::abs(expected.imag())};
      }
      EXPECT_TRUE(close(actual.real(), expected.real()) && close(actual.imag(), expected.imag()))
          << name << z(k % n, k / n) << " is " << actual << " and not " << expected;
    }
  }
}

TEST(EvaluateTypesTest, ExpLogAndTanhAreAccurateOverTheWholeRange) {
  using Reference = double (*)(double);
  const std::pair<const char*, Reference> functions[] = {
      {"exp", std::exp}, {"log", std::log}, {"tanh", std::tanh}};
  TestPool pool(TestGrids().front(), 64);
  Dense x({1500, 4});
  for (Index i = 0; i < 1500; ++i) {
    const double step = static_cast<double>(i - 750) * 1.003;
    const double values[] = {step, step / 7, step / 500, std::exp(step)};
    for (Index j = 0; j < 4; ++j) x(i, j) = values[j];
  }
  x(0, 2) = NAN;
  x(1, 2) = -INFINITY;
  for (const ScalarType type : {kFloat32, kFloat64}) {
    const v1::Operand operand = pool.Put(x, type, Layout::kGrid);
    const Dense rounded = pool.Get(operand);
    const double least = type == kFloat32 ? 0x1p-149 : 0x1p-1074;
    for (const auto& [name, reference] : functions) {
      const Dense result = pool.Result(StepOf({operand}, Call(name, {0})));
      for (Index k = 0; k < 6000; ++k) {
        const double actual = result(k / 4, k % 4).real();
        double expected = reference(rounded(k / 4, k % 4).real());
        if (type == kFloat32) expected = static_cast<float>(expected);
        const double bound = 3 * Epsilon(type) * std::abs(expected) + 2 * least;
        ASSERT_TRUE(Same(actual, expected) ||
                    (std::isfinite(expected) && std::abs(actual - expected) <= bound))
            << name << rounded(k / 4, k % 4) << " is " << actual << " and not " << expected;
      }
    }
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

bool HasNan(Coefficient x) { return std::isnan(x.real()) || std::isnan(x.imag()); }

// Few different values, so there are many ties.
void CheckExtremes(TestPool& pool, Shape shape, ScalarType type, std::mt19937& engine) {
  Dense a = SmallNumbers(shape, type, engine);
  for (size_t k = IsFloating(type) ? engine() % 3 : 0; k > 0; --k) {
    a(static_cast<Index>(engine() % shape.rows), static_cast<Index>(engine() % shape.cols)) = NAN;
  }
  // The second operand may have to travel, in panels.
  const std::vector operands{PutAnyhow(pool, a, type, engine), PutAnyhow(pool, a, type, engine)};
  for (int trial = 0; trial < 6; ++trial) {
    const int axis = trial % 3;
    const double sign = trial < 3 ? 1 : -1;
    const auto key = [&](Coefficient x) { return std::pair(sign * x.real(), sign * x.imag()); };
    const Shape reduced{axis == 1 ? shape.rows : 1, axis == 0 ? shape.cols : 1};
    Dense best = a.Sub(Whole(reduced));
    Dense positions(reduced);
    for (Index i = 0; i < shape.rows; ++i) {
      for (Index j = 0; j < shape.cols; ++j) {
        Coefficient& held = best(i % reduced.rows, j % reduced.cols);
        if (HasNan(held) || !(HasNan(a(i, j)) || key(a(i, j)) > key(held))) continue;
        held = a(i, j);
        const Index position[] = {i, j, i * shape.cols + j};
        positions(i % reduced.rows, j % reduced.cols) = static_cast<double>(position[axis]);
      }
    }
    for (const bool position : {false, true}) {
      const std::string end =
          absl::StrCat("reduction: REDUCTION_", position ? "ARG" : "", sign > 0 ? "MAX" : "MIN");
      v1::Step step = engine() % 2 ? StepOf({operands[0]}, end)
                                   : StepOf(operands, Call("maximum", {0, 1}) + end);
      if (axis < 2) step.mutable_evaluate()->set_axis(axis);
      if (engine() % 2) step.add_outputs()->set_layout(ToProto(kLayouts[engine() % 4]));
      EXPECT_TRUE(AreEqual(pool.Result(step), position ? positions : best))
          << Name(type) << " " << ToString(shape) << step.ShortDebugString();
    }
  }
}

TEST_P(EvaluateTest, FindsTheFirstExtremeOrNaN) {
  TestPool pool(GetParam());
  std::mt19937 engine(GetParam().cols);
  for (const ScalarType type : kStoredTypes) {
    for (const Shape shape : {Shape{1, 1}, {1, 23}, {13, 11}, {70, 3}}) {
      CheckExtremes(pool, shape, type, engine);
    }
  }
}

TEST(EvaluateLargeTest, FindsExtremesAcrossSlices) {
  if (TestGrids().back().ranks() > 2) GTEST_SKIP() << "each rank would have small parts";
  TestPool pool(TestGrids().back(), 64);
  std::mt19937 engine(3);
  CheckExtremes(pool, {70'001, 1}, kFloat32, engine);
  CheckExtremes(pool, {3, 9'203}, kFloat64, engine);
  CheckExtremes(pool, {301, 150}, kInt64, engine);
}

TEST_P(EvaluateTest, AProductIsRightIfItIsInRange) {
  TestPool pool(GetParam());
  Dense a({64, 8});
  for (Index k = 0; k < 512; ++k) a(k % 64, k / 64) = k % 2 ? 0x1p900 : -0x1p-900;
  a(5, 5) *= 3;
  const std::string product = "reduction: REDUCTION_PRODUCT";
  for (const Layout layout : kLayouts) {
    EXPECT_TRUE(AreEqual(pool.Result(StepOf({pool.Put(a, kFloat64, layout)}, product)), {{3}}));
    const auto of_rows = [&](Coefficient value, Index cols, ScalarType type) {
      return pool.Result(
          StepOf({pool.Put(Dense({7, cols}, value), type, layout)}, product + " axis: 1"));
    };
    EXPECT_TRUE(AreEqual(of_rows(-2, 63, kInt64), Dense({7, 1}, -0x1p63)));
    EXPECT_TRUE(AreEqual(of_rows(2i, 11, kComplex64), Dense({7, 1}, -2048i)));
    EXPECT_TRUE(AreEqual(of_rows(0x1p100, 20, kFloat32), Dense({7, 1}, INFINITY)));
    EXPECT_TRUE(AreEqual(of_rows(5, 0, kFloat32), Dense({7, 1}, 1)));
  }
}

TEST_P(EvaluateTest, RefusesOneNegativePowerOfAnInteger) {
  TestPool pool(GetParam());
  Dense exponents({13, 11}, 2);
  const v1::Operand base = pool.Put(Dense({1, 11}, 3), kInt64, Layout::kReplicated);
  const auto power = [&](Layout layout) {
    return StepOf({base, pool.Put(exponents, kInt64, layout)}, Call("power", {0, 1}));
  };
  EXPECT_TRUE(AreEqual(pool.Result(power(Layout::kGrid)), Dense({13, 11}, 9)));
  exponents(12, 4) = -1;
  for (const Layout layout : kLayouts) {
    EXPECT_NE(pool.Run(power(layout)).status().message().find("negative integer powers"),
              std::string::npos);
  }
}

TEST(EvaluatePlanTest, TakesInlineValuesOfEveryType) {
  TestPool pool(TestGrids().front());
  const auto step = [](ScalarType type, double value) {
    v1::Operand operand;
    v1::InlineMatrix& matrix = *operand.mutable_inline_matrix();
    matrix.set_type(ToProto(type));
    matrix.set_rows(1);
    matrix.set_cols(1);
    matrix.add_values(value);
    return StepOf({operand}, "");
  };
  EXPECT_TRUE(AreEqual(pool.Result(step(kInt64, -7)), {{-7}}));
  EXPECT_TRUE(AreEqual(pool.Result(step(kBool, 256)), {{1}}));
  for (const double value : {0.5, 0x1p53, std::nan("")}) {
    EXPECT_TRUE(absl::IsInvalidArgument(pool.Run(step(kInt64, value)).status())) << value;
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
  }
}

TEST(EvaluatePlanTest, RefusesBadSteps) {
  TestPool pool(TestGrids().front());
  const v1::Operand a = pool.Put(Dense({3, 4}), kComplex64, Layout::kGrid);
  const v1::Operand b = pool.Put(Dense({3, 1}), kBool, Layout::kGrid);
  const v1::Operand c = pool.Put(Dense({2, 4}), kBool, Layout::kGrid);
  const v1::Operand none = pool.Put(Dense({0, 4}), kFloat32, Layout::kGrid);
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
      {StepOf({a}, Call("floor", {0})), "floor is not defined for complex64"},
      {StepOf({a}, Call("real", {0}) + Call("invert", {1})), "invert is not defined for float32"},
      {StepOf({a}, Call("clip", {0, 0})), "clip has 2 arguments but takes 3"},
      {StepOf({b}, "terms { integer: -1 }" + Call("power", {0, 1})), "negative integer powers"},
      {StepOf({none}, "reduction: REDUCTION_ARGMAX axis: 0"), "needs an element"},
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
