// One user's finished jobs, and the request ids of all their jobs that are still known.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "server/jobs/job.h"
#include "server/jobs/request_identity.h"
#include "server/jobs/timeline.h"
#include "tilewise/v1/job.pb.h"

namespace tilewise::server {

// Keeps the most recent jobs, up to a count and a size. An older job stays for `kRequestLifetime`
// if its request may yet be sent again. Not thread-safe.
class JobHistory {
 public:
  static constexpr size_t kMaxJobs = 10'000;
  static constexpr size_t kMaxBytes = 32 << 20;
  static constexpr size_t kMaxTimelineBytes = 16 << 20;
  static constexpr auto kRequestLifetime = std::chrono::days(7);

  void AddRequest(const std::string& request_id, uint64_t job_id);
  std::optional<uint64_t> FindRequest(const std::string& request_id) const;
  // The jobs whose request ids start with `prefix`, in no fixed order.
  std::vector<uint64_t> FindRequests(const std::string& prefix) const;
  // RESOURCE_EXHAUSTED if one more such request could not be kept for its time.
  absl::Status CheckRoom(const RequestIdentity& request) const;

  // Takes the job's timeline.
  void Add(Job& job);
  // Its request will not come again. False if that is no news.
  bool Settle(uint64_t id);
  // Forgets the jobs that are past their time or limit, and returns their ids.
  std::vector<uint64_t> Forget(Clock::time_point now);

  std::optional<v1::Job> Find(uint64_t id) const;
  // The jobs that ended last, newest first.
  std::vector<uint64_t> Latest(size_t count) const;
  // These four are for a job that `Find` finds. The oldest lose their spans first.
  v1::Job WithoutSteps(uint64_t id) const;
  const Timeline& timeline(uint64_t id) const { return records_.at(id).timeline; }
  const RequestIdentity& request(uint64_t id) const { return records_.at(id).request; }
  const Fetched& fetched(uint64_t id) const { return records_.at(id).fetched; }
  // The lowest id above `id`.
  std::optional<uint64_t> After(uint64_t id) const;

 private:
  struct Record {
    std::string request_id;
    RequestIdentity request;
    Clock::time_point request_expiry;  // long past once no retry can come
    std::string job;                   // serialized, which takes a fifth of the room
    size_t steps_offset = 0;           // the steps come last in `job`
    Timeline timeline;
    Fetched fetched;

    size_t bytes() const {
      return job.size() + fetched.elements.size() +
             sizeof(uint64_t) * request.input_versions.size();
    }
  };
  // Jobs that stay only for their requests' sake.
  struct Retained {
    bool IsFull() const { return by_expiry.size() >= max_jobs || bytes >= max_bytes; }

    size_t max_jobs = 0;
    size_t max_bytes = 0;
    std::set<std::pair<Clock::time_point, uint64_t>> by_expiry;
    size_t bytes = 0;
  };

  Retained& RetainedFor(const Record& record) {
    return record.request.has_effects ? with_effects_ : repeatable_;
  }
  void RetireOldest();

  std::map<uint64_t, Record> records_;
  std::deque<uint64_t> recent_;  // oldest first
  size_t recent_bytes_ = 0;
  size_t timeline_bytes_ = 0;
  size_t without_timeline_ = 0;  // so many at the front of `recent_`
  // When these are full, more are refused.
  Retained with_effects_{1'000'000, 512 << 20};
  // When these are full, the oldest go: a late retry only computes the same result again.
  Retained repeatable_{100'000, 64 << 20};
  std::map<std::string, uint64_t> requests_;
};

}  // namespace tilewise::server
