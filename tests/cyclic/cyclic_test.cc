#include "worker/device/cyclic.h"

#include <cmath>
#include <limits>
#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/wire.h"
#include "tests/support/test_pool.h"

namespace tilewise {
namespace {

using namespace std::complex_literals;
using enum CyclicRoutine;
using CyclicTest = GridTest;

constexpr ScalarType kDouble = ScalarType::kFloat64;
constexpr CyclicRoutine kRoutines[] = {kAxpby, kDmv, kDsv, kTrsv, kGemv, kHemv};
constexpr double kMaxResidual = 4;

struct Case {
  CyclicRoutine routine;
  ScalarType type;
  Ring ring;
  bool adjoint = false;
  Index cols = 1;
  Storage a = {Layout::kReplicated}, x = {Layout::kReplicated}, y = {Layout::kReplicated};
  Layout output = Layout::kReplicated;
};

v1::Step CyclicStep(CyclicRoutine routine, Index oldest, Index next, const v1::Operand& a,
                    const v1::Operand& x, const v1::Operand& y, bool adjoint = false) {
  v1::Step step;
  v1::Cyclic& cyclic = *step.mutable_cyclic();
  cyclic.set_routine(static_cast<v1::CyclicRoutine>(static_cast<int>(routine) + 1));
  cyclic.set_oldest(oldest);
  cyclic.set_next(next);
  cyclic.set_adjoint(adjoint);
  if (routine != kAxpby) *cyclic.mutable_a() = a;
  *cyclic.mutable_x() = x;
  *cyclic.mutable_y() = y;
  return step;
}

// The dense matrix that the routine multiplies by, or divides by, in the window's order.
Dense DenseOperator(const Case& test, uint64_t seed) {
  const Index n = test.ring.size();
  Dense matrix = Dense::Random({n, n}, test.type, seed);
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < n; ++i) {
      if (i != j && !TakesMatrix(test.routine)) matrix(i, j) = 0;
      if (i > j && test.routine == kTrsv) matrix(i, j) = 0;
      if (i < j && test.routine == kTrsv && n > 8) matrix(i, j) /= 64;  // or it would overflow
      if (i > j && test.routine == kHemv) matrix(i, j) = std::conj(matrix(j, i));
    }
    Coefficient& diagonal = matrix(j, j);
    if (test.routine == kAxpby) diagonal = 1;
    if (test.routine == kHemv) diagonal.imag(0);
    if (Divides(test.routine)) diagonal.real(diagonal.real() < 0 ? -1.5 : 0.75);
  }
  return matrix;
}

// A as the ring stores it, with NaN in all that must not be read.
Dense StoredOperator(const Case& test, const Dense& matrix) {
  const Ring& ring = test.ring;
  const bool full = TakesMatrix(test.routine);
  Dense stored({ring.slots, full ? ring.slots : 1}, NAN);
  for (Index j = 0; j < ring.size(); ++j) {
    const Index end = test.routine == kGemv ? ring.size() : j + 1;
    const Index slot = (ring.oldest + j) % ring.slots;
    for (Index i = full ? 0 : j; i < end; ++i) {
      stored((ring.oldest + i) % ring.slots, full ? slot : 0) = matrix(i, j);
    }
    if (test.routine == kHemv) stored(slot, slot).imag(NAN);
  }
  return stored;
}

Dense Scattered(const Dense& rows, const Ring& ring, Dense into) {
  for (Index j = 0; j < rows.shape().cols; ++j) {
    for (Index i = 0; i < ring.size(); ++i) into((ring.oldest + i) % ring.slots, j) = rows(i, j);
  }
  return into;
}

Dense Gathered(const Dense& from, const Ring& ring) {
  Dense rows(Shape{ring.size(), from.shape().cols});
  for (Index j = 0; j < rows.shape().cols; ++j) {
    for (Index i = 0; i < ring.size(); ++i) rows(i, j) = from((ring.oldest + i) % ring.slots, j);
  }
  return rows;
}

