#include "client/cli/jobs.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/cli/attempts.h"
#include "client/cli/connection.h"
#include "client/cli/input_stamp.h"
#include "client/cli/job_steps.h"
#include "client/cli/pipes.h"
#include "client/cli/planning.h"
#include "client/cli/print.h"
#include "client/cli/terminal.h"
#include "client/cpp/files.h"
#include "client/cpp/internal/handles.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

// Leaves room for the rest of an Attempt within the service's 256.
constexpr size_t kMaxRequestIdBytes = 200;

absl::Status CheckRequestId(const Arguments& arguments) {
  const std::string id = arguments.Text("--request-id");
  if (!arguments.Has("--request-id") || (!id.empty() && id.size() <= kMaxRequestIdBytes &&
                                         std::ranges::none_of(id, absl::ascii_iscntrl))) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("--request-id needs 1 to 200 bytes with no control character");
}

// Oldest first, and only those of --request-id if it is given.
absl::StatusOr<std::vector<JobInfo>> ListJobs(const Session& session, const Arguments& arguments) {
  RETURN_IF_ERROR(CheckRequestId(arguments));
  const std::string id = arguments.Text("--request-id");
  ASSIGN_OR_RETURN(std::vector<JobInfo> jobs, session.ListJobs(id));
  if (id.empty()) return jobs;
  std::erase_if(jobs, [&](const JobInfo& job) { return Attempt::Of(job).request_id != id; });
  return jobs;
}

// The job with the number JOB, or the latest attempt of --request-id.
absl::StatusOr<Job> FindJob(const Session& session, const Arguments& arguments) {
  if (arguments.Has("JOB") == arguments.Has("--request-id")) {
    return absl::InvalidArgumentError("give either a job's number or --request-id");
  }
  if (arguments.Has("JOB")) {
    ASSIGN_OR_RETURN(const int64_t id, arguments.Integer("JOB", 0, 1));
    return session.GetJob(id);
  }
  ASSIGN_OR_RETURN(const std::vector<JobInfo> attempts, ListJobs(session, arguments));
  if (!attempts.empty()) return session.GetJob(attempts.back().id);
  return absl::NotFoundError("no job has the request id " + arguments.Text("--request-id"));
}

absl::Status CheckSameJob(const JobFile& file, const JobInfo& job) {
  const Attempt attempt = Attempt::Of(job);
  if (attempt.fingerprint == file.fingerprint) return absl::OkStatus();
  return absl::AlreadyExistsError(absl::StrCat(
      "job ", job.id, ", of the request id '", attempt.request_id, "', has other inputs, steps or ",
      "outputs than ", file.path, "; a different job needs a request id of its own"));
}

// For a command that writes the outputs.
void ReserveOutputs(const JobFile& file) {
  for (const auto& [name, output] : file.outputs) {
    if (!IsResident(output.destination)) ReserveStandardOutput(output.destination);
  }
}

absl::Status CheckOutputFiles(const JobFile& file) {
  for (const auto& [name, output] : file.outputs) {
    if (IsResident(output.destination)) continue;
    RETURN_IF_ERROR(file.About("outputs", name, CheckOutputPath(output.destination)));
  }
  return absl::OkStatus();
}

// ABORTED if an output of a job that has succeeded is no longer on the server.
absl::Status CheckOutputsRemain(const JobFile& file, const Session& session, const Job& job) {
  ASSIGN_OR_RETURN(const std::vector<MatrixInfo> matrices, session.ListMatrices());
  std::map<uint64_t, std::string> names;
  for (const MatrixInfo& matrix : matrices) {
    if (matrix.state != MatrixState::kFailed) names[matrix.id] = matrix.name;
  }
  for (const auto& [name, output] : file.outputs) {
    const StepOutput& result = file.results.at(name);
    ASSIGN_OR_RETURN(const Matrix matrix, job.Output(result.step, result.output));
    const auto found = names.find(matrix.id());
    if (found != names.end() &&
        (!IsResident(output.destination) || output.destination.substr(1) == found->second)) {
      continue;
    }
    const std::string gone = absl::StrCat("job ", job.id(), " succeeded, but its output ", name,
                                          " has since expired or been deleted, replaced or lost");
    if (!file.replaces_an_input) return absl::AbortedError(gone + ", so it must run again");
    return absl::FailedPreconditionError(gone + ". It replaced an input, so it cannot run again");
  }
  return absl::OkStatus();
}

