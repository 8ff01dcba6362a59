// Sends groups of steps to the current pool, and merges the ranks' answers to each into one.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/pool/pool.h"

namespace tilewise::server {

// Groups answer in the order in which they were sent. Guarded by the gateway's mutex.
class StepSender {
 public:
  struct Recipient {
    uint64_t job_id = 0;  // 0 for a group that is part of no job
    // Runs once, unless the group is taken back. After the loss of the pool, the answer is partial.
    std::function<void(internal::GroupDone)> on_answer;
    // These three may be empty.
    std::function<void(int rank, const internal::GroupDone&)> on_rank_answer;
    std::function<void(const internal::Heartbeat&)> on_progress;
    // The groups before it have answered. It may run more than once.
    std::function<void()> on_start;
  };

  // Null between pools.
  const std::shared_ptr<Pool>& pool() const { return pool_; }
  void set_pool(std::shared_ptr<Pool> pool) { pool_ = std::move(pool); }
  bool busy() const { return !sent_.empty(); }
  // With one group running and one waiting on the ranks, they do not idle for a round trip.
  bool full() const { return sent_.size() >= 2; }
  // The job of the group that is running, or 0.
  uint64_t running_job() const { return busy() ? sent_.front().recipient.job_id : 0; }

  // These two need a pool. Returns the number of the group.
  uint64_t Send(const internal::GroupCommand& command, bool to_first_rank_only,
                Recipient recipient);
  void Free(const std::vector<uint64_t>& ids);
  // Stops one of the job's groups, or all. They still answer, and may have succeeded.
  void AskToStop(uint64_t job_id, std::optional<uint64_t> sequence = std::nullopt);

  void OnGroupDone(int rank, internal::GroupDone done);
  void OnProgress(const internal::Heartbeat& beat);

  // These two are for the groups of a lost pool. Those that are taken back never answer.
  void TakeBack(absl::FunctionRef<bool(uint64_t job_id)> which);
  void AnswerAll();

 private:
  struct Sent {
    uint64_t sequence = 0;
    int ranks = 0;
    Recipient recipient;
    int answers = 0;
    internal::GroupDone merged;
  };

  void AnswerOldest();
  void NoteStart();

  std::shared_ptr<Pool> pool_;
  uint64_t next_sequence_ = 1;
  std::deque<Sent> sent_;
};

}  // namespace tilewise::server
