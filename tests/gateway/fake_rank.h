// A pool of one rank that lives in the test. It speaks the link's protocol to a real `Pool`, and
// fails the test when the gateway breaks that protocol or overfills its memory.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>

#include "server/pool/pool.h"

namespace tilewise::server {

// Every matrix is a float64 column whose elements all have one value.
inline constexpr Index kRows = 64;
inline constexpr int64_t kMatrixBytes = kRows * sizeof(double);

std::string Elements(double value, Index rows = kRows);

// `combine` adds its operands, and fails if it has a gamma. `lbfgs_apply` adds to its vector the
// steps of the pairs that the history holds.
class FakeRank {
 public:
  // Returns when the observer has the pool.
  FakeRank(PoolObserver& observer, uint64_t epoch, int64_t memory_bytes);
  // Loses the pool, as the supervisor would.
  ~FakeRank();

  // While it is paused, steps queue up and transfers go on.
  void Pause(bool paused);
  bool IsEmpty();

 private:
  template <typename Message>
  class Inbox;
  struct Shard {
    int64_t bytes = 0;
    double value = 0;
    // Of a history.
    size_t slots = 0;
    int64_t version = 0;
    std::deque<double> pairs;
  };

  // These need the mutex.
  void Take(const internal::ControlResponse& message, int stream);
  void Take(internal::DataResponse command, int stream);
  void Keep(uint64_t id, Shard shard, int64_t workspace_bytes);
  internal::DataRequest Carry(const internal::DataResponse& command);
  absl::StatusOr<Shard> Compute(const internal::StepCommand& command);
  internal::ControlRequest Run(uint64_t sequence, const internal::GroupCommand& group);

  void Work();

  PoolObserver& observer_;
  const int64_t memory_bytes_;
  const std::shared_ptr<Pool> pool_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::pair<uint64_t, internal::GroupCommand>> groups_;
  std::deque<std::pair<int, internal::DataResponse>> transfers_;
  std::set<uint64_t> cancelled_;
  std::map<uint64_t, Shard> shards_;
  std::map<int, Shard> temporaries_;  // of the running group, by step
  bool paused_ = false;
  bool ending_ = false;
  std::thread thread_;
};

}  // namespace tilewise::server
