// Whose turn it is.
#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/jobs/job.h"

namespace tilewise::server {

// The unfinished jobs. Users take turns, the sessions of a user share that user's turns, and a
// session's jobs go in order. Not thread-safe.
class JobQueue {
 public:
  // One session's jobs. A user's jobs without a session share a lane.
  using Lane = std::deque<std::shared_ptr<Job>>;

  void Add(std::shared_ptr<Job> job);
  void Remove(const Job& job);

  // Offers each lane's next job that has a step to send, from the lane that has waited longest,
  // until `take` returns true. Only then may `take` have changed the queue.
  bool Offer(absl::FunctionRef<bool(const std::shared_ptr<Job>&)> take) const;
  // Sends the job's user and session to the back.
  void EndTurn(const Job& job);
  // The place, from 1, at which a job that has not started would start if each job took one turn.
  int64_t Position(const Job& job) const;
  // Up to `count` of the owner's jobs that have started, and then the next `count` that will.
  std::vector<Job*> Front(const std::string& owner, size_t count) const;
  // The jobs that have not started.
  int64_t waiting() const;
  int64_t waiting(const std::string& owner) const { return ShareOf(owner).waiting(); }

  const Lane& lane(const std::string& owner, uint64_t session_id) const;
  int64_t jobs(const std::string& owner) const;
  int64_t request_bytes(const std::string& owner) const;
  int64_t temporary_bytes(const std::string& owner) const { return ShareOf(owner).temporary_bytes; }
  // The lowest id above `id` among the owner's jobs.
  std::optional<uint64_t> After(const std::string& owner, uint64_t id) const;

 private:
  struct Share {
    int64_t waiting() const;

    std::list<Lane> lanes;  // in the order of their turns
    std::map<uint64_t, std::list<Lane>::iterator> by_session;
    std::set<uint64_t> ids;
    int64_t request_bytes = 0;
    int64_t temporary_bytes = 0;
  };

  const Share& ShareOf(const std::string& owner) const;

  // In the order of their turns. An idle user stays, and so comes to the front.
  std::list<Share> shares_;
  std::map<std::string, std::list<Share>::iterator> by_owner_;
};

}  // namespace tilewise::server
