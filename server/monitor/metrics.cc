#include "server/monitor/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <vector>

#include "absl/strings/str_cat.h"

namespace tilewise::server {
namespace {

class Families {
 public:
  // Starts a family. As is Prometheus's custom, the name of a counter ends in "_total".
  Families& Add(std::string_view name, std::string help) {
    families_.push_back({absl::StrCat("tilewise_", name), std::move(help),
                         name.ends_with("_total") ? prometheus::MetricType::Counter
                                                  : prometheus::MetricType::Gauge});
    return *this;
  }

  Families& Value(auto value, const char* label = nullptr, std::string_view text = {}) {
    prometheus::ClientMetric& metric = families_.back().metric.emplace_back();
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
    if (label != nullptr) metric.label.push_back({label, std::string(text)});
    return *this;
  }

  std::string Text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
};

}  // namespace

std::string FormatMetrics(const Measurements& now, const CallTotals& calls) {
  const v1::Pool& pool = now.pool;
  const WorkTotals& work = now.work;
  Families all;
  all.Add("build_info", "The service's version.").Value(1, "version", pool.version());
  all.Add("pool_ready", "1 while the pool runs steps.").Value(pool.state() == v1::POOL_STATE_READY);
  all.Add("pool_ranks", "Ranks in the running pool.").Value(pool.ranks_size());
  all.Add("pool_restarts_total", "Pools that were lost.").Value(now.restarts);

  all.Add("jobs", "Unfinished jobs.")
      .Value(now.queued_jobs, "state", "queued")
      .Value(pool.active_jobs() - now.queued_jobs, "state", "running");
  all.Add("jobs_started_total", "Jobs that left the queue to run.").Value(work.jobs_started);
  all.Add("queue_seconds_total", "The time that those jobs waited.").Value(work.queued_seconds);
  all.Add("jobs_ended_total", "Jobs that ended.")
      .Value(work.jobs_succeeded, "state", "succeeded")
      .Value(work.jobs_failed, "state", "failed")
      .Value(work.jobs_cancelled, "state", "cancelled");
  all.Add("steps_total", "Steps that succeeded.").Value(work.steps);
  all.Add("step_seconds_total", "The time that those steps ran.").Value(work.step_seconds);
  all.Add("flops_total", "Their floating-point operations.").Value(work.flops);

  all.Add("matrices", "Matrices in the catalogue.").Value(pool.matrices());
  all.Add("sessions", "Open sessions.").Value(now.sessions);
  all.Add("memory_reserved_bytes", "Memory per rank given to matrices and running steps.")
      .Value(pool.reserved_bytes_per_rank());
  all.Add("rank_memory_used_bytes", "Memory in use at a rank's last report.");
  for (const v1::Rank& rank : pool.ranks()) {
    all.Value(rank.memory_used_bytes(), "rank", absl::StrCat(rank.rank()));
  }
  all.Add("rank_memory_limit_bytes", "Memory that a rank may use.");
  for (const v1::Rank& rank : pool.ranks()) {
    all.Value(rank.memory_limit_bytes(), "rank", absl::StrCat(rank.rank()));
  }
  all.Add("moved_bytes_total", "Element bytes moved.")
      .Value(calls.bytes_uploaded, "path", "upload")
      .Value(calls.bytes_downloaded, "path", "download")
      .Value(work.bytes_moved, "path", "between_ranks");

  all.Add("calls", "Calls in progress.").Value(calls.in_progress);
  all.Add("calls_total", "Calls, by whether they were let in.")
      .Value(calls.admitted, "outcome", "admitted")
      .Value(calls.unauthenticated, "outcome", "unauthenticated")
      .Value(calls.limited, "outcome", "limited");
  return all.Text();
}

}  // namespace tilewise::server