void Check(Grid grid, const Case& test, uint64_t seed) {
  const auto& [routine, type, ring, adjoint, cols, a_storage, x_storage, y_storage, output] = test;
  const bool divides = Divides(routine);
  const Coefficient alpha = divides ? 1 : seed % 5 == 0 ? 0 : IsComplex(type) ? 0.75 - 0.5i : 0.75;
  const Coefficient beta = divides || seed % 2 == 0 ? 0 : IsComplex(type) ? -1.5 + 0.25i : -1.5;
  const Shape inner{ring.size(), cols};
  const Shape outer{ring.slots, cols};
  const Dense matrix = DenseOperator(test, seed);
  const Dense x = Dense::Random(inner, type, seed + 1);
  const Dense y = Dense::Random(outer, type, seed + 2);

  TestPool pool(grid);
  const auto put = [&](const Dense& values, const Storage& how) {
    return pool.PutAs(values, type, how.layout, how.op, how.margin);
  };
  const v1::Operand stored_a = put(StoredOperator(test, matrix), a_storage);
  const v1::Operand stored_x =
      put(Scattered(alpha == 0.0 ? Dense(inner, NAN) : x, ring, Dense(outer, NAN)), x_storage);
  const v1::Operand stored_y =
      put(beta == 0.0 ? Scattered(Dense(inner, NAN), ring, y) : y, y_storage);
  v1::Step step =
      CyclicStep(routine, ring.oldest, ring.next, stored_a, stored_x, stored_y, adjoint);
  if (!divides) *step.mutable_cyclic()->mutable_alpha() = ToProto(alpha);
  if (!divides) *step.mutable_cyclic()->mutable_beta() = ToProto(beta);
  step.add_outputs()->set_layout(ToProto(output));
  const Dense result = pool.Result(step);

  const Dense op = matrix.After(adjoint ? Op::kAdjoint : Op::kNone);
  const Dense actual = Gathered(result, ring);
  const Dense old = beta * Gathered(y, ring);
  const double residual =
      divides ? Residual(op * actual, x, type, op.Norm() * actual.Norm())
              : Residual(actual, alpha * (op * x) + old, type, op.Norm() * x.Norm() + old.Norm());
  const std::string label =
      absl::StrCat("routine ", routine, " ", Name(type), adjoint ? " adjoint" : "", " [",
                   ring.oldest, ", ", ring.next, ") of ", ToString(outer), ", seed ", seed);
  EXPECT_LT(residual, kMaxResidual) << label;
  EXPECT_TRUE(result == Scattered(actual, ring, y)) << "outside the window: " << label;
}

// Each rank takes its share of the cases, as these steps need no communication.
TEST(CyclicSweep, EveryWindowOverThreeLaps) {
  const Grid grid = TestGrids().front();
  const int rank = TestCommunicator(grid).rank();
  int number = 0;
  for (Index m = 1; m <= 8; ++m) {
    for (Index oldest = 0; oldest <= 3 * m; ++oldest) {
      for (Index next = oldest; next <= oldest + m; ++next) {
        if (++number % grid.ranks() != rank) continue;
        std::mt19937 engine(number);
        for (const CyclicRoutine routine : kRoutines) {
          for (const ScalarType type : kScalarTypes) {
            Check(grid, {routine, type, {m, oldest, next}, false}, engine());
            Check(grid, {routine, type, {m, oldest, next}, true}, engine());
          }
        }
      }
    }
  }
}

