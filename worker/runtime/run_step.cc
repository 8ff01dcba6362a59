#include "worker/runtime/run_step.h"

#include <chrono>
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

absl::Status ReturnInline(const internal::RunStep& command, StepScope& scope,
                          internal::StepDone& done) {
  ASSIGN_OR_RETURN(const Order order, FromProto(command.inline_order()));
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

absl::Status Execute(RankState& rank, Context& ctx, internal::RunStep& command, bool cancelled,
                     internal::StepDone& done) {
  StepScope scope(rank, ctx, command.plan());
  ctx.arithmetic() = ArithmeticOf(command.plan(), rank.pool.block);
  scope.set_data_folder(command.data_folder());
  RETURN_IF_ERROR(ctx.Agree(cancelled ? absl::CancelledError("the step was cancelled")
                                      : scope.Prepare(*command.mutable_step())));
  HistoryState* const history = scope.history();
  if (history && command.has_history_version()) history->version = command.history_version();
  RETURN_IF_ERROR(OperationTable<StepScope>::Call(command.step(), scope));
  done.set_pair_accepted(history && history->last_accepted);
  // Every rank has all of a rank-local step's outputs, and they must count once.
  if (command.fingerprint() && (!command.plan().rank_local() || rank.communicator.rank() == 0)) {
    RETURN_IF_ERROR(ctx.Agree(ReturnFingerprints(scope, done)));
  }
  if (rank.communicator.rank() == 0) RETURN_IF_ERROR(ReturnInline(command, scope, done));
  ASSIGN_OR_RETURN(const PhaseSeconds seconds, ctx.timer().Total());
  for (int i = 0; i < command.outputs_size(); ++i) {
    if (const uint64_t id = command.outputs(i).id()) rank.shards.Insert(id, scope.output_shard(i));
  }
  *done.mutable_phases() = Describe(ctx.timer().spans());
  v1::StepReport& report = *done.mutable_report();
  report.set_algorithm(scope.algorithm());
  Describe(ctx.arithmetic(), report);
  if (scope.residual()) report.set_residual(*scope.residual());
  report.set_compute_seconds(seconds.compute);
  report.set_communication_seconds(seconds.communication);
  report.set_transfer_seconds(seconds.transfer);
  report.set_peak_workspace_bytes(ctx.peak_workspace_bytes());
  return absl::OkStatus();
}

}  // namespace

internal::StepDone RunStep(RankState& rank, internal::RunStep& command, StepSignals& signals) {
  const auto start = std::chrono::steady_clock::now();
  Device& device = rank.device;
  device.ResetPeak();
  device.PushRange(command.plan().operation().c_str());
  const absl::Cleanup pop_range = [&] { device.PopRange(); };

  // A rank-local step sees a pool of one rank, and so never communicates.
  Communicator alone("self", Grid{1, 1}, 0, device.stream(), nullptr, nullptr);
  Communicator& communicator = command.plan().rank_local() ? alone : rank.communicator;
  const int64_t received_before = communicator.bytes_received();
  Context ctx(device, communicator, rank.pool, signals);

  internal::StepDone done;
  done.set_sequence(command.sequence());
  if (const absl::Status status = Execute(rank, ctx, command, signals.cancel, done); !status.ok()) {
    *done.mutable_error() = ToProto(status);
    const bool in_step = communicator.size() == 1 || Context::IsAgreed(status);
    done.set_fatal(!in_step || !device.stream().Synchronize().ok());
  }
  const MemoryUsage memory = device.memory();
  done.set_memory_used_bytes(memory.in_use);
  v1::StepReport& report = *done.mutable_report();
  report.set_peak_memory_bytes(memory.peak);
  report.set_bytes_moved(communicator.bytes_received() - received_before);
  report.set_seconds(
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return done;
}

}  // namespace tilewise
