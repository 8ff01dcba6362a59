#include "worker/linalg/phase_timer.h"

#include <utility>

#include "core/status_macros.h"

namespace tilewise {
namespace {

constexpr const char* kNames[] = {"compute", "communication", "transfer"};
// Far more than a device runs behind the host, so that folding the oldest does not wait.
constexpr size_t kMaxMarks = 4096;

}  // namespace

PhaseTimer::PhaseTimer(Device& device, bool running) : device_(device), running_(running) {
  if (running_) Enter(Phase::kCompute);
}

PhaseTimer::~PhaseTimer() {
  if (running_) device_.PopRange();
}

void PhaseTimer::Stop() {
  if (!std::exchange(running_, false)) return;
  Enter(marks_.back().phase);
  device_.PopRange();
}

void PhaseTimer::Enter(Phase phase) {
  if (!marks_.empty()) device_.PopRange();
  device_.PushRange(kNames[static_cast<int>(phase)]);
  marks_.push_back({phase, device_.stream().Record()});
  if (marks_.size() > kMaxMarks) FoldOldest();
}

void PhaseTimer::FoldOldest() {
  const absl::StatusOr<double> seconds = marks_[1].start->SecondsSince(*marks_[0].start);
  device_.stream().Fail(seconds.status());
  seconds_[static_cast<int>(marks_[0].phase)] += seconds.value_or(0);
  if (spans_.size() < kMaxSpans) spans_.push_back({marks_[0].phase, seconds.value_or(0)});
  marks_.pop_front();
}

absl::StatusOr<PhaseSeconds> PhaseTimer::Total() {
  Stop();
  while (marks_.size() > 1) FoldOldest();
  RETURN_IF_ERROR(device_.stream().Synchronize());
  return PhaseSeconds{seconds_[0], seconds_[1], seconds_[2]};
}

}  // namespace tilewise
