// Queues jobs and feeds their steps to the pool.
#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory>

#include "server/admission.h"
#include "server/catalogue.h"
#include "server/job.h"
#include "server/job_history.h"
#include "server/pool.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

// A session's jobs run in order, and sessions take turns between steps. Has no thread of its own:
// whoever changes something calls `Pump`. Not thread-safe.
class Scheduler {
 public:
  static constexpr size_t kMaxUnfinishedJobsPerSession = 256;
  static constexpr int64_t kMaxQueuedRequestBytes = 64 << 20;

  Scheduler(Catalogue& catalogue, Admission& admission)
      : catalogue_(catalogue), admission_(admission) {}

  // About how much of the gateway's memory a request takes while it is queued.
  static int64_t Weigh(const v1::SubmitRequest& request);
  // False while a request of that weight must wait for earlier jobs to end.
  bool HasRoom(uint64_t session_id, int64_t request_bytes) const;
  // Admits and queues a job. The caller must unpin the matrices of its results.
  absl::StatusOr<std::shared_ptr<Job>> Submit(const v1::SubmitRequest& request, JobPlan plan,
                                              v1::ElementOrder result_order);
  // The job ends at once. Steps that the ranks already have are asked to stop, and then discarded.
  // But once the ranks have a push that ends a job, their answer decides how the job ends.
  void Cancel(uint64_t id, std::string_view reason);
  // Cancels the session's jobs, except those that a name or other work is waiting for.
  void CancelUnwanted(uint64_t session_id);
  void FailAll(const absl::Status& error);

  // Frees what the catalogue has dropped, then sends the ranks what they can take.
  void Pump();
  void OnStepDone(internal::StepDone done);
  void OnProgress(uint64_t sequence, double progress);
  void OnPoolReady(std::shared_ptr<Pool> pool) { pool_ = std::move(pool); }
  // Fails the jobs that had started, every matrix that had elements, and the jobs that need them.
  void OnPoolLost(const std::string& cause);

  // Null between pools.
  const std::shared_ptr<Pool>& pool() const { return pool_; }
  // Null if the job is done or unknown.
  std::shared_ptr<Job> FindUnfinished(uint64_t id) const;
  absl::StatusOr<v1::Job> Describe(uint64_t id) const;
  v1::ListJobsResponse List(Page page) const;
  const JobHistory& history() const { return history_; }
  int64_t unfinished() const { return std::ssize(unfinished_); }

 private:
  // One session's unfinished jobs. Jobs without a session share a lane.
  struct Lane {
    std::deque<std::shared_ptr<Job>> jobs;
    std::list<uint64_t>::iterator turn;
  };
  struct SentStep {
    uint64_t sequence = 0;
    std::shared_ptr<Job> job;
    int ranks = 0;
    int answers = 0;
    internal::StepDone merged;
  };

  // Sends or fails one step of the first lane that can move.
  bool Advance();
  bool TryStart(Job& job);
  void SendStep(const std::shared_ptr<Job>& job);
  void SendFrees();
  void AskToStop(const Job& job);
  void RetireOldestStep();
  void Finish(Job& job, const absl::Status& outcome);
  void Unpin(JobStep& step);
  // Gives back what a finished job still has, once the ranks have answered all its steps.
  void ReleaseIfIdle(Job& job);

  Catalogue& catalogue_;
  Admission& admission_;
  std::shared_ptr<Pool> pool_;
  uint64_t next_id_ = FirstId();
  uint64_t next_sequence_ = 1;
  std::map<uint64_t, std::shared_ptr<Job>> unfinished_;
  std::map<uint64_t, Lane> lanes_;
  std::list<uint64_t> turns_;  // the lanes, from the one that has waited longest
  std::deque<SentStep> sent_;
  int64_t queued_request_bytes_ = 0;
  JobHistory history_;
};

}  // namespace tilewise::server
