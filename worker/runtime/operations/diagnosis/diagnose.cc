// Times this rank and its links, and compares its kernels with the CPU's.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <vector>

#include "core/status_macros.h"
#include "worker/comm/transport.h"
#include "worker/device/conformance/conformance.h"
#include "worker/runtime/rates.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

constexpr int kTurns = 5;
constexpr int kSmallMessages = 20;
// Up to so many ranks, every pair is timed.
constexpr int kMostRanksForAllPairs = 16;

// This rank's best time for one call, in turns that all ranks begin together. Collective.
absl::StatusOr<double> BestSeconds(Context& ctx, int calls,
                                   absl::FunctionRef<absl::Status()> call) {
  double best = HUGE_VAL;
  for (int turn = 0; turn < kTurns; ++turn) {
    RETURN_IF_ERROR(ctx.Agree(absl::OkStatus()));
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) RETURN_IF_ERROR(call());
    RETURN_IF_ERROR(ctx.stream().Synchronize());
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    best = std::min(best, taken.count() / calls);
  }
  return best;
}

absl::Status TimeDevice(Context& ctx, int64_t bytes, v1::RankDiagnosis& diagnosis) {
  Communicator alone("self", Grid{1, 1}, 0, ctx.stream(), nullptr, nullptr);
  ASSIGN_OR_RETURN(const Rates rates, MeasureRates(ctx.device(), alone, ctx.pool().device, bytes));
  diagnosis.set_flops_per_second(rates.flops_per_second);
  diagnosis.set_memory_bytes_per_second(rates.memory_bytes_per_second);
  return absl::OkStatus();
}

absl::Status TimeUpload(Context& ctx, View to, v1::RankDiagnosis& diagnosis) {
  const absl::StatusOr<Buffer> host = ctx.device().AllocatePinned(to.bytes());
  RETURN_IF_ERROR(ctx.Agree(host.status()));
  ASSIGN_OR_RETURN(const double seconds, BestSeconds(ctx, 1, [&] {
                     ctx.stream().CopyToDevice(host->data(), to.data, to.bytes());
                     return absl::OkStatus();
                   }));
  diagnosis.set_host_bytes_per_second(static_cast<double>(to.bytes()) / seconds);
  return absl::OkStatus();
}

// All ranks pass a message `distance` ranks on at once, so they share links as they do in a step.
absl::Status TimeLink(Context& ctx, int distance, View from, View to, v1::LinkSpeed& link) {
  const int ranks = ctx.communicator().size();
  link.set_from_rank((ctx.rank() + ranks - distance) % ranks);
  const auto pass_on = [&](int calls, int64_t bytes) {
    const Send send{(ctx.rank() + distance) % ranks, from.data, bytes};
    const Receive receive{link.from_rank(), to.data, bytes};
    return BestSeconds(
        ctx, calls, [&] { return ctx.communicator().Exchange({&send, 1}, {&receive, 1}).Wait(); });
  };
  ASSIGN_OR_RETURN(const double latency, pass_on(kSmallMessages, sizeof(double)));
  ASSIGN_OR_RETURN(const double seconds, pass_on(1, to.bytes()));
  link.set_latency_seconds(latency);
  link.set_bytes_per_second(static_cast<double>(to.bytes()) / seconds);
  return absl::OkStatus();
}

absl::Status TimeLinks(Context& ctx, int64_t bytes, v1::RankDiagnosis& diagnosis) {
  const Index length = std::min(ctx.pool().device.Tuned(1, 4) << 20, bytes / 16);
  if (length == 0) return absl::OkStatus();
  const absl::StatusOr<Scratch> messages = ctx.Allocate(ScalarType::kFloat64, Shape{length, 2});
  RETURN_IF_ERROR(ctx.Agree(messages.status()));
  const View both = messages->local();
  ctx.stream().Fill(0, both);
  if (ctx.pool().device.own_memory) RETURN_IF_ERROR(TimeUpload(ctx, both.Cols(1, 1), diagnosis));
  const int ranks = ctx.communicator().size();
  for (int distance = 1; distance < ranks;
       distance += ranks <= kMostRanksForAllPairs ? 1 : distance) {
    RETURN_IF_ERROR(ctx.Checkpoint(static_cast<double>(distance) / ranks));
    RETURN_IF_ERROR(
        TimeLink(ctx, distance, both.Cols(0, 1), both.Cols(1, 1), *diagnosis.add_links()));
  }
  return absl::OkStatus();
}

absl::Status CheckKernels(Context& ctx, v1::RankDiagnosis& diagnosis) {
  // Every checkpoint follows a vote, which a rank that cannot go on meets with its error.
  const auto proceed = [&](double progress) -> absl::Status {
    RETURN_IF_ERROR(ctx.Agree(absl::OkStatus()));
    return ctx.Checkpoint(progress);
  };
  const auto outcomes =
      conformance::CompareWithCpu(ctx.device(), conformance::Depth::kFull, proceed);
  if (Context::IsAgreed(outcomes.status())) return outcomes.status();
  RETURN_IF_ERROR(ctx.Agree(outcomes.status()));
  for (const conformance::Outcome& outcome : *outcomes) {
    v1::KernelCheck& check = *diagnosis.add_checks();
    check.set_kernel(outcome.kernel);
    check.set_type(Name(outcome.type));
    check.set_cases(outcome.cases);
    check.set_error(outcome.error);
    check.set_failure(outcome.failure);
  }
  return absl::OkStatus();
}

absl::Status Diagnose(const v1::Diagnose& diagnose, StepScope& scope) {
  Context& ctx = scope.ctx();
  v1::RankDiagnosis& diagnosis = scope.diagnosis().emplace();
  diagnosis.set_rank(ctx.rank());
  const int64_t bytes = scope.plan().workspace_bytes_per_rank();
  const bool compares = diagnose.full() && ctx.pool().device.own_memory;
  const double timed = compares ? 0.1 : 1;
  RETURN_IF_ERROR(ctx.Stage("timings", 0, timed, [&]() -> absl::Status {
    RETURN_IF_ERROR(TimeDevice(ctx, bytes, diagnosis));
    return TimeLinks(ctx, bytes, diagnosis);
  }));
  if (!compares) return absl::OkStatus();
  return ctx.Stage("kernels", timed, 1, [&] { return CheckKernels(ctx, diagnosis); });
}

const bool kRegistered = OperationTable<StepScope>::Add(Diagnose);

}  // namespace
}  // namespace tilewise
