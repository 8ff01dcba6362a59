// Finds the unfinished work of a session that anybody still waits for.
#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "server/jobs/job_queue.h"

namespace tilewise::server {

// Whether an output that is still to come will take a name, or is pinned from outside the job.
bool IsAwaited(const Job& job);

// A step is wanted if it writes a file, changes a history, or leads to a matrix that is listed or
// that something outside the lane needs. Ask about the newest work first.
class WantedWork {
 public:
  // The results of the job with the id `fetching` are wanted too.
  WantedWork(const JobQueue::Lane& lane, uint64_t fetching);

  // One answer for each step of the group.
  std::vector<bool> StepsOf(StepGroup& group, const Job& job);
  // For a job that runs whole or not at all.
  bool AnyStepOf(Job& job);

 private:
  bool IsWanted(const Matrix& matrix) const;

  const uint64_t fetching_;
  absl::flat_hash_map<const Matrix*, int> own_pins_;
  absl::flat_hash_set<uint64_t> read_;  // by wanted steps
};

}  // namespace tilewise::server
