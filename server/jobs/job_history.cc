#include "server/jobs/job_history.h"

#include "absl/strings/str_cat.h"

namespace tilewise::server {
namespace {

constexpr Clock::time_point kLongPast = Clock::time_point::min();

}  // namespace

void JobHistory::AddRequest(const std::string& request_id, uint64_t job_id) {
  if (!request_id.empty()) requests_[request_id] = job_id;
}

std::optional<uint64_t> JobHistory::FindRequest(const std::string& request_id) const {
  const auto found = requests_.find(request_id);
  return found == requests_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<uint64_t> JobHistory::FindRequests(const std::string& prefix) const {
  std::vector<uint64_t> ids;
  for (auto next = requests_.lower_bound(prefix);
       next != requests_.end() && next->first.starts_with(prefix); ++next) {
    ids.push_back(next->second);
  }
  return ids;
}

absl::Status JobHistory::CheckRoom(const RequestIdentity& request) const {
  if (!request.has_effects || !with_effects_.IsFull()) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "the request ids of the last ", kRequestLifetime.count(), " days are at their limit of ",
      with_effects_.max_jobs, " jobs or ", with_effects_.max_bytes,
      " bytes; list finished jobs in settled_jobs, or leave the request_id out"));
}

void JobHistory::Add(Job& job) {
  const v1::Job& status = job.status;
  const bool may_be_retried = !status.request_id().empty() && !job.settled;
  timeline_bytes_ += job.timeline.bytes();
  const StepsAside aside(job.status);
  std::string serialized = status.SerializeAsString();
  const size_t steps_offset = serialized.size();
  aside.steps().AppendToString(&serialized);
  const Record& added = records_[status.id()] = {
      status.request_id(),
      job.request,
      may_be_retried ? TimePointOf(status.end_time()) + kRequestLifetime : kLongPast,
      std::move(serialized),
      steps_offset,
      std::move(job.timeline),
      job.fetched};
  recent_bytes_ += added.bytes();
  recent_.push_back(status.id());
  while (recent_.size() > kMaxJobs || (recent_bytes_ > kMaxBytes && recent_.size() > 1)) {
    RetireOldest();
  }
  while (timeline_bytes_ > kMaxTimelineBytes) {
    Timeline& oldest = records_.at(recent_[without_timeline_++]).timeline;
    timeline_bytes_ -= oldest.bytes();
    oldest.Drop();
  }
}

void JobHistory::RetireOldest() {
  const uint64_t id = recent_.front();
  Record& record = records_.at(id);
  recent_.pop_front();
  recent_bytes_ -= record.bytes();
  timeline_bytes_ -= record.timeline.bytes();
  record.timeline.Drop();
  if (without_timeline_ > 0) --without_timeline_;
  RetainedFor(record).by_expiry.emplace(record.request_expiry, id);
  RetainedFor(record).bytes += record.bytes();
}

bool JobHistory::Settle(uint64_t id) {
  const auto found = records_.find(id);
  if (found == records_.end() || found->second.request_expiry == kLongPast) return false;
  auto& by_expiry = RetainedFor(found->second).by_expiry;
  if (by_expiry.erase({std::exchange(found->second.request_expiry, kLongPast), id}) > 0) {
    by_expiry.emplace(kLongPast, id);
  }
  return true;
}

std::vector<uint64_t> JobHistory::Forget(Clock::time_point now) {
  std::vector<uint64_t> forgotten;
  for (Retained* retained : {&with_effects_, &repeatable_}) {
    auto& by_expiry = retained->by_expiry;
    while (!by_expiry.empty() &&
           (by_expiry.begin()->first <= now || (retained == &repeatable_ && retained->IsFull()))) {
      const auto record = records_.extract(by_expiry.begin()->second);
      by_expiry.erase(by_expiry.begin());
      retained->bytes -= record.mapped().bytes();
      requests_.erase(record.mapped().request_id);
      forgotten.push_back(record.key());
    }
  }
  return forgotten;
}

std::optional<v1::Job> JobHistory::Find(uint64_t id) const {
  const auto found = records_.find(id);
  v1::Job job;
  if (found == records_.end() || !job.ParseFromString(found->second.job)) return std::nullopt;
  return job;
}

std::vector<uint64_t> JobHistory::Latest(size_t count) const {
  return {recent_.rbegin(),
          recent_.rbegin() + static_cast<ptrdiff_t>(std::min(count, recent_.size()))};
}

v1::Job JobHistory::WithoutSteps(uint64_t id) const {
  const Record& record = records_.at(id);
  v1::Job job;
  job.ParseFromString(std::string_view(record.job).substr(0, record.steps_offset));
  return job;
}

std::optional<uint64_t> JobHistory::After(uint64_t id) const {
  const auto next = records_.upper_bound(id);
  return next == records_.end() ? std::nullopt : std::optional(next->first);
}

}  // namespace tilewise::server
