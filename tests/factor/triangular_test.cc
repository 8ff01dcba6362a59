#include <cmath>
#include <functional>
#include <optional>
#include <random>
#include <utility>

#include "absl/strings/match.h"
#include "core/factor/triangular_choice.h"
#include "core/wire.h"
#include "tests/support/test_pool.h"

namespace tilewise {
namespace {

using namespace std::complex_literals;
using TriangularTest = GridTest;

constexpr ScalarType kDouble = ScalarType::kFloat64;

struct Case {
  ScalarType type = kDouble;
  bool solve = true;
  Side side = Side::kLeft;
  bool lower = false;
  bool unit = false;
  Storage a, b;
  Layout output = Layout::kGrid;
  std::optional<Stationary> stationary;  // the planner's choice if absent
  Index width = 3;
  Coefficient alpha = 1;
  std::optional<double> rcond;
  bool named = true;  // whether the step says which triangle it means
};

absl::StatusOr<Dense> Compute(Grid grid, const Case& test, const Dense& a, const Dense& b) {
  TestPool pool(grid);
  v1::Step step;
  const auto fill = [&](auto& message) {
    *message.mutable_a()->mutable_matrix() =
        pool.PutAs(a, test.type, test.a.layout, test.a.op, test.a.margin);
    if (test.named) message.mutable_a()->set_lower(test.lower);
    message.mutable_a()->set_unit_diagonal(test.unit);
    *message.mutable_b() = pool.PutAs(b, test.type, test.b.layout, test.b.op, test.b.margin);
    message.set_side(test.side == Side::kLeft ? v1::SIDE_LEFT : v1::SIDE_RIGHT);
    *message.mutable_alpha() = ToProto(test.alpha);
  };
  test.solve ? fill(*step.mutable_triangular_solve()) : fill(*step.mutable_triangular_multiply());
  if (test.rcond) step.mutable_triangular_solve()->set_rcond(*test.rcond);
  if (test.solve && !test.named) step.mutable_triangular_solve()->set_verify(true);
  step.add_outputs()->set_layout(ToProto(test.output));

  const auto placed = [&](Shape shape, const Storage& how) {
    const auto [rows, cols] = Apply(how.op, shape);
    const auto [top, left] = how.margin;
    const Distribution stored = pool.shape().Distribute({top + rows, left + cols}, how.layout);
    return stored.Sub({top, left, rows, cols}).After(how.op);
  };
  const auto outputs = pool.Run(step, [&](v1::StepPlan& plan) {
    if (!test.stationary) return;
    const Distribution output = pool.shape().Distribute(b.shape(), test.output);
    const Cost sweep =
        TriangularCost(test.side, placed(a.shape(), test.a), output, *test.stationary, test.width);
    const Cost copy = CopyCost(placed(b.shape(), test.b), output);
    const int64_t bytes = InSequence({sweep, copy}).workspace * SizeOf(test.type);
    plan.set_algorithm(Name(*test.stationary));
    plan.set_panel_width(test.width);
    plan.set_workspace_bytes_per_rank(
        std::max(bytes, test.solve ? plan.workspace_bytes_per_rank() : 0));
  });
  if (!outputs.ok()) return outputs.status();
  return pool.Get(outputs->front());
}

// What must not be read is NaN, but a lower triangle that is not named has zeros above it.
void Check(Grid grid, Case test, Index n, Index count, uint64_t seed) {
  Dense a = Dense::Random({n, n}, test.type, seed);
  Dense poisoned({n, n}, NAN);
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < n; ++i) {
      const bool stored = i == j ? !test.unit : (i > j) == test.lower;
      a(i, j) = stored ? (i == j ? a(i, j) + 3.0 : a(i, j) / 4.0) : Coefficient(i == j);
      if (stored || (i < j && !test.named)) poisoned(i, j) = a(i, j);
    }
  }
  const bool left = test.side == Side::kLeft;
  const Dense b = Dense::Random(left ? Shape{n, count} : Shape{count, n}, test.type, seed + 1);
  test.alpha = IsComplex(test.type) ? 0.75 - 0.5i : 0.75;
  const absl::StatusOr<Dense> x = Compute(grid, test, poisoned, b);
  ASSERT_TRUE(x.ok()) << x.status() << ", seed " << seed;
  const Dense& factor = test.solve ? *x : b;
  const Dense product = left ? a * factor : factor * a;
  const double scale = a.Norm() * factor.Norm();
  EXPECT_LT(test.solve ? Residual(product, test.alpha * b, test.type, scale)
                       : Residual(*x, test.alpha * product, test.type, scale),
            4)
      << Name(test.type) << " " << n << "×" << count << ", seed " << seed;
}

