#include "server/jobs/job_queue.h"

#include <algorithm>
#include <ranges>

namespace tilewise::server {
namespace {

// The jobs that have started come first in a lane.
JobQueue::Lane::const_iterator FirstWaiting(const JobQueue::Lane& lane) {
  return std::ranges::partition_point(lane, [](const auto& job) { return job->started(); });
}

int64_t Waiting(const JobQueue::Lane& lane) { return lane.end() - FirstWaiting(lane); }

// When lines take turns, the place overall of what has `place` in the line `own`.
template <typename Line, typename Length>
int64_t PlaceAmong(const std::list<Line>& lines, const Line& own, int64_t place, Length length) {
  int64_t overall = place;
  int64_t rounds = place;
  for (const Line& line : lines) {
    if (&line == &own) {
      --rounds;
    } else {
      overall += std::min(rounds, length(line));
    }
  }
  return overall;
}

}  // namespace

void JobQueue::Add(std::shared_ptr<Job> job) {
  const auto [entry, new_owner] = by_owner_.try_emplace(job->owner);
  if (new_owner) entry->second = shares_.emplace(shares_.begin());
  Share& share = *entry->second;
  share.ids.insert(job->status.id());
  share.request_bytes += job->request_bytes;
  share.temporary_bytes += job->temporary_bytes;
  const auto [lane, new_lane] = share.by_session.try_emplace(job->session_id);
  if (new_lane) lane->second = share.lanes.emplace(share.lanes.end());
  lane->second->push_back(std::move(job));
}

void JobQueue::Remove(const Job& job) {
  Share& share = *by_owner_.at(job.owner);
  share.ids.erase(job.status.id());
  share.request_bytes -= job.request_bytes;
  share.temporary_bytes -= job.temporary_bytes;
  const auto entry = share.by_session.find(job.session_id);
  Lane& lane = *entry->second;
  lane.erase(std::ranges::find(lane, &job, [](const auto& held) { return held.get(); }));
  if (!lane.empty()) return;
  share.lanes.erase(entry->second);
  share.by_session.erase(entry);
}

bool JobQueue::Offer(absl::FunctionRef<bool(const std::shared_ptr<Job>&)> take) const {
  for (const Share& share : shares_) {
    for (const Lane& lane : share.lanes) {
      const auto next = std::ranges::find_if(
          lane, [](const auto& job) { return job->sent < std::ssize(job->groups); });
      // The copy keeps alive a job that `take` removes.
      if (next != lane.end() && take(std::shared_ptr<Job>(*next))) return true;
    }
  }
  return false;
}

void JobQueue::EndTurn(const Job& job) {
  const auto share = by_owner_.at(job.owner);
  shares_.splice(shares_.end(), shares_, share);
  share->lanes.splice(share->lanes.end(), share->lanes, share->by_session.at(job.session_id));
}

int64_t JobQueue::Position(const Job& job) const {
  const Share& share = ShareOf(job.owner);
  const Lane& own = lane(job.owner, job.session_id);
  const auto at = std::ranges::lower_bound(own, job.status.id(), {},
                                           [](const auto& held) { return held->status.id(); });
  const int64_t place = PlaceAmong(share.lanes, own, at - FirstWaiting(own) + 1, Waiting);
  return PlaceAmong(shares_, share, place, [](const Share& other) { return other.waiting(); });
}

std::vector<Job*> JobQueue::Front(const std::string& owner, size_t count) const {
  std::vector<Job*> jobs;
  std::deque<std::ranges::subrange<Lane::const_iterator>> turns;
  for (const Lane& each : ShareOf(owner).lanes) {
    const auto waiting = FirstWaiting(each);
    for (auto job = each.begin(); job != waiting && jobs.size() < count; ++job) {
      jobs.push_back(job->get());
    }
    if (waiting != each.end() && turns.size() < count) turns.emplace_back(waiting, each.end());
  }
  for (; count > 0 && !turns.empty(); --count, turns.pop_front()) {
    jobs.push_back(turns.front().front().get());
    if (turns.front().size() > 1) turns.push_back(turns.front().next());
  }
  return jobs;
}

int64_t JobQueue::Share::waiting() const {
  int64_t jobs = 0;
  for (const Lane& each : lanes) jobs += Waiting(each);
  return jobs;
}

int64_t JobQueue::waiting() const {
  int64_t jobs = 0;
  for (const Share& share : shares_) jobs += share.waiting();
  return jobs;
}

const JobQueue::Share& JobQueue::ShareOf(const std::string& owner) const {
  static const Share& none = *new Share;
  const auto found = by_owner_.find(owner);
  return found == by_owner_.end() ? none : *found->second;
}

const JobQueue::Lane& JobQueue::lane(const std::string& owner, uint64_t session_id) const {
  static const Lane& none = *new Lane;
  const Share& share = ShareOf(owner);
  const auto found = share.by_session.find(session_id);
  return found == share.by_session.end() ? none : *found->second;
}

int64_t JobQueue::jobs(const std::string& owner) const { return std::ssize(ShareOf(owner).ids); }

int64_t JobQueue::request_bytes(const std::string& owner) const {
  return ShareOf(owner).request_bytes;
}

std::optional<uint64_t> JobQueue::After(const std::string& owner, uint64_t id) const {
  const std::set<uint64_t>& ids = ShareOf(owner).ids;
  const auto next = ids.upper_bound(id);
  return next == ids.end() ? std::nullopt : std::optional(*next);
}

}  // namespace tilewise::server
