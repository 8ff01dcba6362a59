#include <string>
#include <utility>
#include <vector>

#include "tests/device/mirror.h"
#include "tests/support/backend.h"

namespace tilewise {
namespace {

constexpr Shape kShapes[] = {{0, 0}, {0, 3}, {3, 0}, {1, 1}, {1, 70}, {300, 1}, {67, 33}};

template <typename Visitor>
void ForEachElement(Shape shape, Visitor visit) {
  for (Index j = 0; j < shape.cols; ++j) {
    for (Index i = 0; i < shape.rows; ++i) visit(i, j);
  }
}

class ElementsTest : public testing::TestWithParam<ScalarType> {
 protected:
  Mirror Make(Shape shape, Index padding = 3) { return {TestDevice(), type, shape, padding}; }

  const ScalarType type = GetParam();
  Stream& stream = TestDevice().stream();
};

INSTANTIATE_TEST_SUITE_P(All, ElementsTest, testing::ValuesIn(kScalarTypes),
                         [](const auto& test) { return std::string(Name(test.param)); });

TEST_P(ElementsTest, CopiesThroughUnalignedStridedHostMemory) {
  for (const Shape shape : {Shape{0, 3}, {1, 1}, {67, 33}, {2, 70000}}) {
    for (const Index padding : {0, 2}) {
      Mirror from = Make(shape, padding);
      Mirror to = Make(shape, padding / 2);
      const Index ld = shape.rows + 2 * padding;
      std::vector<std::byte> bytes(ld * shape.cols * SizeOf(type) + 1);
      const View host{bytes.data() + 1, type, shape.rows, shape.cols, ld};
      stream.CopyToHost(from.Upload(), host);
      stream.CopyToDevice(host, to.Upload());
      ForEachElement(shape, [&](Index i, Index j) { to(i, j) = from(i, j); });
      EXPECT_TRUE(to.Matches());
    }
  }
}

TEST_P(ElementsTest, FillsScalesAndConjugates) {
  for (const Shape shape : kShapes) {
    Mirror a = Make(shape);
    stream.Conjugate(a.Upload());
    ForEachElement(shape, [&](Index i, Index j) { a(i, j) = std::conj(a(i, j)); });
    EXPECT_TRUE(a.Matches());
    for (const Coefficient beta : {Coefficient(1), {-2, 0}, {0.5, 3}}) {
      stream.Scale(beta, a.Upload());
      ForEachElement(shape, [&](Index i, Index j) { a(i, j) *= For(type, beta); });
      EXPECT_TRUE(a.Matches());
    }
    stream.Fill({1.5, -2}, a.Upload());
    a.Set({1.5, -2});
    EXPECT_TRUE(a.Matches());
    a.Set(kPoison);
    stream.Scale(0, a.Upload());
    a.Set(0);
    EXPECT_TRUE(a.Matches());
  }
}

TEST_P(ElementsTest, AxpbyReadsOnlyWhatItNeeds) {
  const std::pair<Coefficient, Coefficient> factors[] = {{1, 0}, {1, 1},       {0, 2},
                                                         {0, 0}, {{2, -1}, 0}, {{-1, 2}, {0.5, 1}}};
  for (const Shape shape : kShapes) {
    for (const Op op : kOps) {
      for (const auto& [alpha, beta] : factors) {
        Mirror from = Make(Apply(op, shape));
        Mirror to = Make(shape, 1);
        if (alpha == 0.0) from.Set(kPoison);
        if (beta == 0.0) to.Set(kPoison);
        stream.Axpby(alpha, op, from.Upload(), beta, to.Upload());
        ForEachElement(shape, [&](Index i, Index j) {
          to(i, j) = Term(For(type, alpha), from.At(op, i, j)) + Term(For(type, beta), to(i, j));
        });
        EXPECT_TRUE(to.Matches()) << "op " << static_cast<int>(op) << alpha << beta;
      }
    }
  }
}

TEST_P(ElementsTest, RealFactorsKeepInfinities) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (const Op op : {Op::kNone, Op::kTranspose}) {
    Mirror from = Make({2, 2});
    Mirror to = Make({2, 2});
    from.Set({kInfinity, 1});
    to.Set({kInfinity, 2});
    const View view = to.Upload();
    stream.Axpby(1, op, from.Upload(), 1, view);
    stream.Scale(-2, view);
    to.Set({-kInfinity, -6});
    EXPECT_TRUE(to.Matches());
  }
}

TEST_P(ElementsTest, ConvertsFromEveryType) {
  for (const ScalarType source : kScalarTypes) {
    for (const Shape shape : kShapes) {
      Mirror from(TestDevice(), source, shape);
      Mirror to = Make(shape, 1);
      stream.Convert(from.Upload(), to.Upload());
      ForEachElement(shape, [&](Index i, Index j) { to(i, j) = from(i, j); });
      EXPECT_TRUE(to.Matches()) << "from " << Name(source);
    }
  }
}

// Runs of lengths 1, 2, 3, 0, 1, … with gaps, that land in reverse order.
std::vector<Run> ScatteredRuns(Index count) {
  std::vector<Run> runs(count);
  for (Index i = 0; i < count; ++i) runs[i] = {4 * i + 1, 3 * (count - 1 - i), (i + 1) % 4};
  return runs;
}

TEST_P(ElementsTest, CopiesAndAddsRuns) {
  for (const Shape counts : {Shape{0, 2}, {1, 1}, {1, 5}, {5, 1}, {130, 3}, {65, 68}}) {
    for (const bool accumulate : {false, true}) {
      const auto rows = ScatteredRuns(counts.rows);
      const auto cols = ScatteredRuns(counts.cols);
      Mirror from = Make({4 * counts.rows, 4 * counts.cols});
      Mirror to = Make({3 * counts.rows, 3 * counts.cols});
      stream.CopyRuns(from.Upload(), to.Upload(), rows, cols, accumulate);
      ForEachElement(counts, [&](Index r, Index c) {
        ForEachElement({rows[r].length, cols[c].length}, [&](Index i, Index j) {
          Coefficient& y = to(rows[r].to + i, cols[c].to + j);
          y = from(rows[r].from + i, cols[c].from + j) + (accumulate ? y : 0);
        });
      });
      EXPECT_TRUE(to.Matches());
    }
  }
}

// Each needs more blocks than a GPU gets in one launch.
TEST(LongRowsTest, AreCopiedWhole) {
  for (const auto& [op, shape] :
       {std::pair(Op::kNone, Shape{3, 2100000}), std::pair(Op::kTranspose, Shape{1, 1100000})}) {
    Mirror from(TestDevice(), ScalarType::kFloat32, Apply(op, shape), 0);
    Mirror to(TestDevice(), ScalarType::kFloat32, shape, 1);
    TestDevice().stream().Copy(op, from.Upload(), to.Upload());
    ForEachElement(shape, [&](Index i, Index j) { to(i, j) = from.At(op, i, j); });
    EXPECT_TRUE(to.Matches());
  }
}

}  // namespace
}  // namespace tilewise