TEST_P(TriangularTest, EveryMode) {
  std::mt19937 engine(GetParam().rows * 10 + GetParam().cols);
  constexpr Shape kSizes[] = {{0, 3}, {3, 0}, {1, 1}, {2, 5}, {10, 1}, {17, 8}, {19, 13}};
  for (int mode = 0; mode < 32; ++mode) {
    for (const Op op : kOps) {
      const auto [n, count] = kSizes[engine() % std::size(kSizes)];
      Check(GetParam(),
            {.type = kScalarTypes[engine() % 4],
             .solve = (mode & 1) != 0,
             .side = mode & 2 ? Side::kRight : Side::kLeft,
             .lower = (mode & 4) != 0,
             .unit = (mode & 8) != 0,
             .a = {.op = op},
             .stationary = mode & 16 ? Stationary::kA : Stationary::kB},
            n, count, engine());
    }
  }
}

TEST_P(TriangularTest, MixedLayoutsWindowsAndPanelWidths) {
  std::mt19937 engine(GetParam().rows * 100 + GetParam().cols);
  const auto below = [&](int end) { return static_cast<Index>(engine() % end); };
  const auto storage = [&] {
    return Storage{kLayouts[below(4)], kOps[below(3)],
                   below(2) ? Shape{} : Shape{below(8), below(8)}};
  };
  for (int round = 0; round < 200; ++round) {
    Case test{kScalarTypes[below(4)],
              below(2) == 0,
              static_cast<Side>(below(2)),
              below(2) == 0,
              below(4) == 0,
              storage(),
              storage(),
              kLayouts[below(4)]};
    if (below(4) > 0) test.stationary = static_cast<Stationary>(below(2));
    test.width = 1 + below(9);
    const Index n = 1 + below(24);
    const Index count = 1 + below(24);
    Check(GetParam(), test, n, count, engine());
  }
}

TEST_P(TriangularTest, FindsATriangleThatIsNotNamed) {
  std::mt19937 engine(GetParam().rows * 100 + GetParam().cols);
  const auto below = [&](int end) { return static_cast<Index>(engine() % end); };
  for (int round = 0; round < 24; ++round) {
    const Storage a{kLayouts[round % 4], kOps[round % 3],
                    below(2) ? Shape{} : Shape{below(8), below(8)}};
    Check(GetParam(),
          {.type = kScalarTypes[below(4)],
           .solve = below(2) == 0,
           .side = static_cast<Side>(below(2)),
           .lower = round < 12,
           .unit = below(4) == 0,
           .a = a,
           .named = false},
          below(24), 1 + below(3), engine());
  }
}

Dense Identity(Index n) {
  Dense a({n, n});
  for (Index i = 0; i < n; ++i) a(i, i) = 1;
  return a;
}

void ExpectRefusal(const absl::StatusOr<Dense>& result, std::string_view words) {
  EXPECT_TRUE(absl::IsInvalidArgument(result.status()) &&
              absl::StrContains(result.status().message(), words))
      << result.status() << " lacks " << words;
}

TEST_P(TriangularTest, ASingularMatrixIsRefusedWithItsColumn) {
  const Dense b({11, 2}, 1);
  for (const bool lower : {false, true}) {
    const auto solve = [&](const Dense& upper, std::optional<double> rcond = {}) {
      return Compute(GetParam(), {.lower = lower, .rcond = rcond},
                     upper.After(lower ? Op::kTranspose : Op::kNone), b);
    };
    Dense a = Identity(11);
    a(7, 7) = a(9, 9) = 0;
    ExpectRefusal(solve(a), "column 7 (counting from 0) has 0 on the diagonal");
    ExpectRefusal(solve(a, 0), "column 7 (counting from 0) has 0 on the diagonal");
    a(7, 7) = a(9, 9) = 1e-20;
    EXPECT_TRUE(solve(a).ok()) << "only badly scaled";
    a(2, 7) = a(3, 9) = 1;
    ExpectRefusal(solve(a), "numerically singular from column 7");
    EXPECT_TRUE(solve(a, 1e-25).ok());
    a(9, 9) = 0;
    ExpectRefusal(solve(a), "numerically singular from column 7");
    a(9, 9) = 1;
    a(7, 7) = 1e-320;
    a(2, 7) = 2;  // With 1, the lower triangle divides 0 by it, which some libraries get right.
    ExpectRefusal(solve(a, 0), "the solution has NaN or infinity");
    a(1, 4) = INFINITY;
    ExpectRefusal(solve(a), "4 (counting from 0) of A's triangle holds NaN or infinity");
  }
}

// The search goes in panels, so the entry lies in a block on the diagonal or beside one.
TEST_P(TriangularTest, OneEntryAboveTheDiagonalMeansTheUpperTriangle) {
  const bool panels = GetParam().rows == GetParam().cols;
  const Index n = !panels ? 16 : TestDevice().profile().panel_width() + 6;
  int round = 0;
  for (const auto& [row, col] :
       {std::pair<Index, Index>{0, 1}, {2, n - 2}, {n - 3, n - 2}, {0, n - 1}}) {
    Dense a = Identity(n);
    a(n - 1, 0) = 1;
    a(row, col) = 1e-300;
    Dense b({n, 1}, 0);
    b(0, 0) = 1;
    const auto x =
        Compute(GetParam(), {.solve = false, .a = {.op = kOps[++round % 3]}, .named = false}, a, b);
    EXPECT_TRUE(x.ok() && *x == b) << row << ", " << col;
  }
}

