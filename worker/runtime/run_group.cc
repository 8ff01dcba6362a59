#include "worker/runtime/run_group.h"

#include <algorithm>
#include <chrono>
#include <queue>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "worker/comm/transport.h"
#include "worker/linalg/verify/fingerprint.h"
#include "worker/runtime/block_copier.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

absl::Status ReturnInline(const internal::StepCommand& command, v1::ElementOrder inline_order,
                          StepScope& scope, internal::StepDone& done) {
  ASSIGN_OR_RETURN(const Order order, FromProto(inline_order));
  BlockCopier copier(scope.ctx().device(), scope.ctx().stream());
  for (int i = 0; i < command.outputs_size(); ++i) {
    if (!command.outputs(i).return_inline()) continue;
    const ConstView output = scope.output(i).local;
    internal::InlineResult& result = *done.add_results();
    result.set_output(i);
    result.mutable_data()->resize(output.bytes());
    RETURN_IF_ERROR(scope.ctx().timer().During(Phase::kTransfer, [&] {
      return copier.ToHost(output, order, result.mutable_data()->data());
    }));
  }
  return absl::OkStatus();
}

absl::Status ReturnFingerprints(StepScope& scope, internal::StepDone& done) {
  for (int i = 0; i < scope.plan().outputs_size(); ++i) {
    ASSIGN_OR_RETURN(
        const FingerprintShare share,
        TakeFingerprint(scope.ctx(), scope.output(i), scope.plan().workspace_bytes_per_rank()));
    internal::Fingerprint& fingerprint = *done.add_fingerprints();
    fingerprint.set_real(share.value.real());
    fingerprint.set_imag(share.value.imag());
    fingerprint.set_tolerance(share.tolerance);
  }
  return absl::OkStatus();
}

internal::Phases Describe(const std::vector<PhaseSpan>& spans) {
  internal::Phases phases;
  phases.set_truncated(spans.size() == PhaseTimer::kMaxSpans);
  for (const PhaseSpan& span : spans) {
    if (const char kind = static_cast<char>(span.phase); !phases.kinds().ends_with(kind)) {
      phases.mutable_kinds()->push_back(kind);
      phases.add_seconds(0);
    }
    *phases.mutable_seconds()->rbegin() += static_cast<float>(span.seconds);
  }
  return phases;
}

Arithmetic ArithmeticOf(const v1::StepPlan& plan, Index block) {
  return {.precision = FromProto(plan.precision()),
          .least_size = std::max<Index>(2, block / 2),
          .residue_bytes = plan.residue_bytes_per_rank()};
}

void Describe(const Arithmetic& arithmetic, v1::StepReport& report) {
  report.set_precision(arithmetic.ran);
  std::vector<std::string> notes;
  if (arithmetic.most_moduli > 0) notes.push_back(absl::StrCat(arithmetic.most_moduli, " moduli"));
  if (!arithmetic.fallback.empty()) notes.emplace_back(arithmetic.fallback);
  report.set_precision_note(absl::StrJoin(notes, "; "));
}

class GroupRunner {
 public:
  GroupRunner(RankState& rank, internal::GroupCommand& group, StepSignals& signals)
      : rank_(rank), group_(group), signals_(signals) {}

  // Fails only if the pool cannot go on.
  absl::Status Run(internal::GroupDone& done) {
    for (int position = 0; position < group_.steps_size(); ++position) {
      internal::StepDone& answer = *done.add_steps();
      if (OperationOf(group_.steps(position).step())) RETURN_IF_ERROR(RunStep(position, answer));
      for (; !temporaries_.empty() && temporaries_.top().first <= position; temporaries_.pop()) {
        rank_.shards.Erase(temporaries_.top().second);
      }
    }
    RETURN_IF_ERROR(rank_.device.stream().Synchronize());
    for (Timed& step : timed_) RETURN_IF_ERROR(ReportTimes(*step.ctx, *step.answer));
    return absl::OkStatus();
  }

 private:
  // A step's events are read after the last step, so that the host never waits between two.
  struct Timed {
    std::unique_ptr<Context> ctx;
    internal::StepDone* answer = nullptr;
  };
  using Temporary = std::pair<int, uint64_t>;  // its last use, and its id

  static absl::Status ReportTimes(Context& ctx, internal::StepDone& answer) {
    PhaseTimer& timer = ctx.timer();
    ASSIGN_OR_RETURN(const PhaseSeconds seconds, timer.Total());
    *answer.mutable_phases() = Describe(timer.spans());
    v1::StepReport& report = *answer.mutable_report();
    report.set_compute_seconds(seconds.compute);
    report.set_communication_seconds(seconds.communication);
    report.set_transfer_seconds(seconds.transfer);
    report.set_seconds(
        std::max(report.seconds(), seconds.compute + seconds.communication + seconds.transfer));
    ASSIGN_OR_RETURN(const std::vector<StageSeconds> stages, ctx.StageTimes());
    for (const StageSeconds& stage : stages) {
      v1::StageReport& added = *report.add_stages();
      added.set_name(stage.name);
      added.set_seconds(stage.seconds);
    }
    return absl::OkStatus();
  }