// Writes the files. A job that is not `detached` gets its outputs' names only now.
absl::StatusOr<std::vector<StoredMatrix>> StoreOutputs(const JobFile& file, const Job& job,
                                                       bool detached) {
  std::vector<StoredMatrix> stored;
  // Files first: if one cannot be written, no name has changed.
  for (const bool resident : {false, true}) {
    for (const auto& [name, output] : file.outputs) {
      if (IsResident(output.destination) != resident) continue;
      const StepOutput& result = file.results.at(name);
      ASSIGN_OR_RETURN(const Matrix matrix, job.Output(result.step, result.output));
      if (!resident) {
        RETURN_IF_ERROR(file.About("outputs", name, Save(matrix, output.destination)));
      } else if (!detached) {
        RETURN_IF_ERROR(matrix.Persist(output.destination.substr(1), output.ttl).status());
      }
      stored.push_back({output.destination, matrix});
    }
  }
  return stored;
}

// The request's job, if it is under way or its outputs are there. Otherwise readies `next`.
absl::StatusOr<std::optional<Job>> Attach(const JobFile& file, const Session& session,
                                          const Arguments& arguments, const InputStamp& inputs,
                                          Attempt& next) {
  ASSIGN_OR_RETURN(const std::vector<JobInfo> attempts, ListJobs(session, arguments));
  if (attempts.empty()) return std::nullopt;
  ASSIGN_OR_RETURN(Job job, session.GetJob(attempts.back().id));
  const Attempt last = Attempt::Of(job.info());
  next.number = last.number + 1;
  absl::Status problem = job.info().error;
  if (problem.ok()) {
    RETURN_IF_ERROR(CheckSameJob(file, job.info()));
    if (job.info().done) problem = CheckOutputsRemain(file, session, job);
    if (!absl::IsAborted(problem)) RETURN_IF_ERROR(problem);
  }
  if (problem.ok()) {
    RETURN_IF_ERROR(inputs.CheckSame(job.info(), last.stamp));
    PrintMessage("note", absl::StrCat("attached to job ", job.id(), "; nothing is uploaded"));
    return job;
  }
  PrintMessage("note", absl::StrCat("starting attempt ", next.number, ": ", problem.message()));
  return std::nullopt;
}

struct Started {
  Session session;
  Job job;
  bool attached = false;
};

