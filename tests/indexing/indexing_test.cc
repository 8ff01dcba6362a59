#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>
#include <random>
#include <string>
#include <tuple>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "core/errors/cause.h"
#include "core/plan/plan.h"
#include "core/wire.h"
#include "google/protobuf/text_format.h"
#include "tests/support/test_pool.h"

namespace tilewise {
namespace {

using IndexingTest = GridTest;
using Number = Coefficient;
using Indices = std::vector<Index>;

constexpr ScalarType kDouble = ScalarType::kFloat64;
constexpr ScalarType kInt64 = ScalarType::kInt64;
// With blocks of 3, a tile has 288 elements and a line of more than 9 is sorted across the ranks.
constexpr Shape kShapes[] = {{0, 4},   {3, 0},  {1, 1},   {1, 23},  {23, 1},  {2, 2},  {13, 11},
                             {5, 137}, {70, 3}, {1, 700}, {700, 1}, {2, 330}, {41, 37}};

Dense Tabulate(Shape shape, const std::function<Number(Index, Index)>& element) {
  Dense result(shape);
  for (Index j = 0; j < shape.cols; ++j) {
    for (Index i = 0; i < shape.rows; ++i) result(i, j) = element(i, j);
  }
  return result;
}

Dense Column(const Indices& numbers) {
  return Tabulate({std::ssize(numbers), 1},
                  [&](Index i, Index) { return static_cast<double>(numbers[i]); });
}

// In NumPy's order, in which NaN equals NaN.
auto Key(Number x) {
  const bool real = std::isnan(x.real());
  const bool imag = std::isnan(x.imag());
  return std::tuple(real, imag, real ? 0 : x.real(), imag ? 0 : x.imag());
}

testing::AssertionResult Same(const Dense& actual, const Dense& expected) {
  if (actual.shape() != expected.shape()) {
    return testing::AssertionFailure() << "the shape is " << ToString(actual.shape());
  }
  for (Index j = 0; j < actual.shape().cols; ++j) {
    for (Index i = 0; i < actual.shape().rows; ++i) {
      if (Key(actual(i, j)) == Key(expected(i, j))) continue;
      return testing::AssertionFailure()
             << "(" << i << ", " << j << ") is " << actual(i, j) << ", not " << expected(i, j);
    }
  }
  return testing::AssertionSuccess();
}

v1::Step StepOf(const std::string& text, const std::vector<v1::Operand>& operands = {}) {
  v1::Step step;
  CHECK(google::protobuf::TextFormat::ParseFromString(text, &step)) << text;
  auto given = operands.begin();
  for (v1::Operand* operand : MutableOperands(step)) *operand = *given++;
  return step;
}

// Draws matrices, selections and layouts, alike on every rank.
class Draws {
 public:
  explicit Draws(Grid grid, Index block = 3) : pool(grid, block) {}

  Index Below(Index end) { return end == 0 ? 0 : static_cast<Index>(random_() % end); }
  bool Coin() { return Below(2) == 0; }
  ScalarType Type() { return kStoredTypes[Below(6)]; }

  // Whole numbers, so that sums are exact.
  Dense Matrix(Shape shape, ScalarType type, Index spread = 50) {
    const auto draw = [&] { return static_cast<double>(Below(2 * spread + 1) - spread); };
    return Tabulate(shape, [&](Index, Index) -> Number {
      if (type == ScalarType::kBool) return Coin() ? 1 : 0;
      return {draw(), IsComplex(type) ? draw() : 0};
    });
  }

  // With few or many equal elements, and the special values of the type.
  Dense Sortable(Shape shape, ScalarType type) {
    constexpr Index kSpreads[] = {0, 2, 100000};
    constexpr double kSpecial[] = {NAN, -NAN, INFINITY, -INFINITY, -0.0, 0x1p-140};
    Dense a = Matrix(shape, type, kSpreads[Below(3)]);
    for (Index k = 0; IsFloating(type) && k < shape.elements() / 8; ++k) {
      Number& x = a(Below(shape.rows), Below(shape.cols));
      IsComplex(type) && Coin() ? x.imag(kSpecial[Below(6)]) : x.real(kSpecial[Below(6)]);
    }
    return a;
  }

