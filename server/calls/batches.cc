#include "server/calls/batches.h"

#include <algorithm>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "server/calls/downloads.h"
#include "server/calls/submission.h"
#include "server/jobs/batch_plan.h"

namespace tilewise::server {
namespace {

constexpr double kMaxFetchSeconds = 1e9;
// What a client reads by default is at most 4 MiB, and each refusal may repeat a long message.
constexpr size_t kMaxRefusalBytes = 2 << 20;

// One request, while it holds the gateway's mutex.
class BatchCall {
 public:
  BatchCall(Gateway& gateway, const v1::RunBatchesRequest& request, UserCall& call,
            v1::RunBatchesResponse& response)
      : request_(request),
        call_(call),
        response_(response),
        state_(gateway, call.owner(), request.session_id()) {}

  // Does all but the fetch.
  absl::Status Apply(const RequestReading& reading) {
    const v1::SubmitRequest& batch = request_.batch();
    absl::Status status = batch.steps().empty() ? CheckSession() : Submit(reading);
    if (EndsStream(status)) return status;
    if (!status.ok()) *response_.mutable_error() = ToJobError(status);
    if (!is_new_) {
      for (const uint64_t id : batch.release())
        state_->catalogue.Release(call_.owner(), request_.session_id(), id);
      for (const uint64_t id : batch.settled_jobs()) state_->jobs.Settle(call_.owner(), id);
    }
    if (request_.drop_unwanted()) {
      state_->scheduler.DropUnwanted(call_.owner(), request_.session_id(), response_.job_id());
    }
    if (request_.drop_unwanted() || (!is_new_ && request_.has_batch()))
      state_.Record().IgnoreError();
    state_.AllowLateRecord();
    return absl::OkStatus();
  }

  // Fills in the elements, or returns the id of a matrix that is ready to be downloaded. Otherwise
  // returns 0, and then also if the time is over.
  absl::StatusOr<uint64_t> Fetch() {
    if (!(request_.fetch_seconds() >= 0)) {
      return absl::InvalidArgumentError(
          absl::StrCat("fetch_seconds is ", request_.fetch_seconds(), "; give 0 or more"));
    }
    if (request_.fetch_seconds() > 0) {
      const std::chrono::duration<double> patience(
          std::min(request_.fetch_seconds(), kMaxFetchSeconds));
      deadline_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(patience);
    }
    return request_.has_fetch_id() ? AwaitMatrix(request_.fetch_id()) : FetchOutput();
  }

  bool EndsStream(const absl::Status& status) const {
    return !status.ok() && (call_.Ended() || (absl::IsUnavailable(status) && state_->stopping));
  }

 private:
  const v1::Job& status() const { return job_ ? job_->status : finished_; }

  absl::Status CheckSession() const {
    return state_->sessions.Check(call_.owner(), request_.session_id());
  }

  absl::Status Submit(const RequestReading& reading) {
    const JobOptions options{JobMode::kBatch, v1::ELEMENT_ORDER_ROW_MAJOR,
                             request_.has_fetch_output() ? &request_.fetch_output() : nullptr};
    ASSIGN_OR_RETURN(Accepted accepted, Accept(state_, request_.batch(), reading, options, call_));
    is_new_ = accepted.job != nullptr;
    job_ =
        is_new_ ? std::move(accepted.job) : state_->jobs.FindUnfinished(call_.owner(), accepted.id);
    if (!job_ && accepted.id != 0) {
      ASSIGN_OR_RETURN(finished_, state_->jobs.Describe(call_.owner(), accepted.id));
    }
    for (const absl::Status& refusal : accepted.refusals) {
      *finished_.add_steps()->mutable_error() = ToJobError(refusal);
    }
    response_.set_job_id(accepted.id);
    DescribeSteps();
    return absl::OkStatus();
  }

  void DescribeSteps() {
    size_t refusal_bytes = 0;
    for (int index = 0; index < std::min(status().steps_size(), request_.batch().steps_size());
         ++index) {
      const v1::StepStatus& step = status().steps(index);
      for (const v1::Matrix& output : step.outputs()) {
        if (output.id() == 0) continue;
        response_.add_output_ids(output.id());
        response_.add_output_layouts(output.spec().layout());
      }
      if (step.has_plan()) continue;
      v1::RefusedStep& refused = *response_.add_refused();
      refused.set_step(index);
      *refused.mutable_error() = step.error();
      refusal_bytes += step.error().message().size();
      if (refusal_bytes > kMaxRefusalBytes)
        refused.mutable_error()->set_message("it was refused, like many steps before it");
    }
  }