absl::StatusOr<Started> Start(const JobFile& file, const Arguments& arguments, bool detached) {
  RETURN_IF_ERROR(CheckRequestId(arguments));
  ASSIGN_OR_RETURN(const std::optional<absl::Duration> keep, arguments.Time("--keep"));
  for (const auto& [name, input] : file.inputs) {
    if (IsResident(input.source)) RETURN_IF_ERROR(RequireServer(arguments, input.source));
  }
  for (const auto& [name, output] : file.outputs) {
    if (IsResident(output.destination)) {
      RETURN_IF_ERROR(RequireServer(arguments, output.destination));
    }
  }
  const std::string unique = internal::NewRequestId().substr(0, 16);
  Attempt attempt = {unique, file.fingerprint};
  if (arguments.Has("--request-id")) attempt.request_id = arguments.Text("--request-id");

  // A retry needs no input files, and a wrong one need not wait for a private pool.
  std::optional<Session> session;
  std::optional<InputStamp> inputs;
  if (detached && arguments.Has("--request-id")) {
    ASSIGN_OR_RETURN(session, ConnectToServer(arguments));
    // Taken before the inputs are used, so that a change meanwhile makes a retry fail.
    ASSIGN_OR_RETURN(inputs, InputStamp::Take(file, *session));
    attempt.stamp = inputs->ToString();
    ASSIGN_OR_RETURN(std::optional<Job> job, Attach(file, *session, arguments, *inputs, attempt));
    if (job) return Started{*session, *std::move(job), true};
  }
  ASSIGN_OR_RETURN(JobInputs files, OpenInputFiles(file));
  if (!session) {
    ASSIGN_OR_RETURN(session, ConnectOrStartPool(arguments));
  }
  ASSIGN_OR_RETURN(PlannedJob planned, PlanJob(file, std::move(files), *session));
  if (detached) Detach(file, "jobs/" + unique + "/", keep.value_or(absl::Hours(1)), planned.steps);
  absl::StatusOr<Job> job = session->Submit(planned.steps, attempt.ToString());
  if (inputs && absl::IsAlreadyExists(job.status())) {
    // Another try of the task has submitted this attempt meanwhile.
    ASSIGN_OR_RETURN(std::optional<Job> other, Attach(file, *session, arguments, *inputs, attempt));
    if (other) return Started{*session, *std::move(other), true};
  }
  RETURN_IF_ERROR(job.status());
  if (!arguments.Has("--request-id")) internal::Access::State(*session)->Settle(job->id());
  return Started{*session, *std::move(job)};
}

absl::Status Run(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const JobFile file, ReadJobFile(arguments.Text("FILE"), arguments));
  RETURN_IF_ERROR(CheckOutputFiles(file));
  ReserveOutputs(file);
  // With no retry to come back for it, the job dies with this process even after SIGKILL.
  const bool detached = arguments.Has("--request-id") && arguments.Has("--server");
  ASSIGN_OR_RETURN(const Started started, Start(file, arguments, detached));
  const absl::StatusOr<JobInfo> finished = started.job.Wait();
  if (!finished.ok()) {
    if (const auto now = started.job.Poll(); now.ok()) {
      Printer(arguments).JobStatus(*now, {}, started.attached);
    }
    return finished.status();
  }
  ASSIGN_OR_RETURN(const auto stored, StoreOutputs(file, started.job, detached));
  Printer(arguments).JobStatus(*finished, stored, started.attached);
  return absl::OkStatus();
}

absl::Status Submit(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const JobFile file, ReadJobFile(arguments.Text("FILE"), arguments));
  RETURN_IF_ERROR(CheckOutputFiles(file));
  RETURN_IF_ERROR(RequireServer(arguments, "submit"));
  ASSIGN_OR_RETURN(const Started started, Start(file, arguments, /*detached=*/true));
  Printer(arguments).Submitted(started.job.info(), started.attached);
  return absl::OkStatus();
}

// Unlike Job::Wait, this leaves the job running when a signal comes.
absl::StatusOr<JobInfo> Watch(const Job& job, absl::Duration timeout) {
  const absl::Time start = absl::Now();
  while (true) {
    ASSIGN_OR_RETURN(JobInfo now, job.Poll());
    const absl::Duration waited = absl::Now() - start;
    if (now.done || waited >= timeout) return now;
    if (CanShowProgress()) ShowProgress("computing", now.progress, now.stage);
    absl::SleepFor(std::clamp(waited / 10, absl::Milliseconds(10), absl::Milliseconds(500)));
  }
}

