// Splits a step's time on the main stream into phases.
#pragma once

#include <array>
#include <deque>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/device/device.h"

namespace tilewise {

enum class Phase { kCompute, kCommunication, kTransfer };

struct PhaseSeconds {
  double compute = 0;
  double communication = 0;
  double transfer = 0;
};

struct PhaseSpan {
  Phase phase;
  double seconds;
};

// Marks each change of phase with an event, so that a GPU's time is measured where it is spent, not
// where it is queued. Each phase is also a profiler range. Used by one thread.
class PhaseTimer {
 public:
  static constexpr size_t kMaxSpans = 2048;

  // Starts in the compute phase. One that is not `running` marks nothing, and so costs nothing.
  explicit PhaseTimer(Device& device, bool running = true);
  PhaseTimer(const PhaseTimer&) = delete;
  PhaseTimer& operator=(const PhaseTimer&) = delete;
  ~PhaseTimer();

  // Runs `work` in `phase`, then returns to the phase before.
  template <typename Work>
  auto During(Phase phase, Work&& work) {
    if (!running_) return work();
    const Phase before = marks_.back().phase;
    Enter(phase);
    auto result = work();
    Enter(before);
    return result;
  }

  bool running() const { return running_; }
  // Ends the last phase, without waiting.
  void Stop();
  // Stops, and waits for the main stream.
  absl::StatusOr<PhaseSeconds> Total();
  // After `Total`: the first `kMaxSpans` phases, in order.
  const std::vector<PhaseSpan>& spans() const { return spans_; }

 private:
  struct Mark {
    Phase phase;
    std::unique_ptr<Event> start;
  };

  void Enter(Phase phase);
  void FoldOldest();

  Device& device_;
  bool running_;
  std::deque<Mark> marks_;
  std::array<double, 3> seconds_{};
  std::vector<PhaseSpan> spans_;
};

}  // namespace tilewise
