// Plans and runs steps on the ranks of an MPI test, as the gateway would, without gRPC.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gtest/gtest.h"
#include "tests/support/backend.h"
#include "tests/support/dense.h"
#include "worker/linalg/context.h"
#include "worker/runtime/rank_state.h"

namespace tilewise {

inline constexpr Layout kLayouts[] = {Layout::kGrid, Layout::kTall, Layout::kWide,
                                      Layout::kReplicated};
inline constexpr Op kOps[] = {Op::kNone, Op::kTranspose, Op::kAdjoint};

v1::Op ToProto(Op op);
v1::Number ToProto(Coefficient value);

// How a test stores an operand; see PutAs.
struct Storage {
  Layout layout = Layout::kGrid;
  Op op = Op::kNone;
  Shape margin;
};

// Every rank makes the same calls with the same arguments. Matrices last as long as the pool.
class TestPool {
 public:
  // A small block makes small matrices really distributed.
  explicit TestPool(Grid grid, Index block = 3);

  const PoolShape& shape() const { return rank_.pool; }
  RankState& rank() { return rank_; }
  // For the next step alone.
  StepSignals& signals() { return signals_; }

  v1::Operand Put(const Dense& matrix, ScalarType type, Layout layout);
  // Stores `matrix` so that it is op(stored[window]), with `margin` rows and columns of NaN around.
  v1::Operand PutAs(const Dense& matrix, ScalarType type, Layout layout, Op op, Shape margin = {});
  // A replicated matrix comes from this rank's own copy, so that every copy gets checked.
  Dense Get(const v1::Operand& matrix);

  // Returns the outputs. Fails the test if the step took more workspace than its plan allows or far
  // less, or if its error would have ended the pool. `edit` may change the plan before it runs.
  absl::StatusOr<std::vector<v1::Operand>> Run(v1::Step step,
                                               const std::function<void(v1::StepPlan&)>& edit = {});
  // The one output of a step that must succeed.
  Dense Result(const v1::Step& step, const std::function<void(v1::StepPlan&)>& edit = {});
  // This rank's report of the last step.
  const v1::StepReport& report() const { return report_; }

 private:
  RankState rank_;
  StepSignals signals_;
  v1::StepReport report_;
  uint64_t next_id_ = 1;
};

// A fixture that runs each test on every grid: INSTANTIATE_ON_ALL_GRIDS(Suite).
class GridTest : public testing::TestWithParam<Grid> {};

std::string GridName(const testing::TestParamInfo<Grid>& info);

#define INSTANTIATE_ON_ALL_GRIDS(Suite) \
  INSTANTIATE_TEST_SUITE_P(Grids, Suite, testing::ValuesIn(TestGrids()), GridName)

}  // namespace tilewise
