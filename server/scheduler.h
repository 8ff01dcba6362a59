// Queues jobs and feeds their steps to the pool.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "server/admission.h"
#include "server/catalogue.h"
#include "server/job.h"
#include "server/job_history.h"
#include "server/job_queue.h"
#include "server/metrics.h"
#include "server/pool.h"
#include "server/step_keeper.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

// A session's jobs run in order, and users take turns between steps. Has no thread of its own:
// whoever changes something calls `Pump`. Not thread-safe.
class Scheduler {
 public:
  static constexpr size_t kMaxUnfinishedJobsPerSession = 256;
  static constexpr int64_t kMaxUnfinishedJobsPerUser = 32'768;
  static constexpr int64_t kMaxQueuedRequestBytesPerUser = 64 << 20;
  static constexpr int kMaxPoolLosses = 3;

  Scheduler(Catalogue& catalogue, Admission& admission)
      : catalogue_(catalogue), admission_(admission) {}

  // About how much of the gateway's memory a request takes while it is queued.
  static int64_t Weigh(const v1::SubmitRequest& request);
  // False while a request of that weight must wait for earlier jobs to end.
  bool HasRoom(const std::string& owner, uint64_t session_id, int64_t request_bytes) const;
  // Admits and queues a job. The caller must unpin the matrices of its results.
  absl::StatusOr<std::shared_ptr<Job>> Submit(const User& user, const v1::SubmitRequest& request,
                                              RequestIdentity identity, JobPlan plan,
                                              v1::ElementOrder result_order,
                                              Clock::time_point deadline);
  // The job's request will not be sent again, so its id need not be kept.
  void Settle(const std::string& owner, uint64_t id);
  void ForgetOldJobs();
  // The job ends at once. Steps that the ranks already have are asked to stop, and then discarded.
  // But once the ranks have a push that ends a job, their answer decides how the job ends.
  void Cancel(const std::string& owner, uint64_t id, std::string_view reason);
  // Cancels the session's jobs, except those that a name or other work is waiting for.
  void CancelUnwanted(const std::string& owner, uint64_t session_id);
  void FailAll(const absl::Status& error);

  // Ends overdue jobs, frees what the catalogue has dropped, then sends the ranks what they can
  // take.
  void Pump();
  void OnStepDone(int rank, internal::StepDone done);
  void OnProgress(uint64_t sequence, double progress);
  void OnPoolReady(std::shared_ptr<Pool> pool) { pool_ = std::move(pool); }
  // Fails the matrices that cannot be restored, and the jobs that need them. Without a keeper it
  // also fails the jobs that had started; with one, their interrupted steps run again.
  void OnPoolLost(const std::string& cause);

  // For the keeper.
  void set_keeper(StepKeeper* keeper) { keeper_ = keeper; }
  // Takes a job that an earlier gateway had, finished or not.
  void Resume(const std::shared_ptr<Job>& job);
  void FinishIfComplete(Job& job);
  void OnSaved(uint64_t job_id, const Matrix& output, const absl::Status& outcome);
  // Sends every rank a step that is part of no job. `done` is also called if the pool is lost.
  void RunAside(internal::RunStep command, std::function<void(internal::StepDone)> done);
  bool busy() const { return !sent_.empty(); }

  // Null between pools.
  const std::shared_ptr<Pool>& pool() const { return pool_; }
  // Null if the job is done, unknown or another owner's.
  std::shared_ptr<Job> FindUnfinished(const std::string& owner, uint64_t id) const;
  absl::StatusOr<v1::Job> Describe(const std::string& owner, uint64_t id) const;
  v1::Job Describe(const Job& job) const;
  absl::StatusOr<v1::Trace> Trace(const std::string& owner, uint64_t id) const;
  // With a `request_prefix`, only the jobs whose request ids start with it.
  v1::ListJobsResponse List(const std::string& owner, Page page,
                            const std::string& request_prefix) const;
  // Of a job that `history` finds by its request id.
  const RequestIdentity& RequestOf(const std::string& owner, uint64_t id) const;
  const JobHistory& history(const std::string& owner) const;
  int64_t unfinished() const { return std::ssize(unfinished_); }
  int64_t unfinished(const std::string& owner) const { return queue_.jobs(owner); }
  bool HasJobs(const std::string& owner, uint64_t session_id) const {
    return !queue_.lane(owner, session_id).empty();
  }
  // The bytes per rank that the owner's unfinished jobs need beside their lasting outputs.
  int64_t temporary_bytes(const std::string& owner) const { return queue_.temporary_bytes(owner); }
  int64_t queued() const;
  const WorkTotals& totals() const { return totals_; }

 private:
  struct SentStep {
    uint64_t sequence = 0;
    std::shared_ptr<Job> job;  // null for a step that runs aside
    int ranks = 0;
    int answers = 0;
    internal::StepDone merged;
    std::function<void(internal::StepDone)> done;
  };

  // Sends or fails the job's next step, if it can move.
  bool Advance(const std::shared_ptr<Job>& job);
  // Ends the job with `error`, as `Cancel` describes.
  void Interrupt(Job& job, const absl::Status& error);
  void Enqueue(const std::shared_ptr<Job>& job);
  void Forget(JobHistory& history);
  void MarkRunning(Job& job);
  bool TryStart(Job& job);
  // Takes back the steps that a lost pool had.
  void Rewind(const std::string& cause);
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
  StepKeeper* keeper_ = nullptr;
  std::shared_ptr<Pool> pool_;
  uint64_t next_id_ = FirstId();
  uint64_t next_sequence_ = 1;
  std::map<uint64_t, std::shared_ptr<Job>> unfinished_;
  JobQueue queue_;
  std::set<std::pair<Clock::time_point, uint64_t>> deadlines_;
  std::deque<SentStep> sent_;
  bool awaiting_idle_ = false;                   // no step is sent until those have answered
  std::map<std::string, JobHistory> histories_;  // by owner, so that none pushes out another's
  WorkTotals totals_;
};

}  // namespace tilewise::server
