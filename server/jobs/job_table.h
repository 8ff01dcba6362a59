// Every job that the gateway knows, finished or not, and what clients are told about them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "server/jobs/job.h"
#include "server/jobs/job_history.h"
#include "server/jobs/job_queue.h"
#include "server/store/store.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

// To every other owner, a job is as if it had never been. Guarded by the gateway's mutex.
class JobTable {
 public:
  static constexpr size_t kMaxUnfinishedJobsPerSession = 256;
  static constexpr int64_t kMaxUnfinishedJobsPerUser = 32'768;
  static constexpr int64_t kMaxQueuedRequestBytesPerUser = 64 << 20;

  explicit JobTable(Store& store) : store_(store) {}

  // About how much of the gateway's memory a request takes while it is queued.
  static int64_t Weigh(const v1::SubmitRequest& request);
  // False while a request of that weight must wait for earlier jobs to end.
  bool HasRoom(const std::string& owner, uint64_t session_id, int64_t request_bytes) const;
  // RESOURCE_EXHAUSTED if one more job would pass the owner's limits.
  absl::Status CheckLimits(const std::string& owner, const RequestIdentity& request) const;

  uint64_t NewId() { return next_id_++; }
  // Also takes a job that an earlier gateway had, finished or not.
  void Add(const std::shared_ptr<Job>& job);
  // Moves a job that has just ended into its owner's history.
  void Retire(Job& job);
  // The job's request will not be sent again, so its id need not be kept.
  void Settle(const std::string& owner, uint64_t id);
  void ForgetOldJobs();

  JobQueue& queue() { return queue_; }
  const JobQueue& queue() const { return queue_; }
  const std::map<uint64_t, std::shared_ptr<Job>>& unfinished() const { return unfinished_; }
  // Null if the job is done, unknown or another owner's.
  std::shared_ptr<Job> FindUnfinished(const std::string& owner, uint64_t id) const;
  // Of a job that `history` finds by its request id.
  const RequestIdentity& RequestOf(const std::string& owner, uint64_t id) const;
  const JobHistory& history(const std::string& owner) const;

  absl::StatusOr<v1::Job> Describe(const std::string& owner, uint64_t id) const;
  v1::Job Describe(const Job& job) const;
  absl::StatusOr<v1::Trace> Trace(const std::string& owner, uint64_t id) const;
  // Of a job that `Describe` finds.
  const Timeline& TimelineOf(const std::string& owner, uint64_t id) const;
  // Without their steps: up to `count` each of the running, the next and the latest ended jobs.
  v1::ListJobsResponse Current(const std::string& owner, size_t count) const;
  // With a `request_prefix`, only the jobs whose request ids start with it.
  v1::ListJobsResponse List(const std::string& owner, Page page,
                            const std::string& request_prefix) const;

 private:
  void Forget(JobHistory& history);
  v1::Job WithoutSteps(Job& job) const;

  Store& store_;
  uint64_t next_id_ = FirstId();
  std::map<uint64_t, std::shared_ptr<Job>> unfinished_;
  JobQueue queue_;
  std::map<std::string, JobHistory> histories_;  // by owner, so that none pushes out another's
};

}  // namespace tilewise::server
