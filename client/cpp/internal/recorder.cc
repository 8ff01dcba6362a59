#include "client/cpp/internal/recorder.h"

#include <algorithm>
#include <map>
#include <utility>

#include "client/cpp/internal/messages.h"
#include "core/plan/plan.h"
#include "core/plan/planner.h"
#include "tilewise/v1/batch.pb.h"

namespace tilewise::internal {

using tilewise::FromProto;

namespace {

constexpr char kMethod[] = "/tilewise.v1.BatchService/RunBatches";
constexpr size_t kMaxSteps = 256;
// With the inline operands of one more step, a request stays under gRPC's limit.
constexpr size_t kMaxBytes = 1 << 20;
// Other threads wait for the stream meanwhile. A slower matrix is downloaded as usual.
constexpr double kFetchSeconds = 0.05;

// The step's outputs, or nothing if it is invalid or has an effect that must not wait.
std::vector<MatrixInfo> PlanOutputs(const v1::Step& step,
                                    const std::vector<const Resident*>& operands) {
  // Shapes and types are the same on every pool.
  const auto plan =
      PlanStep(step, {}, [&](const v1::Operand& operand) -> absl::StatusOr<MatrixSpec> {
        if (!operand.has_id()) return absl::NotFoundError("");
        return MatrixSpec{operands[operand.id()]->type, operands[operand.id()]->shape};
      });
  if (!plan.ok()) return {};
  std::vector<MatrixInfo> outputs;
  for (const v1::MatrixSpec& spec : plan->outputs()) outputs.push_back({.spec = FromProto(spec)});
  for (int i = 0; i < step.outputs_size(); ++i) {
    const v1::OutputOptions& options = step.outputs(i);
    const auto [rows, cols] = outputs[i].spec.shape;
    outputs[i].vector = options.vector();
    if (!options.name().empty() || options.has_ttl()) return {};
    if (options.vector() && rows != 1 && cols != 1) return {};
  }
  return outputs;
}

Shape ShapeOf(const v1::Operand& operand, const Resident* matrix) {
  const v1::InlineMatrix& given = operand.inline_matrix();
  const Shape whole = matrix != nullptr ? matrix->shape : Shape{given.rows(), given.cols()};
  return Apply(FromProto(operand.op()),
               operand.has_window() ? FromProto(operand.window()).shape() : whole);
}

}  // namespace

Recorder::Recorder(SessionState& session, const SessionOptions& options, std::stop_token stop)
    : session_(session),
      stop_(std::move(stop)),
      callers_stop_(options.stop),
      timer_(&Recorder::SendWhenDue, this, options.batch_delay) {}

void Recorder::Join() {
  if (timer_.joinable()) timer_.join();
}

std::vector<Matrix> Recorder::Record(v1::Step step, const std::vector<const Resident*>& operands) {
  const std::vector<MatrixInfo> planned = PlanOutputs(step, operands);
  if (planned.empty() || stop_.stop_requested()) return {};
  const std::scoped_lock lock(mutex_);
  if (steps_.size() >= kMaxSteps || bytes_ >= kMaxBytes) Send();
  const auto is_usable = [&](const Resident* matrix) {
    return matrix->session == &session_ && matrix->refusal.ok();
  };
  if (!std::ranges::all_of(operands, is_usable)) return {};

  RecordedStep recorded{.result = planned[0].spec.shape};
  for (v1::Operand* operand : MutableOperands(step)) {
    const Resident* const matrix = operand->has_id() ? operands[operand->id()] : nullptr;
    recorded.operands.push_back(ShapeOf(*operand, matrix));
    if (matrix == nullptr) continue;
    if (matrix->unsent) {
      operand->mutable_step_output()->set_step(static_cast<int>(matrix->step));
      operand->mutable_step_output()->set_output(matrix->output);
    } else {
      operand->set_id(matrix->id);
      if (claims_.insert(matrix->claim).second) session_.Hold(matrix->claim);
    }
  }
  std::vector<Matrix> handles;
  Outputs& outputs = outputs_.emplace_back();
  for (const MatrixInfo& info : planned) {
    auto output = std::make_shared<Resident>(session_, info, /*job_id=*/0, steps_.size());
    output->output = static_cast<int>(outputs.size());
    outputs.push_back(output);
    handles.push_back(Access::MakeMatrix(std::move(output)));
    if (step.outputs_size() < std::ssize(outputs)) step.add_outputs();
  }
  bytes_ += step.ByteSizeLong();
  recorded.message = std::move(step);
  steps_.push_back(std::move(recorded));
  if (steps_.size() == 1) {
    first_step_time_ = std::chrono::steady_clock::now();
    began_.notify_one();
  }
  return handles;
}

void Recorder::Flush() {
  if (InForkedChild()) return;
  const std::scoped_lock lock(mutex_);
  if (!steps_.empty()) Send();
}

std::optional<std::string> Recorder::Fetch(const Resident& matrix) {
  if (InForkedChild()) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  return matrix.refusal.ok() ? Send(&matrix) : std::nullopt;
}

void Recorder::SendWhenDue(absl::Duration delay) {
  const auto longest = absl::ToChronoNanoseconds(std::min(delay, absl::Hours(1)));
  std::condition_variable_any clock;
  std::unique_lock lock(mutex_);
  while (began_.wait(lock, stop_, [this] { return !steps_.empty(); })) {
    const int64_t batch = batches_;
    clock.wait_until(lock, stop_, first_step_time_ + longest, [] { return false; });
    if (batches_ == batch) Send();
  }
  lock.unlock();
  DropUnwantedIfStopped();
}

void Recorder::DropUnwantedIfStopped() {
  if (!callers_stop_.stop_requested() || batches_ == 0) return;
  v1::RunBatchesRequest request;
  request.set_session_id(session_.id());
  *request.mutable_batch() = session_.NewJob();
  request.set_drop_unwanted(true);
  session_.CleanUp(kMethod, request.SerializeAsCord());
}

std::optional<std::string> Recorder::Send(const Resident* fetch) {
  batches_ += steps_.empty() ? 0 : 1;
  bytes_ = 0;
  const std::vector<Outputs> outputs = std::exchange(outputs_, {});
  for (const Outputs& each : outputs) {
    for (const std::shared_ptr<Resident>& output : each) {
      steps_[output->step]
          .message.mutable_outputs(output->output)
          ->set_keep(output.use_count() > 1);
    }
  }
  FusedSteps fused = Fuse(std::exchange(steps_, {}));

  v1::RunBatchesRequest request;
  request.set_session_id(session_.id());
  std::set<uint64_t> claims = std::exchange(claims_, {});
  if (!fused.steps.empty()) {
    v1::SubmitRequest& batch = *request.mutable_batch() = session_.NewJob();
    batch.set_request_id(NewRequestId());
    *batch.mutable_steps() = std::move(fused.steps);
    // A matrix that is released with its last use can give its memory to the rest of the batch.
    std::erase_if(claims, [&](uint64_t claim) {
      const bool last = session_.DropIfLast(claim);
      if (last) batch.add_release(claim);
      return last;
    });
  }
  if (fetch != nullptr) request.set_fetch_seconds(kFetchSeconds);
  if (fetch != nullptr && fetch->unsent) {
    request.mutable_fetch_output()->set_step(fused.positions[fetch->step]);
    request.mutable_fetch_output()->set_output(fetch->output);
  } else if (fetch != nullptr) {
    request.set_fetch_id(fetch->id);
  }

  absl::StatusOr<v1::RunBatchesResponse> response = v1::RunBatchesResponse();
  if (request.has_batch() || fetch != nullptr) response = Exchange(request);
  for (const uint64_t claim : claims) session_.Drop(claim);
  if (!response.ok()) session_.TakeBack(request.batch());
  if (response.ok() && response->job_id() != 0) session_.Settle(response->job_id());

  std::map<int, absl::Status> refusals;
  if (response.ok()) {
    for (const v1::RefusedStep& step : response->refused()) {
      refusals[step.step()] = FromProto(step.error());
    }
  }
  int kept = 0;
  for (const Outputs& each : outputs) {
    for (const std::shared_ptr<Resident>& output : each) {
      const int step = fused.positions[output->step];
      if (step < 0 || !request.batch().steps(step).outputs(output->output).keep()) continue;
      if (!response.ok() || refusals.contains(step)) {
        output->refusal = response.ok() ? refusals[step] : response.status();
      } else if (kept < response->output_ids_size()) {
        output->Accept(response->output_ids(kept++), response->job_id(), step);
      } else {
        output->refusal = absl::InternalError("the server gave a batch too few outputs");
      }
      output->unsent = false;
    }
  }
  if (!response.ok() || !response->has_fetched()) return std::nullopt;
  return std::move(*response->mutable_fetched());
}

// The request's id makes it harmless to send again when the stream has broken.
absl::StatusOr<v1::RunBatchesResponse> Recorder::Exchange(const v1::RunBatchesRequest& request) {
  const absl::Cord bytes = request.SerializeAsCord();
  for (int failures = 1;; ++failures) {
    if (!stream_) stream_ = session_.OpenStream(kMethod);
    if (const auto answer = stream_->Write(bytes) ? stream_->Read() : std::nullopt) {
      ASSIGN_OR_RETURN(v1::RunBatchesResponse response, Parse<v1::RunBatchesResponse>(*answer));
      RETURN_IF_ERROR(FromProto(response.error()));
      return response;
    }
    absl::Status status = std::exchange(stream_, nullptr)->Finish();
    status.Update(absl::UnavailableError(session_.address() + " ended the stream of batches"));
    if (!absl::IsUnavailable(status) || !request.has_batch() ||
        !session_.PauseBeforeRetry(failures)) {
      return status;
    }
  }
}

}  // namespace tilewise::internal
