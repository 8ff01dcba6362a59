// Gives an algorithm its device, its communicator and its workspace for one step.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "worker/comm/communicator.h"
#include "worker/device/device.h"
#include "worker/linalg/arithmetic.h"
#include "worker/linalg/matrix.h"
#include "worker/linalg/phase_timer.h"

namespace tilewise {

// Shared between a running step and the threads that watch it.
struct StepSignals {
  std::atomic<bool> cancel = false;
  std::atomic<double> progress = 0;
  std::atomic<const char*> stage = "";
};

struct StageSeconds {
  std::string_view name;
  double seconds = 0;
};

// A temporary matrix that counts as workspace. Move-only; it must not outlive its context.
class Scratch {
 public:
  Scratch() = default;

  View local() const { return view_.local; }
  // Only for one that was allocated with a distribution.
  const DistView& view() const { return view_; }

 private:
  friend class Context;
  struct Uncount {
    void operator()(int64_t* held) const { *held -= bytes; }

    int64_t bytes;
  };

  Buffer buffer_;
  DistView view_;
  std::unique_ptr<int64_t, Uncount> count_{nullptr, Uncount{0}};
};

// Every rank has one, and all make the same collective calls in the same order. An algorithm may
// return an error on some ranks only if the pool cannot go on; any other error passes through
// Agree() or comes from Checkpoint(). Used by one thread.
class Context {
 public:
  // Takes the block and the profile from `pool`, and the grid from the communicator, which in a
  // rank-local step has one rank.
  // A step that is not `timed` is too short to be worth any event.
  Context(Device& device, Communicator& communicator, const PoolShape& pool, StepSignals& signals,
          bool timed = true);

  Device& device() const { return device_; }
  Stream& stream() const { return device_.stream(); }
  Communicator& communicator() const { return communicator_; }
  int rank() const { return communicator_.rank(); }
  const PoolShape& pool() const { return pool_; }
  PhaseTimer& timer() { return timer_; }
  Arithmetic& arithmetic() { return arithmetic_; }

  // Packed and uninitialized.
  absl::StatusOr<Scratch> Allocate(ScalarType type, Shape shape);
  absl::StatusOr<Scratch> Allocate(ScalarType type, const Distribution& distribution);
  int64_t peak_workspace_bytes() const { return peak_workspace_; }

  // Waits for communication, and books the time.
  absl::Status Wait(Request request);

  // Collective. Replaces each value with the largest that any rank has.
  absl::Status MaxOverRanks(std::span<double> values);
  absl::Status MaxOverRanks(double& value) { return MaxOverRanks({&value, 1}); }
  // Collective. Returns OK if every rank passed OK, and otherwise the lowest failing rank's error.
  absl::Status Agree(const absl::Status& mine);
  // Collective, once per panel. Returns CANCELLED on all ranks together, one call after any of them
  // was told to stop, so that no rank waits for the vote. `progress` goes from 0 to 1.
  absl::Status Checkpoint(double progress);
  // From now on, a checkpoint's progress is that of one of so many equal parts of the step.
  void BeginPart(Index part, Index parts) { part_ = {part, parts}; }
  // Runs `work` as a stage, whose progress goes from `from` to `to` of the stage around it, or of
  // the step. `name` is a literal. An empty one keeps the name of the stage around it.
  absl::Status Stage(const char* name, double from, double to,
                     absl::FunctionRef<absl::Status()> work);
  // Waits for the device. Time counts for the innermost stage that has a name.
  absl::StatusOr<std::vector<StageSeconds>> StageTimes() const;
  // Whether every rank returned this error, so that the pool is still in step.
  static bool IsAgreed(const absl::Status& status);

 private:
  void EnterStage(const char* name);

  Device& device_;
  Communicator& communicator_;
  const PoolShape pool_;
  StepSignals& signals_;
  PhaseTimer timer_;
  Arithmetic arithmetic_;
  std::pair<Index, Index> part_{0, 1};
  std::pair<double, double> stage_range_{0, 1};
  std::vector<std::pair<const char*, std::unique_ptr<Event>>> stage_starts_;
  int64_t workspace_ = 0;
  int64_t peak_workspace_ = 0;
  std::deque<std::unique_ptr<Event>> checkpoints_;
  double cancel_vote_ = 0;
  Request cancel_request_;
};

}  // namespace tilewise
