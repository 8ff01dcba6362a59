#include "tests/support/test_pool.h"

#include <cmath>
#include <cstring>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "core/errors/cause.h"
#include "core/host/host_copy.h"
#include "core/plan/planner.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "tests/support/backend.h"
#include "worker/runtime/block_copier.h"
#include "worker/runtime/run_group.h"

namespace tilewise {
namespace {

v1::Operand ById(uint64_t id) {
  v1::Operand operand;
  operand.set_id(id);
  return operand;
}

// Visits the global and local position of each element that `view`'s rank owns.
void ForEachOwned(const DistView& view,
                  const std::function<void(Index, Index, Index, Index)>& visit) {
  const auto& [rows, cols] = view.distribution;
  for (Index j = 0; j < view.local.cols; ++j) {
    for (Index i = 0; i < view.local.rows; ++i) {
      visit(rows.GlobalIndex(i, rows.PartOf(view.rank)),
            cols.GlobalIndex(j, cols.PartOf(view.rank)), i, j);
    }
  }
}

// A bound covers paths that this input did not take, such as QR after a quicker method, and small
// matrices fill few of their panels. Residues take what they need of a budget.
void ExpectCloseBound(Communicator& communicator, const v1::StepPlan& plan,
                      const v1::StepReport& report) {
  constexpr double kFactor = 10;
  // Plans allow for the fixed workspace of cuSOLVER's eigensolver, which oneMKL's does not have.
  const double slack_bytes = (TestDeviceOptions().kind == DeviceKind::kSycl ? 2176 : 128) << 10;
  auto peak = static_cast<double>(report.peak_workspace_bytes());
  // A test may run a rank-local step on one rank alone.
  if (!plan.rank_local()) CHECK_OK(communicator.AllReduceHost({&peak, 1}, Reduction::kMax).Wait());
  EXPECT_LE(plan.workspace_bytes_per_rank() - plan.residue_bytes_per_rank(),
            kFactor * peak + slack_bytes)
      << "the bound is far above the " << peak
      << " bytes that were used: " << plan.ShortDebugString();
}

}  // namespace

v1::Op ToProto(Op op) { return static_cast<v1::Op>(static_cast<int>(op) + 1); }

v1::Number ToProto(Coefficient value) {
  v1::Number number;
  number.set_real(value.real());
  number.set_imag(value.imag());
  return number;
}

TestPool::TestPool(Grid grid, Index block)
    : rank_{TestDevice(), TestCommunicator(grid), {grid, block, TestDevice().profile()}} {}

v1::Operand TestPool::Put(const Dense& matrix, ScalarType type, Layout layout) {
  Device& device = rank_.device;
  const int me = rank_.communicator.rank();
  const auto shard =
      Shard::Allocate(device, device.stream(), {type, matrix.shape(), layout}, shape(), me);
  CHECK_OK(shard);
  const DistView view = (*shard)->view(shape(), me);
  Dense mine(view.local.shape());
  ForEachOwned(view,
               [&](Index row, Index col, Index i, Index j) { mine(i, j) = matrix(row, col); });
  std::vector<std::byte> bytes(view.local.bytes());
  HostConvert(mine.view(), View::Packed(bytes.data(), type, mine.shape()));
  CHECK_OK(
      BlockCopier(device, device.stream()).ToDevice(bytes.data(), Order::kColumnMajor, view.local));
  rank_.shards.Insert(next_id_, *shard);
  return ById(next_id_++);
}

v1::Operand TestPool::PutAs(const Dense& matrix, ScalarType type, Layout layout, Op op,
                            Shape margin) {
  const Shape inner = Apply(op, matrix.shape());
  const Rect window{margin.rows, margin.cols, inner.rows, inner.cols};
  Dense stored({inner.rows + 2 * margin.rows, inner.cols + 2 * margin.cols}, NAN);
  HostCopy(op, matrix.view(), stored.view().Sub(window));
  v1::Operand operand = Put(stored, type, layout);
  operand.set_op(ToProto(op));
  if (margin != Shape{}) *operand.mutable_window() = ToProto(window);
  return operand;
}

Dense TestPool::Get(const v1::Operand& matrix) {
  const auto shard = rank_.shards.Find(matrix.id());
  CHECK_OK(shard);
  const DistView view = (*shard)->view(shape(), rank_.communicator.rank());
  std::vector<std::byte> bytes(view.local.bytes());
  CHECK_OK(BlockCopier(rank_.device, rank_.device.stream())
               .ToHost(view.local, Order::kColumnMajor, bytes.data()));
  Dense mine(view.local.shape());
  HostConvert(ConstView::Packed(bytes.data(), view.type(), mine.shape()), mine.view());
  if ((*shard)->spec.layout == Layout::kReplicated) return mine;

  Dense whole(view.shape());
  ForEachOwned(view, [&](Index row, Index col, Index i, Index j) { whole(row, col) = mine(i, j); });
  const std::span reals(whole.view().as<double>(), 2 * whole.shape().elements());
  CHECK_OK(rank_.communicator.AllReduceHost(reals, Reduction::kSum).Wait());
  return whole;
}

absl::StatusOr<std::vector<v1::Operand>> TestPool::Run(
    v1::Step step, const std::function<void(v1::StepPlan&)>& edit) {
  const auto lookup = [&](const v1::Operand& operand) -> absl::StatusOr<MatrixSpec> {
    ASSIGN_OR_RETURN(const auto shard, rank_.shards.Find(operand.id()));
    return shard->spec;
  };
  internal::GroupCommand group;
  internal::StepCommand& command = *group.add_steps();
  ASSIGN_OR_RETURN(*command.mutable_plan(), PlanStep(step, shape(), lookup));
  if (edit) edit(*command.mutable_plan());
  *command.mutable_step() = std::move(step);
  std::vector<v1::Operand> outputs;
  for (int i = 0; i < command.plan().outputs_size(); ++i) {
    command.add_outputs()->set_id(next_id_);
    outputs.push_back(ById(next_id_++));
  }
  const internal::GroupDone answer = RunGroup(rank_, group, signals_);
  signals_.cancel = false;
  CHECK(!answer.has_fatal_error()) << answer.fatal_error().message();
  const internal::StepDone& done = answer.steps(0);
  report_ = done.report();
  EXPECT_LE(report_.peak_workspace_bytes(), command.plan().workspace_bytes_per_rank())
      << command.plan().ShortDebugString();
  if (!done.has_error()) {
    if (!edit) ExpectCloseBound(rank_.communicator, command.plan(), report_);
    return outputs;
  }
  return StatusOf(done.error().code(), done.error().message(), done.error().cause());
}

Dense TestPool::Result(const v1::Step& step, const std::function<void(v1::StepPlan&)>& edit) {
  const auto outputs = Run(step, edit);
  CHECK_OK(outputs);
  return Get(outputs->front());
}

std::string GridName(const testing::TestParamInfo<Grid>& info) {
  return absl::StrCat(info.param.rows, "x", info.param.cols);
}

}  // namespace tilewise
