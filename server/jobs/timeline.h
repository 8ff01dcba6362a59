// What each rank did, and when, during one job.
#pragma once

#include <cstdint>
#include <vector>

#include "tilewise/internal/link.pb.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

// Needs no clock in common with the ranks: a group is taken to have ended on a rank when its answer
// arrived. Not thread-safe.
class Timeline {
 public:
  // Past the first, only whole steps are recorded.
  static constexpr size_t kMaxSpansWithPhases = 30'000;
  static constexpr size_t kMaxSpans = 50'000;

  // `now` is in seconds since the job was submitted.
  void Add(int first_step, int rank, const internal::GroupDone& answer, double now);
  // Leaves out the phases, and then the last steps, if there are more than so many spans.
  void Shorten(size_t spans);
  // Frees the spans.
  void Drop();
  size_t bytes() const { return spans_.capacity() * sizeof(Span); }
  v1::Trace Describe(const v1::Job& job) const;

 private:
  static constexpr uint8_t kWholeStep = 255;

  struct Span {
    double start = 0;
    double end = 0;
    int32_t step = 0;
    int16_t rank = 0;
    uint8_t kind = kWholeStep;
  };

  void AddStep(int step, int rank, const internal::StepDone& answer, double now);

  std::vector<Span> spans_;
  std::vector<double> busy_until_;  // by rank
  bool truncated_ = false;
};

}  // namespace tilewise::server