TEST(CyclicSweep, LargeRingsAndManyColumns) {
  const Grid grid = TestGrids().back();
  constexpr Index kFar = std::numeric_limits<Index>::max() - 1000;
  struct Sample {
    Ring ring;
    Index cols;
  };
  std::mt19937 engine(7);
  int turn = 0;
  for (const auto [ring, cols] :
       {Sample{{64, 40, 104}, 1}, Sample{{64, kFar, kFar + 33}, 2}, Sample{{64, 70, 129}, 80},
        Sample{{150, 100, 230}, 3}, Sample{{100, 3, 96}, 32}}) {
    for (const CyclicRoutine routine : kRoutines) {
      for (const bool adjoint : {false, true}) {
        Check(grid, {routine, kScalarTypes[turn++ / 2 % 4], ring, adjoint, cols}, engine());
      }
    }
    turn += 2;
  }
  // Each rank runs its share of these alone.
  for (const CyclicRoutine routine : kRoutines) {
    for (const Index cols : {1, 2}) {
      const Ring ring{1000, 2600, 2600 + (cols == 1 ? 1000 : 450)};
      const Case test{routine, kScalarTypes[engine() % 4], ring, engine() % 2 == 0, cols};
      if (++turn % grid.ranks() == TestCommunicator(grid).rank()) Check(grid, test, 1);
    }
  }
}

TEST_P(CyclicTest, MixedLayoutsWindowsAndStrides) {
  std::mt19937 engine(GetParam().rows * 100 + GetParam().cols);
  const auto below = [&](Index end) { return static_cast<Index>(engine() % end); };
  const auto storage = [&] {
    return Storage{kLayouts[below(4)], kOps[below(3)],
                   below(2) ? Shape{} : Shape{below(5), below(5)}};
  };
  for (int round = 0; round < 100; ++round) {
    const Index m = 1 + below(9);
    const Index oldest = below(100);
    Check(GetParam(),
          {kRoutines[below(6)], kScalarTypes[below(4)], Ring{m, oldest, oldest + below(m + 1)},
           below(2) == 0, below(2) ? 1 : below(20), storage(), storage(), storage(),
           kLayouts[below(4)]},
          engine());
  }
}

TEST_P(CyclicTest, WorkedExample) {
  TestPool pool(GetParam());
  const auto put = [&](const Dense& values) { return pool.Put(values, kDouble, Layout::kGrid); };
  const v1::Operand a = put({{4, NAN, NAN}, {NAN, NAN, NAN}, {1, NAN, 2}});
  const v1::Operand x = put({{8}, {NAN}, {6}});
  const v1::Operand y = put({{NAN}, {7}, {NAN}});
  EXPECT_EQ(pool.Result(CyclicStep(kTrsv, 2, 4, a, x, y)), Dense({{2}, {7}, {2}}));
  EXPECT_EQ(pool.Result(CyclicStep(kTrsv, 2, 4, a, x, y, true)), Dense({{1.25}, {7}, {3}}));
  EXPECT_EQ(pool.Result(CyclicStep(kHemv, 2, 4, a, x, y)), Dense({{38}, {7}, {20}}));

  v1::Step without_y = CyclicStep(kTrsv, 2, 4, a, x, y);
  without_y.mutable_cyclic()->clear_y();
  EXPECT_EQ(pool.Result(without_y), Dense({{2}, {0}, {2}}));
  const Dense kept{{1}, {2}, {3}};
  for (const CyclicRoutine routine : kRoutines) {
    EXPECT_EQ(pool.Result(CyclicStep(routine, 5, 5, TakesMatrix(routine) ? a : x, x, put(kept))),
              kept);
  }
}

TEST_P(CyclicTest, ColumnsAreSplitAcrossRanks) {
  TestPool pool(GetParam());
  const v1::Operand x = pool.Put(Dense({4, 36}, 6), kDouble, Layout::kWide);
  const v1::Operand d = pool.Put(Dense({4, 1}, 3), kDouble, Layout::kReplicated);
  const auto check = [&](v1::StepPlan& plan) { EXPECT_EQ(plan.grid_cols(), GetParam().ranks()); };
  EXPECT_EQ(pool.Result(CyclicStep(kDsv, 3, 7, d, x, x), check), Dense({4, 36}, 2));
  EXPECT_EQ(pool.report().bytes_moved(), 0);
  EXPECT_EQ(pool.report().peak_workspace_bytes(), 0);
}