  v1::Operand Store(const Dense& a, ScalarType type) {
    const Layout layout = kLayouts[Below(4)];
    const Op op = Coin() ? Op::kNone : kOps[Below(3)];
    return pool.PutAs(a, type, layout, op, Coin() ? Shape{} : Shape{Below(5), Below(5)});
  }

  // Writes a selection of `count` positions below `size`, or of any number, and returns them.
  Indices Select(Index size, std::optional<Index> count, v1::Selection& selection) {
    Indices positions(size == 0 ? 0 : count.value_or(Below(2 * size + 2)));
    const Index kind = Below(4);
    if (kind == 0 && !count) {
      positions.resize(size);
      std::iota(positions.begin(), positions.end(), 0);
    } else if (kind == 1 && size > 0) {
      Index step = Coin() ? 1 : Below(7) - 3;
      const Index start = Below(size);
      const Index room = step > 0 ? (size - 1 - start) / step : step < 0 ? start / -step : size;
      if (!count) positions.resize(Below(room + 2));
      if (std::ssize(positions) > room + 1) step = 0;
      for (Index i = 0; i < std::ssize(positions); ++i) positions[i] = start + i * step;
      selection.mutable_slice()->set_start(start);
      selection.mutable_slice()->set_step(step);
      selection.mutable_slice()->set_count(std::ssize(positions));
    } else {
      // Sometimes one rank owns all of them.
      const Index end = Below(4) == 0 ? std::min<Index>(2, size) : size;
      Indices given;
      for (Index& position : positions) {
        position = Below(end);
        given.push_back(Coin() ? position : position - size);
      }
      *selection.mutable_indices() =
          Store(Column(given).After(Coin() ? Op::kNone : Op::kTranspose), kInt64);
    }
    return positions;
  }

  // The output has any layout.
  void Expect(v1::Step step, const Dense& expected) {
    if (Coin()) step.add_outputs()->set_layout(ToProto(kLayouts[Below(4)]));
    EXPECT_TRUE(Same(pool.Result(step), expected)) << step.ShortDebugString();
  }

  void ForEachCase(int rounds, const std::function<void(Shape, ScalarType)>& test) {
    for (int round = 0; round < rounds; ++round) {
      for (const Shape shape : kShapes) {
        const ScalarType type = Type();
        SCOPED_TRACE(absl::StrCat(ToString(shape), " ", Name(type)));
        test(shape, type);
      }
    }
  }

  TestPool pool;

 private:
  std::mt19937_64 random_{18};
};

void CheckTakeAndPut(Draws& draws, Shape shape, ScalarType type) {
  Dense a = draws.Matrix(shape, type);
  v1::Step step;
  v1::Take& take = *step.mutable_take();
  *take.mutable_a() = draws.Store(a, type);
  const bool points = !shape.empty() && draws.Below(4) == 0;
  take.set_pointwise(points);
  const auto count = points ? std::optional(draws.Below(shape.elements() + 2)) : std::nullopt;
  const Indices rows = draws.Select(shape.rows, count, *take.mutable_rows());
  const Indices cols = draws.Select(shape.cols, count, *take.mutable_cols());
  const Shape picked{std::ssize(rows), points ? 1 : std::ssize(cols)};
  const auto at = [&](Index i, Index j) -> Number& { return a(rows[i], cols[points ? i : j]); };
  draws.Expect(step, Tabulate(picked, at));

  v1::Step putting;
  v1::Put& put = *putting.mutable_put();
  CHECK(put.ParseFromString(take.SerializeAsString()));
  put.set_accumulate(draws.Coin());
  const Shape given{draws.Below(4) == 0 ? 1 : picked.rows, draws.Below(4) == 0 ? 1 : picked.cols};
  const Dense values = draws.Matrix(given, type);
  *put.mutable_values() = draws.Store(values, type);
  for (Index i = 0; i < picked.rows; ++i) {
    for (Index j = 0; j < picked.cols; ++j) {
      at(i, j) = values(i % given.rows, j % given.cols) + (put.accumulate() ? at(i, j) : 0);
      if (type == ScalarType::kBool && at(i, j) != 0.0) at(i, j) = 1;
    }
  }
  draws.Expect(putting, a);
}

void CheckSort(Draws& draws, Shape shape, ScalarType type) {
  const Dense a = draws.Sortable(shape, type);
  const Index axis = draws.Below(4) == 0 ? draws.Below(2) : shape.rows < shape.cols;
  const bool descending = draws.Coin();
  const Op turn = axis == 0 ? Op::kNone : Op::kTranspose;
  const Dense lines = a.After(turn);
  Dense values(lines.shape());
  Dense positions(lines.shape());
  for (Index j = 0; j < lines.shape().cols; ++j) {
    Indices order(lines.shape().rows);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](Index p, Index q) {
      return Key(lines(descending ? q : p, j)) < Key(lines(descending ? p : q, j));
    });
    for (Index i = 0; i < std::ssize(order); ++i) {
      values(i, j) = lines(order[i], j);
      positions(i, j) = static_cast<double>(order[i]);
    }
  }
  const std::string text = absl::StrCat("sort { a {} axis: ", axis, " descending: ", descending);
  const v1::Operand stored = draws.Store(a, type);
  draws.Expect(StepOf(text + "}", {stored}), values.After(turn));
  draws.Expect(StepOf(text + " positions: true }", {stored}), positions.After(turn));
}