  absl::Status RunStep(int position, internal::StepDone& answer) {
    const auto start = std::chrono::steady_clock::now();
    const internal::StepCommand& command = group_.steps(position);
    Device& device = rank_.device;
    device.ResetPeak();
    device.PushRange(command.plan().operation().c_str());
    const absl::Cleanup pop_range = [&] { device.PopRange(); };

    Communicator& communicator = command.plan().rank_local() ? alone_ : rank_.communicator;
    const int64_t received_before = communicator.bytes_received();
    auto ctx =
        std::make_unique<Context>(device, communicator, rank_.pool, signals_, !command.untimed());
    absl::Status status = Execute(position, *ctx, answer);
    ctx->timer().Stop();
    v1::StepReport& report = *answer.mutable_report();
    report.set_peak_memory_bytes(device.memory().peak);
    report.set_bytes_moved(communicator.bytes_received() - received_before);
    report.set_seconds(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    report.set_compute_seconds(report.seconds());
    if (status.ok()) {
      if (!command.untimed()) timed_.push_back({std::move(ctx), &answer});
      return status;
    }
    *answer.mutable_error() = ToProto(status);
    const bool in_step = communicator.size() == 1 || Context::IsAgreed(status);
    return in_step && device.stream().Synchronize().ok() ? absl::OkStatus() : status;
  }

  absl::Status Execute(int position, Context& ctx, internal::StepDone& answer) {
    internal::StepCommand& command = *group_.mutable_steps(position);
    StepScope scope(rank_, ctx, command.plan());
    ctx.arithmetic() = ArithmeticOf(command.plan(), rank_.pool.block);
    scope.set_data_folder(group_.data_folder());
    RETURN_IF_ERROR(ctx.Agree(signals_.cancel ? absl::CancelledError("the step was cancelled")
                                              : scope.Prepare(*command.mutable_step())));
    HistoryState* const history = scope.history();
    if (history && command.has_history_version()) history->version = command.history_version();
    RETURN_IF_ERROR(OperationTable<StepScope>::Call(command.step(), scope));
    answer.set_pair_accepted(history && history->last_accepted);
    const bool first_rank = rank_.communicator.rank() == 0;
    // Every rank has all of a rank-local step's outputs, and they must count once.
    if (command.fingerprint() && (!command.plan().rank_local() || first_rank)) {
      RETURN_IF_ERROR(ctx.Agree(ReturnFingerprints(scope, answer)));
    }
    if (first_rank) RETURN_IF_ERROR(ReturnInline(command, group_.inline_order(), scope, answer));
    for (int i = 0; i < command.outputs_size(); ++i) {
      const uint64_t id = command.outputs(i).id();
      if (id != 0) rank_.shards.Insert(id, scope.output_shard(i));
      if (command.last_use() == 0) continue;
      rank_.shards.Insert(TemporaryId(position, i), scope.output_shard(i));
      temporaries_.emplace(command.last_use(), TemporaryId(position, i));
    }
    v1::StepReport& report = *answer.mutable_report();
    report.set_algorithm(scope.algorithm());
    Describe(ctx.arithmetic(), report);
    if (scope.residual()) report.set_residual(*scope.residual());
    if (scope.diagnosis()) *report.add_diagnoses() = *std::move(scope.diagnosis());
    report.set_peak_workspace_bytes(ctx.peak_workspace_bytes());
    return absl::OkStatus();
  }

  RankState& rank_;
  internal::GroupCommand& group_;
  StepSignals& signals_;
  // A rank-local step sees a pool of one rank, and so never communicates.
  Communicator alone_{"self", Grid{1, 1}, 0, rank_.device.stream(), nullptr, nullptr};
  std::vector<Timed> timed_;
  std::priority_queue<Temporary, std::vector<Temporary>, std::greater<>> temporaries_;
};

}  // namespace

internal::GroupDone RunGroup(RankState& rank, internal::GroupCommand& group, StepSignals& signals) {
  internal::GroupDone done;
  const absl::Status status = GroupRunner(rank, group, signals).Run(done);
  if (!status.ok()) *done.mutable_fatal_error() = ToProto(status);
  done.set_memory_used_bytes(rank.device.memory().in_use);
  return done;
}

}  // namespace tilewise
