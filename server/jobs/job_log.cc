#include "server/jobs/job_log.h"

#include "absl/strings/str_cat.h"
#include "server/monitor/log.h"

namespace tilewise::server {
namespace {

LogEntry EntryFor(const Job& job, Level level, std::string_view event, std::string_view what) {
  const std::string id = absl::StrCat(job.status.id());
  LogEntry entry{level, event, absl::StrCat("job ", id, " ", what), {{"job", id}}};
  if (!job.owner.empty()) entry.fields.emplace_back("user", job.owner);
  if (!job.status.request_id().empty()) {
    entry.fields.emplace_back("request_id", job.status.request_id());
  }
  return entry;
}

}  // namespace

void LogSubmitted(const Job& job) {
  if (!Logs(Level::kDetail)) return;
  LogEntry entry = EntryFor(job, Level::kDetail, "job_submitted", "was submitted");
  entry.fields.emplace_back("steps", static_cast<double>(job.status.steps_size()));
  LogLater(std::move(entry));
}

void LogEnded(const Job& job) {
  const bool failed = job.status.state() == v1::JOB_STATE_FAILED;
  const Level level = failed ? Level::kWarning : Level::kDetail;
  if (!Logs(level)) return;
  const absl::Status error = ToStatus(job.status.error());
  const std::string code = absl::StatusCodeToString(error.code());
  // The cause can hold a user's text, so it goes only where JSON escapes it.
  LogEntry entry = EntryFor(job, level, "job_ended", absl::StrCat("ended with ", code));
  entry.fields.emplace_back("code", code);
  if (!error.ok()) entry.fields.emplace_back("error", std::string(error.message()));
  entry.fields.emplace_back("seconds", job.age());
  LogLater(std::move(entry));
}

}  // namespace tilewise::server