void CheckSearch(Draws& draws, Shape shape, ScalarType type) {
  const Dense values = draws.Sortable(shape, type);
  const Dense drawn = draws.Sortable({draws.Below(draws.Coin() ? 8 : 500), 1}, type);
  std::vector<Number> sorted(drawn.shape().rows);
  for (Index i = 0; i < std::ssize(sorted); ++i) sorted[i] = drawn(i, 0);
  std::ranges::sort(sorted, {}, Key);
  const Dense vector = Tabulate(drawn.shape(), [&](Index i, Index) { return sorted[i]; });
  const bool right = draws.Coin();
  draws.Expect(StepOf(absl::StrCat("search_sorted { sorted {} values {} right: ", right, "}"),
                      {draws.Store(vector.After(draws.Coin() ? Op::kNone : Op::kTranspose), type),
                       draws.Store(values, type)}),
               Tabulate(shape, [&](Index i, Index j) {
                 const auto equal = std::ranges::equal_range(sorted, Key(values(i, j)), {}, Key);
                 return static_cast<double>((right ? equal.end() : equal.begin()) - sorted.begin());
               }));
}

void CheckScan(Draws& draws, Shape shape, ScalarType type) {
  const bool product = draws.Coin();
  const Index axis = draws.Below(2);
  Dense a = draws.Matrix(shape, type);
  if (product && type != ScalarType::kBool) {
    const Number unit = IsComplex(type) ? Number(0, 1) : -1;
    a = Tabulate(shape, [&](Index, Index) { return draws.Coin() ? unit : 1; });
  }
  const v1::Operand stored = draws.Store(a, type);
  for (Index j = axis; j < shape.cols; ++j) {
    for (Index i = 1 - axis; i < shape.rows; ++i) {
      const Number before = a(i - 1 + axis, j - axis);
      a(i, j) = product ? before * a(i, j) : before + a(i, j);
    }
  }
  draws.Expect(
      StepOf(absl::StrCat("scan { a {} axis: ", axis, " product: ", product, "}"), {stored}), a);
}

void CheckReshapeAndNonzero(Draws& draws, Shape shape, ScalarType type) {
  const Dense a = draws.Matrix(shape, type, 1);
  const v1::Operand stored = draws.Store(a, type);
  const auto flat = [&](Index k) { return a(k / shape.cols, k % shape.cols); };
  Indices divisors;
  Indices nonzero;
  for (Index k = 0; k < shape.elements(); ++k) {
    if (shape.elements() % (k + 1) == 0) divisors.push_back(k + 1);
    if (flat(k) != 0.0) nonzero.push_back(k);
  }
  const Index cols = divisors.empty() ? 5 : divisors[draws.Below(std::ssize(divisors))];
  const Shape other{shape.elements() / cols, cols};
  draws.Expect(
      StepOf(absl::StrCat("reshape { a {} rows: ", other.rows, " cols: ", cols, "}"), {stored}),
      Tabulate(other, [&](Index i, Index j) { return flat(i * cols + j); }));
  draws.Expect(StepOf(absl::StrCat("nonzero { a {} count: ", nonzero.size(), "}"), {stored}),
               Column(nonzero));
}

