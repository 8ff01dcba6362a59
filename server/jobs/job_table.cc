#include "server/jobs/job_table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"

namespace tilewise::server {
namespace {

constexpr int64_t kBytesPerQueuedStep = 2 << 10;
// Requests this small never wait for other sessions' large ones.
constexpr int64_t kSmallRequestBytes = 16 << 10;

}  // namespace

int64_t JobTable::Weigh(const v1::SubmitRequest& request) {
  return static_cast<int64_t>(request.ByteSizeLong()) + request.steps_size() * kBytesPerQueuedStep;
}

bool JobTable::HasRoom(const std::string& owner, uint64_t session_id, int64_t request_bytes) const {
  if (queue_.lane(owner, session_id).size() >= kMaxUnfinishedJobsPerSession) return false;
  return request_bytes <= kSmallRequestBytes ||
         queue_.request_bytes(owner) < kMaxQueuedRequestBytesPerUser;
}

absl::Status JobTable::CheckLimits(const std::string& owner, const RequestIdentity& request) const {
  if (queue_.jobs(owner) < kMaxUnfinishedJobsPerUser) return history(owner).CheckRoom(request);
  return absl::ResourceExhaustedError(absl::StrCat(
      "the queue is at its limit of ", kMaxUnfinishedJobsPerUser, " unfinished jobs for one user"));
}

void JobTable::Add(const std::shared_ptr<Job>& job) {
  const uint64_t id = job->status.id();
  next_id_ = std::max(next_id_, id + 1);
  ListOperations(job->status);
  JobHistory& history = histories_[job->owner];
  history.AddRequest(job->status.request_id(), id);
  if (job->status.done()) return history.Add(*job);
  unfinished_[id] = job;
  queue_.Add(job);
}

void JobTable::Retire(Job& job) {
  const auto retired = unfinished_.extract(job.status.id());
  store_.OnFinished(retired.mapped());
  queue_.Remove(job);
  histories_[job.owner].Add(job);
  Forget(histories_[job.owner]);
}

void JobTable::Settle(const std::string& owner, uint64_t id) {
  if (const std::shared_ptr<Job> job = FindUnfinished(owner, id)) {
    job->settled = true;  // which is recorded when it ends
  } else if (histories_[owner].Settle(id)) {
    store_.OnSettled(id);
  }
}

void JobTable::ForgetOldJobs() {
  for (auto& [owner, history] : histories_) Forget(history);
}

void JobTable::Forget(JobHistory& history) {
  for (const uint64_t id : history.Forget(Clock::now())) store_.OnForgotten(id);
}

std::shared_ptr<Job> JobTable::FindUnfinished(const std::string& owner, uint64_t id) const {
  const auto found = unfinished_.find(id);
  return found == unfinished_.end() || found->second->owner != owner ? nullptr : found->second;
}

const JobHistory& JobTable::history(const std::string& owner) const {
  static const JobHistory& none = *new JobHistory;
  const auto found = histories_.find(owner);
  return found == histories_.end() ? none : found->second;
}

const RequestIdentity& JobTable::RequestOf(const std::string& owner, uint64_t id) const {
  const std::shared_ptr<Job> job = FindUnfinished(owner, id);
  return job ? job->request : history(owner).request(id);
}

v1::Job JobTable::Describe(const Job& job) const {
  v1::Job status = job.status;
  if (status.state() == v1::JOB_STATE_QUEUED) status.set_queue_position(queue_.Position(job));
  return status;
}

absl::StatusOr<v1::Trace> JobTable::Trace(const std::string& owner, uint64_t id) const {
  ASSIGN_OR_RETURN(const v1::Job job, Describe(owner, id));
  return TimelineOf(owner, id).Describe(job);
}

const Timeline& JobTable::TimelineOf(const std::string& owner, uint64_t id) const {
  const std::shared_ptr<Job> job = FindUnfinished(owner, id);
  return job ? job->timeline : history(owner).timeline(id);
}

v1::Job JobTable::WithoutSteps(Job& job) const {
  const StepsAside aside(job.status);
  return Describe(job);
}

v1::ListJobsResponse JobTable::Current(const std::string& owner, size_t count) const {
  v1::ListJobsResponse response;
  for (Job* job : queue_.Front(owner, count)) *response.add_jobs() = WithoutSteps(*job);
  const JobHistory& ended = history(owner);
  for (const uint64_t id : ended.Latest(count)) *response.add_jobs() = ended.WithoutSteps(id);
  return response;
}

absl::StatusOr<v1::Job> JobTable::Describe(const std::string& owner, uint64_t id) const {
  if (const std::shared_ptr<Job> job = FindUnfinished(owner, id)) return Describe(*job);
  if (std::optional<v1::Job> job = history(owner).Find(id)) return *std::move(job);
  return absl::NotFoundError(absl::StrCat("there is no job ", id,
                                          "; the service remembers the last ", JobHistory::kMaxJobs,
                                          " that ended"));
}

v1::ListJobsResponse JobTable::List(const std::string& owner, Page page,
                                    const std::string& request_prefix) const {
  std::vector<uint64_t> matches;
  if (!request_prefix.empty()) matches = history(owner).FindRequests(request_prefix);
  std::ranges::sort(matches);
  const auto after = [&](uint64_t id) -> std::optional<uint64_t> {
    if (!request_prefix.empty()) {
      const auto match = std::ranges::upper_bound(matches, id);
      return match == matches.end() ? std::nullopt : std::optional(*match);
    }
    const std::optional<uint64_t> finished = history(owner).After(id);
    const std::optional<uint64_t> queued = queue_.After(owner, id);
    return queued ? std::min(*queued, finished.value_or(*queued)) : finished;
  };
  v1::ListJobsResponse response;
  for (uint64_t last = page.after;;) {
    const std::optional<uint64_t> next = after(last);
    if (!next) break;
    if (response.jobs_size() == page.size) {
      response.set_next_page_token(absl::StrCat(last));
      break;
    }
    last = *next;
    const std::shared_ptr<Job> job = FindUnfinished(owner, last);
    *response.add_jobs() = job ? WithoutSteps(*job) : history(owner).WithoutSteps(last);
  }
  return response;
}

}  // namespace tilewise::server
