#include "server/jobs/timeline.h"

#include <algorithm>

namespace tilewise::server {

void Timeline::Add(int first_step, int rank, const internal::GroupDone& answer, double now) {
  for (const internal::StepDone& step : answer.steps()) now -= step.report().seconds();
  for (int index = first_step; const internal::StepDone& step : answer.steps()) {
    now += step.report().seconds();
    if (step.has_report()) AddStep(index, rank, step, now);
    ++index;
  }
}

void Timeline::AddStep(int step, int rank, const internal::StepDone& answer, double now) {
  if (spans_.size() == kMaxSpans) {
    truncated_ = true;
    return;
  }
  if (rank >= std::ssize(busy_until_)) busy_until_.resize(rank + 1);
  const double seconds = answer.report().seconds();
  // An answer that was held up on its way must not make two steps overlap.
  const double start = std::max(busy_until_[rank], now - seconds);
  Span span{start, start + seconds, step, static_cast<int16_t>(rank)};
  spans_.push_back(span);
  busy_until_[rank] = span.end;

  const internal::Phases& phases = answer.phases();
  const size_t count = std::min<size_t>(phases.kinds().size(), phases.seconds_size());
  const bool fits = spans_.size() + count <= kMaxSpansWithPhases;
  truncated_ |= phases.truncated() || !fits;
  span.end = start;
  for (int i = 0; fits && i < static_cast<int>(count); ++i) {
    span.start = span.end;
    span.end = std::min(span.start + phases.seconds(i), busy_until_[rank]);
    span.kind = phases.kinds()[i];
    spans_.push_back(span);
  }
}

void Timeline::Shorten(size_t spans) {
  if (spans_.size() <= spans) return;
  truncated_ = true;
  std::erase_if(spans_, [](const Span& span) { return span.kind != kWholeStep; });
  spans_.resize(std::min(spans_.size(), spans));
}

void Timeline::Drop() {
  const bool truncated = truncated_ || !spans_.empty();
  *this = Timeline();
  truncated_ = truncated;
}

v1::Trace Timeline::Describe(const v1::Job& job) const {
  constexpr std::string_view kPhases[] = {"compute", "communication", "transfer"};
  v1::Trace trace;
  trace.set_truncated(truncated_);
  for (const Span& span : spans_) {
    v1::TraceSpan& message = *trace.add_spans();
    message.set_step(span.step);
    message.set_rank(span.rank);
    message.set_name(span.kind < std::size(kPhases) ? kPhases[span.kind]
                                                    : job.steps(span.step).plan().operation());
    message.set_start_seconds(span.start);
    message.set_seconds(span.end - span.start);
  }
  return trace;
}

}  // namespace tilewise::server