TEST_P(CyclicTest, BadInputIsNamed) {
  TestPool pool(GetParam());
  const auto ones = [&](Shape shape, ScalarType type = kDouble) {
    return pool.Put(Dense(shape, 1), type, Layout::kWide);
  };
  const auto expect = [&](const v1::Step& step, std::string_view words) {
    const absl::Status status = pool.Run(step).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
    EXPECT_NE(status.message().find(words), std::string::npos) << status;
  };
  const v1::Operand a = ones({3, 3});
  const v1::Operand x = ones({3, 1});
  expect(CyclicStep(kGemv, 4, 3, a, x, x), "[4, 3) ends before it starts");
  expect(CyclicStep(kGemv, 1, std::numeric_limits<Index>::min(), a, x, x), "ends before it starts");
  expect(CyclicStep(kGemv, 4, 8, a, x, x), "has 4 indices but the ring has 3 slots");
  expect(CyclicStep(kGemv, -1, 1, a, x, x), "starts below 0");
  expect(CyclicStep(kAxpby, 0, 0, a, ones({0, 1}), x), "at least one slot");
  expect(CyclicStep(kGemv, 0, 2, ones({3, 4}), x, x), "A must be 3×3, but it is 3×4");
  expect(CyclicStep(kDmv, 0, 2, a, x, x), "A must be 3×1");
  expect(CyclicStep(kGemv, 0, 2, a, x, ones({3, 2})), "y must be 3×1");
  expect(CyclicStep(kGemv, 0, 2, a, x, ones({3, 1}, ScalarType::kFloat32)), "types must match");
  v1::Step step = CyclicStep(kTrsv, 0, 2, a, x, x);
  step.mutable_cyclic()->mutable_alpha()->set_real(2);
  expect(step, "no alpha");
  step.mutable_cyclic()->clear_routine();
  expect(step, "routine is missing");

  // Slot 0 is zero too, but is outside the window or newer.
  const Index far = 3'000'000'000'000;
  const v1::Operand d = pool.Put({{0}, {1}, {0}}, kDouble, Layout::kGrid);
  const v1::Operand u = pool.Put({{0, 1, 1}, {1, 1, 1}, {1, 1, 0}}, kDouble, Layout::kGrid);
  for (const Index next : {far + 3, far + 4}) {
    expect(CyclicStep(kDsv, far + 1, next, d, x, x), "logical index 3000000000002 (slot 2)");
    expect(CyclicStep(kTrsv, far + 1, next, u, x, x, true), "logical index 3000000000002");
  }
  EXPECT_EQ(pool.Result(CyclicStep(kTrsv, far + 1, far + 2, u, x, x)), Dense({3, 1}, 1));
  Dense large({80, 80}, 1);
  large(5, 5) = 0;
  const v1::Operand wide = ones({80, 300});
  expect(CyclicStep(kTrsv, 70, 150, pool.Put(large, kDouble, Layout::kGrid), wide, wide),
         "logical index 85");
}

TEST(CyclicKernelsTest, UpdatesARowInPlace) {
  TestPool pool(TestGrids().front());
  const auto put = [&](const Dense& values) {
    return pool.Put(values, kDouble, Layout::kReplicated);
  };
  const auto local = [&](const v1::Operand& operand) {
    return (*pool.rank().shards.Find(operand.id()))->local;
  };
  const v1::Operand matrix = put({{1, 2, 3}, {4, 5, 6}});
  const View row = local(matrix).Rows(1, 1);
  TestDevice().stream().cyclic().Apply({.ring = {3, 2, 4},
                                        .alpha = 2,
                                        .x = local(put({{10}, {NAN}, {20}})),
                                        .beta = -1,
                                        .y = row,
                                        .result = row});
  EXPECT_EQ(pool.Get(matrix), Dense({{1, 2, 3}, {16, 5, 34}}));
}

INSTANTIATE_ON_ALL_GRIDS(CyclicTest);

}  // namespace
}  // namespace tilewise