absl::Status Wait(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const std::optional<absl::Duration> limit, arguments.Time("--timeout"));
  const absl::Duration timeout = limit.value_or(absl::InfiniteDuration());
  std::optional<JobFile> file;
  if (arguments.Has("--job-file")) {
    ASSIGN_OR_RETURN(file, ReadJobFile(arguments.Text("--job-file"), arguments));
    RETURN_IF_ERROR(CheckOutputFiles(*file));
    ReserveOutputs(*file);
  } else if (arguments.Has("--input") || arguments.Has("--output")) {
    return absl::InvalidArgumentError("--input and --output need --job-file");
  }
  ASSIGN_OR_RETURN(const Session session, ConnectToServer(arguments));
  ASSIGN_OR_RETURN(const Job job, FindJob(session, arguments));
  if (file) RETURN_IF_ERROR(CheckSameJob(*file, job.info()));
  ASSIGN_OR_RETURN(const JobInfo now, Watch(job, timeout));
  std::vector<StoredMatrix> stored;
  if (file && now.state == JobState::kSucceeded) {
    RETURN_IF_ERROR(CheckOutputsRemain(*file, session, job));
    ASSIGN_OR_RETURN(stored, StoreOutputs(*file, job, /*detached=*/true));
  }
  Printer(arguments).JobStatus(now, stored);
  if (now.done) return now.error;
  return absl::DeadlineExceededError(
      absl::StrCat("job ", now.id, " is not done after ", absl::FormatDuration(timeout)));
}

absl::Status Cancel(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Session session, ConnectToServer(arguments));
  ASSIGN_OR_RETURN(const Job job, FindJob(session, arguments));
  RETURN_IF_ERROR(job.Cancel());
  ASSIGN_OR_RETURN(const JobInfo now, job.Poll());
  Printer(arguments).JobStatus(now);
  return absl::OkStatus();
}

absl::Status List(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Session session, ConnectToServer(arguments));
  ASSIGN_OR_RETURN(const std::vector<JobInfo> jobs, ListJobs(session, arguments));
  Printer(arguments).Jobs(jobs);
  return absl::OkStatus();
}

absl::Status ShowPlan(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const JobFile file, ReadJobFile(arguments.Text("FILE"), arguments));
  ASSIGN_OR_RETURN(JobInputs files, OpenInputFiles(file));
  ASSIGN_OR_RETURN(const PlanTarget target, OpenPlanTarget(arguments));
  ASSIGN_OR_RETURN(const PlannedJob planned,
                   PlanJob(file, std::move(files), target.session, target.model));
  Printer(arguments).Plans(planned.plans);
  return absl::OkStatus();
}

Options FileOptions() {
  return Join({{{"FILE", "A job file, in YAML or JSON", "", true}}, JobFileOptions()});
}

}  // namespace

std::vector<Command> JobCommands() {
  const Options start = {
      {"--request-id", "Names the work, so that a retry attaches to its job", "ID"},
      {"--keep", "How long the server holds outputs that are bound for files; 1h by default",
       "TIME"},
      JobTimeoutOption()};
  const Options job = {{"JOB", "The job's number"},
                       {"--request-id", "In place of JOB: this request's latest attempt", "ID"}};
  const Options wait = {
      {"--job-file", "Write the output files of this job file, which was submitted", "FILE"},
      {"--timeout", "Give up after this long, and leave the job running", "TIME"}};
  const Options filter = {{"--request-id", "List only this request's attempts", "ID"}};
  return {
      {"run", "Run a job file and store its outputs",
       Join({FileOptions(), start, ServerOptions(), PoolOptions()}), Run},
      {"submit", "Queue a job file and print the job's number",
       Join({FileOptions(), start, ServerOptions()}), Submit},
      {"wait", "Wait for a job", Join({job, wait, JobFileOptions(), ServerOptions()}), Wait},
      {"cancel", "Stop a job", Join({job, ServerOptions()}), Cancel},
      {"jobs", "List the server's jobs", Join({filter, ServerOptions()}), List},
      SchemaCommand(),
  };
}

Command PlanJobCommand() {
  return {"run", "Check a job file", Join({FileOptions(), ServerOptions(), PoolModelOptions()}),
          ShowPlan};
}

}  // namespace tilewise::cli
