#include "client/cpp/internal/messages.h"

#include "absl/strings/str_cat.h"
#include "core/errors/cause.h"

namespace tilewise::internal {
namespace {

// The messages list each enum's values in the SDK's order, after UNSPECIFIED. A value that this
// version does not know becomes the nearest that it does.
template <typename Enum>
Enum FromWire(int value, Enum last) {
  return static_cast<Enum>(std::clamp(value - 1, 0, static_cast<int>(last)));
}

absl::Time ToTime(const google::protobuf::Timestamp& time) {
  return absl::FromUnixSeconds(time.seconds()) + absl::Nanoseconds(time.nanos());
}

StepReport ToReport(const v1::StepReport& report) {
  std::vector<StageReport> stages;
  for (const v1::StageReport& stage : report.stages()) {
    stages.push_back({stage.name(), stage.seconds()});
  }
  return {.operation = report.operation(),
          .algorithm = report.algorithm(),
          .grid = {report.grid_rows(), report.grid_cols()},
          .seconds = report.seconds(),
          .compute_seconds = report.compute_seconds(),
          .communication_seconds = report.communication_seconds(),
          .transfer_seconds = report.transfer_seconds(),
          .flops_per_second = report.flops_per_second(),
          .bytes_moved = report.bytes_moved(),
          .peak_workspace_bytes = report.peak_workspace_bytes(),
          .peak_memory_bytes = report.peak_memory_bytes(),
          .residual = report.has_residual() ? std::optional(report.residual()) : std::nullopt,
          .precision = report.precision(),
          .precision_note = report.precision_note(),
          .grid_layers = report.grid_layers(),
          .stages = std::move(stages)};
}

}  // namespace

absl::Status FromProto(const v1::JobError& error) {
  return StatusOf(error.code(), error.message(), error.cause());
}

MatrixSpec FromProto(const v1::MatrixSpec& spec) {
  return {FromWire(spec.type(), ScalarType::kInt64),
          {spec.rows(), spec.cols()},
          FromWire(spec.layout(), Layout::kReplicated),
          spec.history_slots()};
}

MatrixInfo FromProto(const v1::Matrix& matrix) {
  MatrixInfo info = {.id = matrix.id(),
                     .name = matrix.name(),
                     .spec = FromProto(matrix.spec()),
                     .state = FromWire(matrix.state(), MatrixState::kFailed),
                     .vector = matrix.vector(),
                     .create_time = ToTime(matrix.create_time()),
                     .message = std::make_shared<v1::Matrix>(matrix)};
  if (matrix.has_expire_time()) info.expire_time = ToTime(matrix.expire_time());
  return info;
}

StepPlan FromProto(const v1::StepPlan& plan) {
  StepPlan result = {.operation = plan.operation(),
                     .algorithm = plan.algorithm(),
                     .grid = {plan.grid_rows(), plan.grid_cols()},
                     .panel_width = plan.panel_width(),
                     .flops = plan.flops(),
                     .bytes_moved = plan.bytes_moved(),
                     .output_bytes_per_rank = plan.output_bytes_per_rank(),
                     .workspace_bytes_per_rank = plan.workspace_bytes_per_rank(),
                     .peak_host_bytes_per_rank = plan.peak_host_bytes_per_rank(),
                     .peak_device_bytes_per_rank = plan.peak_device_bytes_per_rank(),
                     .grid_layers = plan.grid_layers(),
                     .received_bytes_per_rank = plan.received_bytes_per_rank(),
                     .predicted_seconds = plan.predicted_seconds(),
                     .streamed = plan.streamed(),
                     .precision = FromProto(plan.precision()),
                     .precision_note = plan.precision_note(),
                     .message = std::make_shared<v1::StepPlan>(plan)};
  for (const v1::MatrixSpec& output : plan.outputs()) result.outputs.push_back(FromProto(output));
  return result;
}

JobInfo FromProto(const v1::Job& job) {
  JobInfo info = {.id = job.id(),
                  .request_id = job.request_id(),
                  .state = FromWire(job.state(), JobState::kCancelled),
                  .done = job.done(),
                  .error = FromProto(job.error()),
                  .progress = job.progress(),
                  .stage = job.stage(),
                  .create_time = ToTime(job.create_time()),
                  .queue_position = job.queue_position(),
                  .operations = {job.operations().begin(), job.operations().end()},
                  .message = std::make_shared<v1::Job>(job)};
  if (job.has_start_time()) info.start_time = ToTime(job.start_time());
  if (job.has_end_time()) info.end_time = ToTime(job.end_time());
  for (const v1::StepStatus& status : job.steps()) {
    StepInfo& step = info.steps.emplace_back();
    step.plan = FromProto(status.plan());
    for (const v1::Matrix& output : status.outputs()) step.outputs.push_back(FromProto(output));
    if (status.has_report()) step.report = ToReport(status.report());
    step.error = FromProto(status.error());
  }
  return info;
}

PoolInfo FromProto(const v1::Pool& pool) {
  PoolInfo info = {.state = FromWire(pool.state(), PoolState::kStopping),
                   .epoch = pool.epoch(),
                   .grid = {pool.grid_rows(), pool.grid_cols()},
                   .block_size = pool.block_size(),
                   .communicator = pool.communicator(),
                   .version = pool.version(),
                   .gateway_pid = pool.gateway_pid(),
                   .data_root = pool.data_root(),
                   .matrices = pool.matrices(),
                   .active_jobs = pool.active_jobs(),
                   .bytes_uploaded = pool.bytes_uploaded(),
                   .bytes_downloaded = pool.bytes_downloaded(),
                   .reserved_bytes_per_rank = pool.reserved_bytes_per_rank(),
                   .rates = FromProto(pool.rates()),
                   .durable = pool.durable(),
                   .warnings = {pool.warnings().begin(), pool.warnings().end()},
                   .failed_starts = pool.failed_starts(),
                   .last_failure = pool.last_failure(),
                   .message = std::make_shared<v1::Pool>(pool)};
  for (const v1::Rank& rank : pool.ranks()) {
    info.ranks.push_back({rank.rank(),
                          rank.pid(),
                          rank.host(),
                          rank.device(),
                          rank.device_name(),
                          rank.memory_limit_bytes(),
                          rank.memory_used_bytes(),
                          rank.threads(),
                          rank.host_memory_limit_bytes(),
                          rank.driver(),
                          {rank.libraries().begin(), rank.libraries().end()},
                          rank.cores(),
                          rank.device_id()});
  }
  return info;
}

google::protobuf::Duration ToProto(absl::Duration duration) {
  // The most that the message can hold: 10,000 years.
  constexpr absl::Duration kLimit = absl::Seconds(315'576'000'000);
  duration = std::clamp(duration, -kLimit, kLimit);
  google::protobuf::Duration message;
  message.set_seconds(absl::IDivDuration(duration, absl::Seconds(1), &duration));
  message.set_nanos(static_cast<int32_t>(absl::ToInt64Nanoseconds(duration)));
  return message;
}

v1::Number ToProto(Coefficient number) {
  v1::Number message;
  message.set_real(number.real());
  message.set_imag(number.imag());
  return message;
}

v1::PoolModel ToProto(const PoolModel& model) {
  v1::PoolModel message;
  message.set_ranks(model.ranks);
  message.set_device(model.device);
  message.set_memory_limit_bytes(model.memory_limit_bytes);
  message.set_block_size(model.block_size);
  *message.mutable_rates() = ToProto(model.rates);
  return message;
}

absl::Status CheckConversion(std::string_view what, ScalarType from, ScalarType to) {
  if (IsComplex(from) ? IsComplex(to) : IsFloating(to) || to == from) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(what, " is ", Name(from), ", which does not convert to ", Name(to)));
}

absl::Status CheckView(HostView view) {
  if (view.data == nullptr && !view.shape.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the data pointer of a ", ToString(view.shape), " host view is null"));
  }
  return CheckShape(view.type, view.shape);
}

}  // namespace tilewise::internal