TEST_P(IndexingTest, TakeAndPut) {
  Draws draws(GetParam());
  draws.ForEachCase(8, std::bind_front(CheckTakeAndPut, std::ref(draws)));
}

TEST_P(IndexingTest, Sort) {
  Draws draws(GetParam());
  draws.ForEachCase(4, std::bind_front(CheckSort, std::ref(draws)));
}

TEST_P(IndexingTest, SearchSorted) {
  Draws draws(GetParam());
  draws.ForEachCase(2, std::bind_front(CheckSearch, std::ref(draws)));
}

TEST_P(IndexingTest, Scan) {
  Draws draws(GetParam());
  draws.ForEachCase(3, std::bind_front(CheckScan, std::ref(draws)));
}

TEST_P(IndexingTest, ReshapeAndNonzero) {
  Draws draws(GetParam());
  draws.ForEachCase(3, std::bind_front(CheckReshapeAndNonzero, std::ref(draws)));
}

// Here a kernel has many blocks and levels, and the workspace outweighs what bounds are allowed.
TEST_P(IndexingTest, LargeTiles) {
  if (GetParam() != Grid::NearSquare(GetParam().ranks())) GTEST_SKIP();
  Draws draws(GetParam(), 32);
  for (const Shape shape : {Shape{20011, 1}, Shape{130, 150}}) {
    for (const auto check :
         {CheckTakeAndPut, CheckSort, CheckSearch, CheckScan, CheckReshapeAndNonzero}) {
      check(draws, shape, kDouble);
    }
  }
  CheckSort(draws, {9001, 1}, ScalarType::kFloat32);
  CheckSort(draws, {1, 9001}, ScalarType::kComplex64);
}

TEST_P(IndexingTest, Range) {
  Draws draws(GetParam());
  for (const Index count : {0, 1, 7, 2000}) {
    Indices numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    draws.Expect(StepOf(absl::StrCat("range { count: ", count, "}")), Column(numbers));
  }
}

TEST_P(IndexingTest, OrderedInputsDoNotOverfillABucket) {
  TestPool pool(GetParam(), 32);
  constexpr Index kLength = 12000;
  const auto line = [](auto element) {
    return Tabulate({kLength, 1}, [&](Index i, Index) { return static_cast<double>(element(i)); });
  };
  const Dense rising = line([](Index i) { return i; });
  const Dense falling = line([](Index i) { return kLength - 1 - i; });
  const Dense equal({kLength, 1}, 7);
  for (const Dense* a : {&rising, &falling, &equal}) {
    const v1::Step step =
        StepOf("sort { a {} positions: true }", {pool.Put(*a, kDouble, Layout::kTall)});
    EXPECT_TRUE(Same(pool.Result(step), a == &falling ? falling : rising));
  }
}

TEST_P(IndexingTest, AccumulatesInTheListedOrder) {
  TestPool pool(GetParam());
  const Dense values = Dense::Random({900, 1}, kDouble, 1);
  const Dense list = Tabulate({900, 1}, [](Index i, Index) { return static_cast<double>(i % 7); });
  Dense sums({7, 1}, 0);
  const v1::Step step =
      StepOf("put { a {} rows { indices {} } values {} accumulate: true }",
             {pool.Put(sums, kDouble, Layout::kTall), pool.Put(list, kInt64, Layout::kTall),
              pool.Put(values, kDouble, Layout::kTall)});
  for (Index i = 0; i < 900; ++i) sums(i % 7, 0) += values(i, 0);
  EXPECT_TRUE(Same(pool.Result(step), sums));
}

TEST_P(IndexingTest, AProductStaysZeroBeforeFactorsThatOverflow) {
  TestPool pool(GetParam(), 32);
  const Dense a = Tabulate({1000, 1}, [](Index i, Index) { return i == 0 ? 0 : 1e100; });
  const v1::Step step =
      StepOf("scan { a {} product: true }", {pool.Put(a, kDouble, Layout::kTall)});
  EXPECT_TRUE(Same(pool.Result(step), Dense({1000, 1}, 0)));
}

