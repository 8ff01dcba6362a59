// What clients and metrics are told about jobs.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "server/scheduler.h"

namespace tilewise::server {

std::shared_ptr<Job> Scheduler::FindUnfinished(const std::string& owner, uint64_t id) const {
  const auto found = unfinished_.find(id);
  return found == unfinished_.end() || found->second->owner != owner ? nullptr : found->second;
}

const JobHistory& Scheduler::history(const std::string& owner) const {
  static const JobHistory& none = *new JobHistory;
  const auto found = histories_.find(owner);
  return found == histories_.end() ? none : found->second;
}

const RequestIdentity& Scheduler::RequestOf(const std::string& owner, uint64_t id) const {
  const std::shared_ptr<Job> job = FindUnfinished(owner, id);
  return job ? job->request : history(owner).request(id);
}

int64_t Scheduler::queued() const {
  return std::ranges::count_if(unfinished_, [](const auto& job) { return !job.second->started(); });
}

v1::Job Scheduler::Describe(const Job& job) const {
  v1::Job status = job.status;
  if (status.state() == v1::JOB_STATE_QUEUED) status.set_queue_position(queue_.Position(job));
  return status;
}

absl::StatusOr<v1::Trace> Scheduler::Trace(const std::string& owner, uint64_t id) const {
  if (const auto job = FindUnfinished(owner, id)) return job->timeline.Describe(job->status);
  ASSIGN_OR_RETURN(const v1::Job job, Describe(owner, id));
  return history(owner).timeline(id).Describe(job);
}

absl::StatusOr<v1::Job> Scheduler::Describe(const std::string& owner, uint64_t id) const {
  if (const std::shared_ptr<Job> job = FindUnfinished(owner, id)) return Describe(*job);
  if (std::optional<v1::Job> job = history(owner).Find(id)) return *std::move(job);
  return absl::NotFoundError(absl::StrCat("there is no job ", id,
                                          "; the service remembers the last ", JobHistory::kMaxJobs,
                                          " that ended"));
}

v1::ListJobsResponse Scheduler::List(const std::string& owner, Page page,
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
    v1::Job job = *Describe(owner, last);
    job.clear_steps();
    response.add_jobs()->CopyFrom(job);  // a move would keep the cleared steps' memory
  }
  return response;
}

}  // namespace tilewise::server
