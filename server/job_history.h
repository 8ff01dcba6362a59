// One user's most recent finished jobs, and the request ids of all their jobs that are still known.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "server/timeline.h"
#include "tilewise/v1/job.pb.h"

namespace tilewise::server {

// Forgets the oldest jobs beyond a fixed count and size. Not thread-safe.
class JobHistory {
 public:
  static constexpr size_t kMaxJobs = 10'000;
  static constexpr size_t kMaxBytes = 32 << 20;
  static constexpr size_t kMaxTimelineBytes = 16 << 20;

  void AddRequest(const std::string& request_id, uint64_t job_id);
  std::optional<uint64_t> FindRequest(const std::string& request_id) const;

  void Add(const v1::Job& job, Timeline timeline = {});
  bool Has(uint64_t id) const { return records_.contains(id); }
  std::optional<v1::Job> Find(uint64_t id) const;
  // Of a job that `Find` finds. The oldest lose their spans first.
  const Timeline& timeline(uint64_t id) const { return records_.at(id).timeline; }
  // The lowest id above `id`.
  std::optional<uint64_t> After(uint64_t id) const;

 private:
  struct Record {
    std::string request_id;
    std::string job;  // serialized, which takes a fifth of the room
    Timeline timeline;
  };

  std::map<uint64_t, Record> records_;
  std::deque<uint64_t> by_age_;
  size_t bytes_ = 0;
  size_t timeline_bytes_ = 0;
  size_t without_timeline_ = 0;  // so many at the front of `by_age_`
  absl::flat_hash_map<std::string, uint64_t> requests_;
};

}  // namespace tilewise::server