  absl::StatusOr<uint64_t> FetchOutput() {
    RETURN_IF_ERROR(ToStatus(response_.error()));
    const int step = request_.fetch_output().step();
    const int index = request_.fetch_output().output();
    const bool has_step =
        step >= 0 && step < std::min(status().steps_size(), request_.batch().steps_size());
    if (has_step && !status().steps(step).has_plan()) return ToStatus(status().steps(step).error());
    if (!has_step || index < 0 || index >= status().steps(step).outputs_size()) {
      return absl::InvalidArgumentError(
          absl::StrCat("the batch has no output ", index, " of step ", step, " to fetch"));
    }
    const v1::Matrix& output = status().steps(step).outputs(index);
    const uint64_t id = output.id();
    ASSIGN_OR_RETURN(const MatrixSpec spec, FromProto(output.spec(), PoolShape()));
    RETURN_IF_ERROR(CheckFetchable(spec));
    if (id != 0) {
      // A named output is acknowledged only once it is saved.
      if (!is_new_ || job_->results.empty() || !output.name().empty()) return AwaitMatrix(id);
      ASSIGN_OR_RETURN(const bool ended, AwaitStep(step));
      if (ended) response_.set_fetched(std::move(job_->results.front().data));
      return 0;
    }
    deadline_ = kNever;
    RETURN_IF_ERROR(AwaitStep(InlineSource(status(), {step, index}).step).status());
    const Fetched& fetched =
        job_ ? job_->fetched : state_->jobs.history(call_.owner()).fetched(response_.job_id());
    if (fetched.step != step || fetched.output != index) {
      return absl::AlreadyExistsError(absl::StrCat(
          "job ", response_.job_id(),
          " has this request_id, but did not fetch that output; new work needs a new request_id"));
    }
    response_.set_fetched(fetched.elements);
    return 0;
  }

  // False if the time is over.
  absl::StatusOr<bool> AwaitStep(int step) {
    const auto ended = [&] {
      if (status().done() || status().steps(step).has_error()) return true;
      return job_->answered == std::ssize(job_->groups) ||
             job_->groups[job_->answered].first > step;
    };
    if (job_) {
      state_.Spin(ended);
      RETURN_IF_ERROR(Await(
          state_.lock(), job_->done, call_, [&] { return ended() || state_->stopped; }, deadline_));
    }
    if (!ended()) return state_->stopped ? state_->refusal : absl::StatusOr<bool>(false);
    RETURN_IF_ERROR(ToStatus(status().steps(step).error()));
    // `tilewise recover` fails a job without a word on its steps.
    if (!status().steps(step).has_report()) RETURN_IF_ERROR(ToStatus(status().error()));
    return true;
  }

  absl::StatusOr<uint64_t> AwaitMatrix(uint64_t id) {
    ASSIGN_OR_RETURN(Matrix* const matrix, state_->catalogue.Find(call_.owner(), id));
    RETURN_IF_ERROR(CheckReadable(*matrix));
    RETURN_IF_ERROR(CheckFetchable(matrix->spec));
    ++matrix->pins;
    const absl::Cleanup unpin = [&] { state_->catalogue.Unpin(*matrix); };
    const auto ended = [&] { return matrix->state != v1::MATRIX_STATE_PENDING; };
    state_.Spin(ended);
    RETURN_IF_ERROR(state_.AwaitResult(call_, *matrix, deadline_));
    return ended() ? id : 0;
  }

  const v1::RunBatchesRequest& request_;
  UserCall& call_;
  v1::RunBatchesResponse& response_;
  std::shared_ptr<Job> job_;  // null if there is none, or it had ended before this request came
  Gateway::Change state_;
  v1::Job finished_;
  bool is_new_ = false;
  Clock::time_point deadline_ = kNever;
};

absl::Status Download(Gateway& gateway, uint64_t id, UserCall& call, std::string& elements) {
  v1::DownloadTilesRequest request;
  request.mutable_matrix()->set_id(id);
  request.set_order(v1::ELEMENT_ORDER_ROW_MAJOR);
  MatrixSpec spec;
  const auto take = [&](const internal::SharedDownload& message, bool /*last*/) {
    if (message.has_matrix()) spec = *FromProto(message.matrix().spec(), PoolShape());
    const int64_t size = SizeOf(spec.type);
    elements.resize(spec.shape.elements() * size);
    const v1::Rect& rect = message.tile().rect();
    const std::string tile(message.tile().data());
    for (int64_t row = 0; row < rect.rows(); ++row) {
      std::memcpy(&elements[((rect.row() + row) * spec.shape.cols + rect.col()) * size],
                  &tile[row * rect.cols() * size], rect.cols() * size);
    }
    return true;
  };
  const absl::Status status = DownloadTiles(gateway, request, take, call);
  // It was computed again between two of its tiles.
  return absl::IsAborted(status) ? DownloadTiles(gateway, request, take, call) : status;
}

}  // namespace

absl::StatusOr<v1::RunBatchesResponse> RunBatch(Gateway& gateway, v1::RunBatchesRequest request,
                                                UserCall& call) {
  if (request.session_id() == 0) request.set_session_id(request.batch().session_id());
  if (request.has_batch()) request.mutable_batch()->set_session_id(request.session_id());
  const RequestReading reading(request.batch(), gateway.DataFolder(call.owner()));
  v1::RunBatchesResponse response;
  absl::StatusOr<uint64_t> ready = 0;
  {
    BatchCall batch(gateway, request, call, response);
    RETURN_IF_ERROR(batch.Apply(reading));
    if (request.fetch_case() != v1::RunBatchesRequest::FETCH_NOT_SET) ready = batch.Fetch();
    if (batch.EndsStream(ready.status())) return ready.status();
  }
  call.user().bytes_downloaded += std::ssize(response.fetched());
  absl::Status fetched = ready.status();
  if (ready.value_or(0) != 0) {
    fetched = Download(gateway, *ready, call, *response.mutable_fetched());
    if (!fetched.ok() && (call.Ended() || Gateway::Access(gateway)->stopping)) return fetched;
  }
  if (!fetched.ok()) {
    response.clear_fetched();
    *response.mutable_fetch_error() = ToJobError(fetched);
  }
  return response;
}

}  // namespace tilewise::server
