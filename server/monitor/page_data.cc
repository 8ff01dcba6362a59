#include "server/monitor/page_data.h"

#include <nlohmann/json.hpp>

#include "absl/time/clock.h"
#include "core/status_macros.h"
#include "google/protobuf/util/json_util.h"
#include "server/calls/pool.h"

namespace tilewise::server {
namespace {

using nlohmann::json;

constexpr size_t kJobsPerList = 20;
constexpr int kMatricesPerPage = 50;
constexpr int kMaxSteps = 200;
constexpr size_t kMaxSpans = 10'000;

// It never waits, and counts against no limit, so an open page does not keep a service from idling.
class PageCall : public UserCall {
 public:
  explicit PageCall(User& user) : user_(user) {}

  User& user() const override { return user_; }
  bool Ended() const override { return false; }
  void Abort() override {}

 private:
  User& user_;
};

absl::StatusOr<std::string> Print(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.always_print_fields_with_no_presence = true;
  options.preserve_proto_field_names = true;
  std::string text;
  RETURN_IF_ERROR(google::protobuf::util::MessageToJsonString(message, &text, options));
  return text;
}

absl::StatusOr<json> ToJson(const google::protobuf::Message& message) {
  ASSIGN_OR_RETURN(const std::string text, Print(message));
  json value = json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (value.is_discarded()) return absl::InternalError("the answer cannot be written as JSON");
  return value;
}

// An unfinished job is asked for again and again, so of its later steps only the names are copied.
absl::StatusOr<v1::Job> DescribeBriefly(const JobTable& jobs, const User& user, uint64_t id) {
  const std::shared_ptr<Job> unfinished = jobs.FindUnfinished(user.name, id);
  if (!unfinished) return jobs.Describe(user.name, id);
  const StepsAside aside(unfinished->status);
  v1::Job job = jobs.Describe(*unfinished);
  for (const v1::StepStatus& step : aside.steps().steps()) {
    if (job.steps_size() < kMaxSteps) {
      *job.add_steps() = step;
    } else {
      job.add_steps()->mutable_plan()->set_operation(step.plan().operation());
    }
  }
  return job;
}

}  // namespace

std::string TotalsJson(const Measurements& now, const CallTotals& calls) {
  json ranks = json::array();
  for (const v1::Rank& rank : now.pool.ranks()) {
    ranks.push_back({{"rank", rank.rank()},
                     {"memory_used_bytes", rank.memory_used_bytes()},
                     {"memory_limit_bytes", rank.memory_limit_bytes()}});
  }
  return json{{"unix_milliseconds", absl::ToUnixMillis(absl::Now())},
              {"version", now.pool.version()},
              {"ready", now.pool.state() == v1::POOL_STATE_READY},
              {"restarts", now.restarts},
              {"ranks", ranks},
              {"sessions", now.sessions},
              {"matrices", now.pool.matrices()},
              {"jobs_queued", now.queued_jobs},
              {"jobs_running", now.pool.active_jobs() - now.queued_jobs},
              {"jobs_succeeded", now.work.jobs_succeeded},
              {"jobs_failed", now.work.jobs_failed},
              {"steps", now.work.steps},
              {"step_seconds", now.work.step_seconds},
              {"flops", now.work.flops},
              {"bytes_between_ranks", now.work.bytes_moved},
              {"bytes_with_clients", calls.bytes_uploaded + calls.bytes_downloaded}}
      .dump();
}

absl::StatusOr<std::string> OverviewJson(Gateway& gateway, User& user, uint64_t matrices_after) {
  PageCall call(user);
  ASSIGN_OR_RETURN(const v1::Pool pool, GetPool(gateway, {}, call));
  v1::ListJobsResponse jobs;
  v1::ListMatricesResponse matrices;
  int64_t queued = 0;
  {
    const Gateway::Access state(gateway);
    jobs = state->jobs.Current(user.name, kJobsPerList);
    queued = state->jobs.queue().waiting(user.name);
    matrices = state->catalogue.List(user.name, {matrices_after, kMatricesPerPage},
                                     /*include_unnamed=*/false);
  }
  json overview = {{"user", user.name}, {"jobs_queued", queued}};
  if (const int64_t quota = user.quota; quota != kNoQuota) overview["quota_bytes"] = quota;
  ASSIGN_OR_RETURN(overview["pool"], ToJson(pool));
  ASSIGN_OR_RETURN(overview["named"], ToJson(matrices));
  ASSIGN_OR_RETURN(json listed, ToJson(jobs));
  overview["jobs"] = std::move(listed["jobs"]);
  return overview.dump();
}

absl::StatusOr<std::string> JobJson(Gateway& gateway, const User& user, uint64_t id) {
  ASSIGN_OR_RETURN(v1::Job job, DescribeBriefly(Gateway::Access(gateway)->jobs, user, id));
  const int steps = job.steps_size();
  if (steps > kMaxSteps) job.mutable_steps()->DeleteSubrange(kMaxSteps, steps - kMaxSteps);
  ASSIGN_OR_RETURN(json described, ToJson(job));
  described["step_count"] = steps;
  return described.dump();
}

absl::StatusOr<std::string> TraceJson(Gateway& gateway, const User& user, uint64_t id) {
  v1::Job job;
  Timeline timeline;
  {
    const Gateway::Access state(gateway);
    ASSIGN_OR_RETURN(job, DescribeBriefly(state->jobs, user, id));
    timeline = state->jobs.TimelineOf(user.name, id);
  }
  timeline.Shorten(kMaxSpans);
  return Print(timeline.Describe(job));
}

}  // namespace tilewise::server
