#include "worker/runtime/step_scope.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "core/host/host_copy.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "worker/runtime/block_copier.h"

namespace tilewise {

absl::Status StepScope::Prepare(v1::Step& step) {
  const std::vector<v1::Operand*> messages = MutableOperands(step);
  Placement::Shards inputs;
  for (v1::Operand* message : messages) {
    if (message->has_step_output()) {
      message->set_id(TemporaryId(message->step_output().step(), message->step_output().output()));
    }
    if (message->has_inline_matrix() || inputs_.contains(message->id())) continue;
    ASSIGN_OR_RETURN(inputs.emplace_back(), rank_.shards.Find(message->id()));
    inputs_[message->id()] = inputs.back();
  }
  std::vector<MatrixSpec> specs;
  for (const v1::MatrixSpec& message : plan_.outputs()) {
    ASSIGN_OR_RETURN(specs.emplace_back(), FromProto(message, ctx_.pool()));
  }
  ASSIGN_OR_RETURN(
      outputs_,
      rank_.placement.BeginStep(inputs, specs, plan_.workspace_bytes_per_rank(), plan_.streamed()));
  if (const int64_t free = ctx_.device().memory().free(); free < plan_.workspace_bytes_per_rank()) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the step needs ", plan_.workspace_bytes_per_rank(),
                     " bytes of workspace but a rank has ", free, " free"));
  }
  for (const v1::Operand* message : messages) {
    ASSIGN_OR_RETURN(ConstDistView matrix, Resolve(*message));
    if (message->has_window()) matrix = matrix.Sub(FromProto(message->window()));
    operands_[message] = {matrix, FromProto(message->op())};
  }
  return absl::OkStatus();
}

HistoryState* StepScope::history() const {
  for (const auto& [id, shard] : inputs_) {
    if (shard->spec.history_slots > 0) return &shard->history;
  }
  return nullptr;
}

absl::StatusOr<ConstDistView> StepScope::Resolve(const v1::Operand& message) {
  if (message.has_inline_matrix()) {
    return ctx_.timer().During(Phase::kTransfer,
                               [&] { return LoadInline(message.inline_matrix()); });
  }
  return ConstDistView(input_shard(message).view(ctx_.pool(), ctx_.rank()));
}

absl::StatusOr<ConstDistView> StepScope::LoadInline(const v1::InlineMatrix& matrix) {
  ASSIGN_OR_RETURN(const ScalarType type, FromProto(matrix.type()));
  ASSIGN_OR_RETURN(const Order order, FromProto(matrix.order()));
  const Shape shape{matrix.rows(), matrix.cols()};
  ASSIGN_OR_RETURN(Scratch scratch,
                   ctx_.Allocate(type, ctx_.pool().Distribute(shape, Layout::kReplicated)));
  const void* elements = matrix.data().data();
  std::vector<std::byte> converted;
  if (!matrix.values().empty()) {
    converted.resize(shape.elements() * SizeOf(type));
    const ScalarType given = IsComplex(type) ? ScalarType::kComplex128 : ScalarType::kFloat64;
    HostConvert(ConstView::Packed(matrix.values().data(), given, shape),
                View::Packed(converted.data(), type, shape));
    elements = converted.data();
  }
  RETURN_IF_ERROR(
      BlockCopier(ctx_.device(), ctx_.stream()).ToDevice(elements, order, scratch.local()));
  return ConstDistView(inline_inputs_.emplace_back(std::move(scratch)).view());
}

}  // namespace tilewise
