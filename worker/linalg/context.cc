#include "worker/linalg/context.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/cord.h"
#include "core/errors/cause.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

constexpr std::string_view kAgreedPayload = "tilewise/agreed";
// The host queues no more panels than this ahead of the device, or it could not stop them.
constexpr size_t kMaxQueuedPanels = 3;

absl::Status Agreed(absl::Status status) {
  status.SetPayload(kAgreedPayload, absl::Cord());
  return status;
}

}  // namespace

Context::Context(Device& device, Communicator& communicator, const PoolShape& pool,
                 StepSignals& signals, bool timed)
    : device_(device),
      communicator_(communicator),
      pool_{.grid = communicator.grid(),
            .block = pool.block,
            .device = pool.device,
            .rates = pool.rates},
      signals_(signals),
      timer_(device, timed) {}

absl::StatusOr<Scratch> Context::Allocate(ScalarType type, Shape shape) {
  const int64_t bytes = shape.elements() * SizeOf(type);
  Scratch scratch;
  ASSIGN_OR_RETURN(scratch.buffer_, device_.Allocate(bytes));
  scratch.view_.local = scratch.buffer_.view(type, shape);
  scratch.count_ = {&workspace_, Scratch::Uncount{bytes}};
  workspace_ += bytes;
  peak_workspace_ = std::max(peak_workspace_, workspace_);
  return scratch;
}

absl::StatusOr<Scratch> Context::Allocate(ScalarType type, const Distribution& distribution) {
  ASSIGN_OR_RETURN(Scratch scratch, Allocate(type, distribution.LocalShape(rank())));
  scratch.view_.distribution = distribution;
  scratch.view_.rank = rank();
  return scratch;
}

absl::Status Context::Wait(Request request) {
  if (communicator_.size() == 1) return request.Wait();
  return timer_.During(Phase::kCommunication, [&] { return request.Wait(); });
}

absl::Status Context::MaxOverRanks(std::span<double> values) {
  return Wait(communicator_.AllReduceHost(values, Reduction::kMax));
}

absl::Status Context::Agree(const absl::Status& mine) {
  const double claim = mine.ok() ? 0 : communicator_.size() - rank();
  double winner = claim;
  RETURN_IF_ERROR(MaxOverRanks(winner));
  if (winner == 0) return absl::OkStatus();

  // The others contribute zeros, so the maximum is the winner's code, cause and message.
  constexpr size_t kMaxMessage = 2048;
  std::vector<double> words(2 + kMaxMessage);
  if (claim == winner) {
    words[0] = static_cast<double>(mine.code());
    words[1] = static_cast<double>(CauseOf(mine));
    std::ranges::transform(mine.message().substr(0, kMaxMessage), words.begin() + 2,
                           [](char letter) { return static_cast<unsigned char>(letter); });
  }
  RETURN_IF_ERROR(MaxOverRanks(words));
  std::string message;
  for (size_t i = 2; i < words.size() && words[i] != 0; ++i) {
    message.push_back(static_cast<char>(static_cast<int>(words[i])));
  }
  return Agreed(StatusOf(static_cast<int>(words[0]), message, static_cast<int>(words[1])));
}

absl::Status Context::Checkpoint(double progress) {
  RETURN_IF_ERROR(stream().status());
  if (timer_.running()) checkpoints_.push_back(stream().Record());
  if (checkpoints_.size() > kMaxQueuedPanels) {
    RETURN_IF_ERROR(checkpoints_.front()->Synchronize());
    checkpoints_.pop_front();
  }
  const double of_part = std::lerp(stage_range_.first, stage_range_.second, progress);
  signals_.progress =
      (static_cast<double>(part_.first) + of_part) / static_cast<double>(part_.second);
  RETURN_IF_ERROR(Wait(std::move(cancel_request_)));
  if (cancel_vote_ != 0) return Agreed(absl::CancelledError("the step was cancelled"));
  cancel_vote_ = signals_.cancel ? 1 : 0;
  cancel_request_ = communicator_.AllReduceHost({&cancel_vote_, 1}, Reduction::kMax);
  return absl::OkStatus();
}

absl::Status Context::Stage(const char* name, double from, double to,
                            absl::FunctionRef<absl::Status()> work) {
  const auto [first, last] = stage_range_;
  const char* const outer = signals_.stage;
  stage_range_ = {std::lerp(first, last, from), std::lerp(first, last, to)};
  if (*name != 0) EnterStage(name);
  absl::Status status = work();
  if (*name != 0) EnterStage(outer);
  stage_range_ = {first, last};
  return status;
}

void Context::EnterStage(const char* name) {
  signals_.stage = name;
  if (timer_.running()) stage_starts_.emplace_back(name, stream().Record());
}

absl::StatusOr<std::vector<StageSeconds>> Context::StageTimes() const {
  std::vector<StageSeconds> times;
  for (size_t i = 0; i + 1 < stage_starts_.size(); ++i) {
    const std::string_view name = stage_starts_[i].first;
    if (name.empty()) continue;
    ASSIGN_OR_RETURN(const double seconds,
                     stage_starts_[i + 1].second->SecondsSince(*stage_starts_[i].second));
    auto known = std::ranges::find(times, name, &StageSeconds::name);
    if (known == times.end()) known = times.insert(known, {name});
    known->seconds += seconds;
  }
  return times;
}

bool Context::IsAgreed(const absl::Status& status) {
  return status.GetPayload(kAgreedPayload).has_value();
}

}  // namespace tilewise
