// `tilewise trace`.
#include <cmath>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/terminal.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

using Json = nlohmann::ordered_json;

// Chrome's trace event format, in which each rank is a process and times are in microseconds.
Json ToTraceEvents(uint64_t job_id, const Trace& trace) {
  // A viewer nests spans by their ends in nanoseconds, so rounding must not make them cross.
  const auto ticks = [](double seconds) { return std::round(seconds * 8e6) / 8; };
  Json events = Json::array();
  std::set<int> ranks;
  for (const TraceSpan& span : trace.spans) {
    if (ranks.insert(span.rank).second) {
      events.push_back({{"ph", "M"},
                        {"name", "process_name"},
                        {"pid", span.rank + 1},
                        {"args", {{"name", absl::StrCat("rank ", span.rank)}}}});
    }
    const double start = ticks(span.start_seconds);
    events.push_back({{"ph", "X"},
                      {"name", span.name},
                      {"pid", span.rank + 1},
                      {"tid", span.rank + 1},
                      {"ts", start},
                      {"dur", ticks(span.start_seconds + span.seconds) - start},
                      {"args", {{"step", span.step}}}});
  }
  return {{"traceEvents", std::move(events)},
          {"otherData", {{"job", absl::StrCat(job_id)}, {"truncated", trace.truncated}}}};
}

absl::Status WriteTrace(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const int64_t id, arguments.Integer("JOB", 0, 1));
  ASSIGN_OR_RETURN(const Session session, ConnectToServer(arguments));
  ASSIGN_OR_RETURN(const Trace trace, session.GetTrace(id));
  if (trace.truncated) PrintMessage("note", "the service has not kept all of this job's spans");
  const bool to_file = arguments.Has("--output");
  std::ofstream file;
  if (to_file) file.open(arguments.Text("--output"));
  if ((to_file ? file : std::cout) << ToTraceEvents(id, trace) << '\n' << std::flush) {
    return absl::OkStatus();
  }
  const int cause = errno;
  return absl::ErrnoToStatus(
      cause, "cannot write " + (to_file ? arguments.Text("--output") : "standard output"));
}

}  // namespace

Command TraceCommand() {
  return {"trace", "Write a job's timeline, rank by rank, as JSON that Perfetto opens",
          Join({{{"JOB", "The job's id", "ID", true},
                 {"-o,--output", "The file; standard output by default", "FILE"}},
                ServerOptions()}),
          WriteTrace};
}

}  // namespace tilewise::cli