TEST_P(TriangularTest, ANamedTriangleIsTakenEvenIfItIsEmpty) {
  const Dense l{{1, 0}, {1, 1}};
  const Dense b({2, 1}, 1);
  EXPECT_TRUE(*Compute(GetParam(), {.named = false}, l, b) == (Dense{{1}, {0}}));
  EXPECT_TRUE(*Compute(GetParam(), {.lower = false}, l, b) == b);
}

TEST_P(TriangularTest, AUnitDiagonalDoesNotHideASingularMatrix) {
  ExpectRefusal(Compute(GetParam(), {.unit = true}, Dense({100, 100}, -1), Dense({100, 1}, 1)),
                "numerically singular");
}

// The estimate takes a copy of the triangle, so the workspace tells whether it was made.
TEST_P(TriangularTest, TheEstimateIsKeptOnlyForTheSameQuestion) {
  constexpr Index kOrder = 60;
  TestPool pool(GetParam());
  Dense a({kOrder + 1, kOrder + 1}, -1);
  for (Index i = 0; i < kOrder; ++i) a(i, i) = 100;
  a(kOrder, kOrder) = 0;
  a(5, 2) = INFINITY;
  v1::Step step;
  v1::TriangularSolve& solve = *step.mutable_triangular_solve();
  v1::Operand& matrix = *solve.mutable_a()->mutable_matrix() = pool.Put(a, kDouble, Layout::kGrid);
  *matrix.mutable_window() = ToProto(Rect{0, 0, kOrder, kOrder});
  *solve.mutable_b() = pool.Put(Dense({kOrder, 1}, 1), kDouble, Layout::kReplicated);
  const auto run = [&](const v1::Step& asked) { return pool.Run(asked, [](v1::StepPlan&) {}); };
  const auto estimates = [&] {
    EXPECT_TRUE(run(step).ok());
    return pool.report().peak_workspace_bytes();
  };
  const int64_t first = estimates();
  const int64_t second = estimates();
  if (GetParam().ranks() == 1) {
    EXPECT_LT(second, first / 4);
  }
  EXPECT_EQ(pool.Get(run(step)->front()), pool.Get(run(step)->front()));
  if (pool.rank().communicator.rank() == 0) {
    (*pool.rank().shards.Find(matrix.id()))->triangles.clear();
  }
  EXPECT_EQ(estimates(), first);

  const std::function<void(v1::TriangularSolve&)> changes[] = {
      [](auto& other) { other.set_rcond(0.99); },
      [](auto& other) { other.mutable_a()->set_unit_diagonal(true); },
      [](auto& other) { other.mutable_a()->set_lower(true); },
      [](auto& other) { other.mutable_a()->mutable_matrix()->set_op(v1::OP_TRANSPOSE); },
      [](auto& other) {
        *other.mutable_a()->mutable_matrix()->mutable_window() =
            ToProto(Rect{1, 1, kOrder, kOrder});
      }};
  for (const auto& change : changes) {
    v1::Step other = step;
    change(*other.mutable_triangular_solve());
    for (int turn = 0; turn < 2; ++turn) {
      const absl::Status status = run(other).status();
      EXPECT_TRUE(absl::IsInvalidArgument(status) &&
                  !absl::StrContains(status.message(), "solution"))
          << status;
    }
  }
}

TEST_P(TriangularTest, SolvesNearOverflowAndUnderflow) {
  for (const double scale : {1e300, 1e-300}) {
    const auto x = Compute(GetParam(), {}, scale * Dense{{2, 1}, {0, 4}}, scale * Dense{{4}, {8}});
    ASSERT_TRUE(x.ok()) << x.status();
    EXPECT_LT(Residual(*x, Dense{{1}, {2}}, kDouble, 1), 8);
  }
}

TEST_P(TriangularTest, ZeroAlphaReadsNothing) {
  for (const bool solve : {false, true}) {
    const auto x =
        Compute(GetParam(), {.solve = solve, .alpha = 0}, Dense({5, 5}, NAN), Dense({5, 4}, NAN));
    EXPECT_TRUE(x.ok() && *x == Dense({5, 4})) << x.status();
  }
}

TEST_P(TriangularTest, WrongArgumentsAreRefused) {
  ExpectRefusal(Compute(GetParam(), {}, Dense({3, 2}), Dense({3, 1})), "A is 3×2");
  ExpectRefusal(Compute(GetParam(), {.side = Side::kRight}, Identity(3), Dense({3, 4})),
                "A is 3×3 but B is 3×4");
  ExpectRefusal(Compute(GetParam(), {.rcond = NAN}, Identity(3), Dense({3, 4})), "rcond is nan");
}

INSTANTIATE_ON_ALL_GRIDS(TriangularTest);

}  // namespace
}  // namespace tilewise
