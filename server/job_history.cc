#include "server/job_history.h"

namespace tilewise::server {

void JobHistory::AddRequest(const std::string& request_id, uint64_t job_id) {
  if (!request_id.empty()) requests_[request_id] = job_id;
}

std::optional<uint64_t> JobHistory::FindRequest(const std::string& request_id) const {
  const auto found = requests_.find(request_id);
  return found == requests_.end() ? std::nullopt : std::optional(found->second);
}

void JobHistory::Add(const v1::Job& job, Timeline timeline) {
  timeline_bytes_ += timeline.bytes();
  const Record& added =
      records_[job.id()] = {job.request_id(), job.SerializeAsString(), std::move(timeline)};
  bytes_ += added.job.size();
  by_age_.push_back(job.id());
  while (by_age_.size() > kMaxJobs || (bytes_ > kMaxBytes && by_age_.size() > 1)) {
    const auto oldest = records_.extract(by_age_.front());
    by_age_.pop_front();
    bytes_ -= oldest.mapped().job.size();
    requests_.erase(oldest.mapped().request_id);
    timeline_bytes_ -= oldest.mapped().timeline.bytes();
    if (without_timeline_ > 0) --without_timeline_;
  }
  while (timeline_bytes_ > kMaxTimelineBytes) {
    Timeline& oldest = records_.at(by_age_[without_timeline_++]).timeline;
    timeline_bytes_ -= oldest.bytes();
    oldest.Drop();
  }
}

std::optional<v1::Job> JobHistory::Find(uint64_t id) const {
  const auto found = records_.find(id);
  v1::Job job;
  if (found == records_.end() || !job.ParseFromString(found->second.job)) return std::nullopt;
  return job;
}

std::optional<uint64_t> JobHistory::After(uint64_t id) const {
  const auto next = records_.upper_bound(id);
  return next == records_.end() ? std::nullopt : std::optional(next->first);
}

}  // namespace tilewise::server
