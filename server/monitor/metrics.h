// What the service tells Prometheus. It names no user, matrix or job.
#pragma once

#include <cstdint>
#include <string>

#include "server/auth/users.h"
#include "tilewise/v1/pool.pb.h"

namespace tilewise::server {

// Since the gateway started.
struct WorkTotals {
  int64_t jobs_succeeded = 0;
  int64_t jobs_failed = 0;
  int64_t jobs_cancelled = 0;
  int64_t jobs_started = 0;
  double queued_seconds = 0;
  int64_t steps = 0;
  double step_seconds = 0;
  double flops = 0;
  int64_t bytes_moved = 0;
};

struct Measurements {
  v1::Pool pool;  // with the counters of all users together
  int64_t queued_jobs = 0;
  int64_t sessions = 0;
  int64_t restarts = 0;
  WorkTotals work;
};

// In Prometheus's text format.
std::string FormatMetrics(const Measurements& now, const CallTotals& calls);

}  // namespace tilewise::server