TEST_P(IndexingTest, DiagonalsTrianglesAndStacksOfWholeNumbers) {
  Draws draws(GetParam());
  for (const ScalarType type : {ScalarType::kBool, kInt64, ScalarType::kBool, kInt64}) {
    const Dense a = draws.Matrix({11, 13}, type);
    const Dense diagonal = Tabulate({11, 1}, [&](Index i, Index) { return a(i, i + 1); });
    draws.Expect(StepOf("take_diagonal { a {} offset: 1 }", {draws.Store(a, type)}), diagonal);
    draws.Expect(StepOf("make_diagonal { a {} }", {draws.Store(diagonal, type)}),
                 Tabulate({11, 11}, [&](Index i, Index j) { return i == j ? diagonal(i, 0) : 0; }));
    draws.Expect(StepOf("take_triangle { a {} lower: true }", {draws.Store(a, type)}),
                 Tabulate(a.shape(), [&](Index i, Index j) { return i >= j ? a(i, j) : 0; }));
    draws.Expect(
        StepOf("concatenate { parts {} parts {} }", {draws.Store(a, type), draws.Store(a, type)}),
        Tabulate({22, 13}, [&](Index i, Index j) { return a(i % 11, j); }));
  }
}

TEST_P(IndexingTest, BadInputIsNamed) {
  TestPool pool(GetParam());
  const v1::Operand a = pool.Put(Dense({5, 4}, 1), kDouble, Layout::kGrid);
  const auto list = [&](const Indices& indices) {
    return pool.Put(Column(indices), kInt64, Layout::kTall);
  };
  const auto refused = [&](const std::string& text, const std::vector<v1::Operand>& operands,
                           const std::string& words, Cause cause = Cause::kNone) {
    const absl::Status status = pool.Run(StepOf(text, operands)).status();
    EXPECT_NE(status.message().find(words), std::string::npos) << text << ": " << status;
    EXPECT_EQ(CauseOf(status), cause) << text;
  };
  refused("take { a {} rows { indices {} } }", {a, list({0, 4, -5, 1, 5, 2, 9})},
          "index 5 is out of bounds for axis 0 with size 5", Cause::kIndex);
  refused("put { a {} cols { indices {} } values {} }", {a, list({0, 1, 2, INT64_MIN}), a},
          "index -9223372036854775808 is out of bounds for axis 1 with size 4", Cause::kIndex);
  for (const char* slice :
       {"start: 5 count: 1", "start: -1 count: 1", "count: -1", "step: 2 count: 4",
        "start: 1 step: -1 count: 3", "step: -9223372036854775808 count: 3"}) {
    refused(absl::StrCat("take { a {} rows { slice {", slice, "} } }"), {a}, "for the size 5",
            Cause::kIndex);
  }
  refused("take { a {} rows { indices {} } }", {a, a}, "must be int64", Cause::kIndex);
  refused("take { a {} pointwise: true }", {a}, "5 rows but 4 columns", Cause::kIndex);
  refused("put { a {} rows { slice { step: 1 count: 2 } } values {} }", {a, a}, "broadcast");
  refused("put { a {} values {} }", {a, list({1})}, "the types must match");
  refused("put { a {} rows { slice { count: 4000000000 } } values {} }",
          {a, pool.Put(Dense({1, 1}, 1), kDouble, Layout::kGrid)}, "the step 0");
  refused("nonzero { a {} count: 19 }", {a}, "the count is 19 but 20 elements are not 0");
  refused("nonzero { a {} count: 2 }", {list({0, 0, 0, 3})}, "the count is 2 but 1");
  refused("reshape { a {} rows: 3 cols: 7 }", {a}, "cannot reshape the 20 elements");
  refused("range { count: -1 }", {}, "negative");
  refused("sort { a {} axis: 2 }", {a}, "the axis is 2");
  refused("search_sorted { sorted {} values {} }", {a, a}, "one row or one column");
}

INSTANTIATE_ON_ALL_GRIDS(IndexingTest);

}  // namespace
}  // namespace tilewise
