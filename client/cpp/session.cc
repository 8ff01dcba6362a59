#include "client/cpp/session.h"

#include "client/cpp/internal/download.h"
#include "client/cpp/internal/messages.h"
#include "client/cpp/internal/recorder.h"
#include "client/cpp/internal/step_writer.h"
#include "client/cpp/internal/upload.h"

namespace tilewise {
namespace {

using internal::Access;
using internal::SessionState;

// Calls `take` with each page of a listing.
template <typename Response, typename Request, typename Take>
absl::Status ForEachPage(SessionState& state, std::string_view method, Request request, Take take) {
  do {
    ASSIGN_OR_RETURN(const Response page, state.CallPatiently<Response>(method, request));
    take(page);
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return absl::OkStatus();
}

// Sends a job's request, after the steps that were recorded before it.
template <typename Send>
absl::StatusOr<JobInfo> SendJob(const Session& session, const std::vector<Step>& steps, Send send) {
  RETURN_IF_ERROR(internal::CheckProcess());
  SessionState& state = *Access::State(session);
  internal::StepWriter writer(session);
  ASSIGN_OR_RETURN(auto messages, writer.Prepare(steps));
  state.recorder().Flush();
  const v1::SubmitRequest empty = state.NewJob();
  v1::SubmitRequest request = empty;
  *request.mutable_steps() = std::move(messages);
  const absl::StatusOr<v1::Job> job = send(std::move(request));
  if (job.ok()) return internal::FromProto(*job);
  state.TakeBack(empty);
  return job.status();
}

}  // namespace

const std::string& Session::address() const { return state_->address(); }

absl::StatusOr<Matrix> Session::Upload(HostView source, const MatrixOptions& options) const {
  return internal::Upload(state_, source, source.type, options);
}

absl::StatusOr<Matrix> Session::GetMatrix(const std::string& name) const {
  ASSIGN_OR_RETURN(const internal::Found found, internal::Find(state_, name));
  if (found.spec.history_slots > 0) {
    return absl::InvalidArgumentError(name + " is an L-BFGS history, not a matrix");
  }
  return found.handle;
}

absl::StatusOr<std::vector<MatrixInfo>> Session::ListMatrices(bool include_unnamed) const {
  RETURN_IF_ERROR(state_->FlushReleased());
  v1::ListMatricesRequest request;
  request.set_include_unnamed(include_unnamed);
  std::vector<MatrixInfo> matrices;
  RETURN_IF_ERROR(ForEachPage<v1::ListMatricesResponse>(
      *state_, "ListMatrices", request, [&](const v1::ListMatricesResponse& page) {
        for (const v1::Matrix& each : page.matrices())
          matrices.push_back(internal::FromProto(each));
      }));
  return matrices;
}

absl::Status Session::DeleteMatrix(const std::string& name) const {
  state_->recorder().Flush();  // a recorded step may use the matrix
  v1::DeleteMatrixRequest request;
  request.mutable_matrix()->set_name(name);
  absl::Status status = state_->Call<google::protobuf::Empty>("DeleteMatrix", request).status();
  if (!absl::IsUnavailable(status)) return status;
  status = state_->CallPatiently<google::protobuf::Empty>("DeleteMatrix", request).status();
  return absl::IsNotFound(status) ? absl::OkStatus() : status;  // the first call may have arrived
}

absl::StatusOr<MatrixInfo> Session::RenameMatrix(const std::string& name,
                                                 const std::string& new_name,
                                                 std::optional<absl::Duration> ttl) const {
  state_->recorder().Flush();  // a recorded step may use the matrix that loses the new name
  v1::GetMatrixRequest lookup;
  lookup.mutable_matrix()->set_name(name);
  ASSIGN_OR_RETURN(const auto found, state_->CallPatiently<v1::Matrix>("GetMatrix", lookup));
  v1::PersistMatrixRequest request;
  *request.mutable_matrix() = lookup.matrix();
  request.set_name(new_name);
  request.set_rename(true);
  if (ttl) *request.mutable_ttl() = internal::ToProto(*ttl);
  absl::StatusOr<v1::Matrix> renamed = state_->Call<v1::Matrix>("PersistMatrix", request);
  if (absl::IsUnavailable(renamed.status())) {
    // The first call may have arrived, and the old name may now be another matrix's.
    request.mutable_matrix()->set_id(found.id());
    renamed = state_->CallPatiently<v1::Matrix>("PersistMatrix", request);
  }
  RETURN_IF_ERROR(renamed.status());
  return internal::FromProto(*renamed);
}

absl::StatusOr<std::vector<StepPlan>> Session::Plan(const std::vector<Step>& steps,
                                                    const std::optional<PoolModel>& pool) const {
  return internal::StepWriter(*this).Plan(steps, pool);
}

absl::StatusOr<Job> Session::Submit(const std::vector<Step>& steps,
                                    const std::string& request_id) const {
  ASSIGN_OR_RETURN(
      JobInfo job, SendJob(*this, steps, [&](v1::SubmitRequest request) {
        request.set_request_id(request_id.empty() ? internal::NewRequestId() : request_id);
        return state_->CallPatiently<v1::Job>("Submit", request);
      }));
  if (request_id.empty()) state_->Settle(job.id);
  return Access::MakeJob(state_, std::move(job));
}

absl::StatusOr<RunResult> Session::Run(const std::vector<Step>& steps) const {
  std::vector<HostMatrix> downloads;
  ASSIGN_OR_RETURN(JobInfo job, SendJob(*this, steps, [&](v1::SubmitRequest request) {
                     return internal::RunJob(*state_, std::move(request), downloads);
                   }));
  return RunResult{Access::MakeJob(state_, std::move(job)), std::move(downloads)};
}

absl::StatusOr<Job> Session::GetJob(uint64_t id) const {
  ASSIGN_OR_RETURN(JobInfo job, internal::GetJob(*state_, id));
  return Access::MakeJob(state_, std::move(job));
}

absl::StatusOr<std::vector<JobInfo>> Session::ListJobs(const std::string& request_id_prefix) const {
  v1::ListJobsRequest request;
  request.set_request_id_prefix(request_id_prefix);
  std::vector<JobInfo> jobs;
  RETURN_IF_ERROR(ForEachPage<v1::ListJobsResponse>(*state_, "ListJobs", request,
                                                    [&](const v1::ListJobsResponse& page) {
                                                      for (const v1::Job& each : page.jobs())
                                                        jobs.push_back(internal::FromProto(each));
                                                    }));
  return jobs;
}

absl::StatusOr<Trace> Session::GetTrace(uint64_t job_id) const {
  v1::GetTraceRequest request;
  request.set_job_id(job_id);
  ASSIGN_OR_RETURN(const v1::Trace message, state_->CallPatiently<v1::Trace>("GetTrace", request));
  Trace trace{.truncated = message.truncated()};
  for (const v1::TraceSpan& span : message.spans()) {
    trace.spans.push_back(
        {span.step(), span.rank(), span.name(), span.start_seconds(), span.seconds()});
  }
  return trace;
}

absl::StatusOr<PoolInfo> Session::GetPool() const {
  ASSIGN_OR_RETURN(const v1::Pool pool,
                   state_->CallPatiently<v1::Pool>("GetPool", v1::GetPoolRequest()));
  return internal::FromProto(pool);
}

void Session::Close() const { state_->Close(); }

absl::StatusOr<Session> Connect(const std::string& address, const SessionOptions& options) {
  RETURN_IF_ERROR(internal::ClaimProcess());
  ASSIGN_OR_RETURN(auto state, SessionState::Open(address, options, nullptr));
  return Access::MakeSession(std::move(state));
}

absl::StatusOr<Session> StartLocal(const LocalPoolOptions& pool, const SessionOptions& options) {
  RETURN_IF_ERROR(internal::ClaimProcess());
  ASSIGN_OR_RETURN(auto local, internal::LocalPool::Start(pool, options.stop));
  const std::string address = local->address();
  ASSIGN_OR_RETURN(auto state, SessionState::Open(address, options, std::move(local)));
  return Access::MakeSession(std::move(state));
}

}  // namespace tilewise
