// The calls on jobs.
#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "server/gateway.h"
#include "server/pool_model.h"
#include "server/step_admission.h"

namespace tilewise::server {
namespace {

constexpr size_t kMaxRequestIdBytes = 256;
// A job that ends sooner is answered with a single message.
constexpr auto kProgressPeriod = std::chrono::milliseconds(100);
// Inline results and the job share the last message only if that stays well under 4 MiB.
constexpr size_t kMaxSharedMessageBytes = 3 << 20;

v1::ResultTile& AddTile(const JobResult& result, v1::RunResponse& response) {
  v1::ResultTile& tile = *response.add_tiles();
  tile.set_step(result.step);
  tile.set_output(result.output);
  *tile.mutable_spec() = ToProto(result.spec);
  return tile;
}

absl::StatusOr<FoundMatrix> FindOperand(Catalogue& catalogue, const std::string& owner,
                                        const v1::Operand& operand) {
  ASSIGN_OR_RETURN(const Matrix* const matrix, operand.has_name()
                                                   ? catalogue.Find(owner, operand.name())
                                                   : catalogue.Find(owner, operand.id()));
  RETURN_IF_ERROR(CheckReadable(*matrix));
  return FoundMatrix{matrix->id, matrix->spec};
}

// The results of a job that an earlier call made, which only kept outputs can supply.
absl::StatusOr<std::vector<JobResult>> KeptResults(const v1::Job& job, const Steps& steps,
                                                   Catalogue& catalogue, const std::string& owner) {
  const DownloadChoice downloads(steps);
  std::vector<JobResult> results;
  for (int step = 0; step < job.steps_size(); ++step) {
    for (int output = 0; output < job.steps(step).outputs_size(); ++output) {
      if (!downloads.Includes(step, output)) continue;
      const uint64_t id = job.steps(step).outputs(output).id();
      if (id == 0) {
        return absl::AlreadyExistsError(
            absl::StrCat("job ", job.id(),
                         " has already run for this request_id and did not keep its results; "
                         "mark them `keep`, or use a new request_id"));
      }
      ASSIGN_OR_RETURN(Matrix* const matrix, catalogue.Find(owner, id));
      results.push_back({step, output, matrix->spec, matrix});
    }
  }
  for (const JobResult& result : results) ++result.matrix->pins;
  return results;
}

}  // namespace

absl::StatusOr<v1::PlanResponse> Gateway::Plan(const v1::PlanRequest& request, UserCall& call) {
  Lock lock(mutex_);
  RETURN_IF_ERROR(AwaitChange(lock, call, [] { return true; }));
  PoolShape pool = LoadedPool();
  lock.unlock();  // a large modelled pool takes a while
  if (request.has_pool()) {
    ASSIGN_OR_RETURN(pool, ModelledPool(request.pool(), pool, request.steps_size()));
  }
  const auto find = [&](const v1::Operand& operand) -> absl::StatusOr<FoundMatrix> {
    const Lock again(mutex_);
    ASSIGN_OR_RETURN(FoundMatrix found, FindOperand(catalogue_, call.owner(), operand));
    if (request.has_pool() && found.spec.history_slots == 0) {
      found.spec.layout = pool.ChooseLayout(found.spec.shape);
    }
    return found;
  };
  ASSIGN_OR_RETURN(JobPlan plan,
                   PlanJob(request.steps(), request.precision(), JobMode::kSubmit, pool, find));
  v1::PlanResponse response;
  for (PlannedStep& step : plan.steps) *response.add_steps() = std::move(step.plan);
  return response;
}

PoolShape Gateway::LoadedPool() const {
  PoolShape pool = *shape_;
  pool.held_bytes = admission_.held();
  return pool;
}

absl::StatusOr<JobPlan> Gateway::PlanToFit(const v1::SubmitRequest& request, JobMode mode,
                                           const std::string& owner) {
  const auto find = [&](const v1::Operand& one) { return FindOperand(catalogue_, owner, one); };
  PoolShape pool = LoadedPool();
  ASSIGN_OR_RETURN(JobPlan job, PlanJob(request.steps(), request.precision(), mode, pool, find));
  if (!admission_.Fits(job.serial_peak)) {
    // A step may have taken spare memory that the job's own earlier outputs need.
    pool.held_bytes = pool.capacity_bytes();
    ASSIGN_OR_RETURN(job, PlanJob(request.steps(), request.precision(), mode, pool, find));
  }
  for (int index = 0; index < std::ssize(job.steps); ++index) {
    const PlannedStep& step = job.steps[index];
    if (const absl::Status fits = CheckStepFits(step.plan, step.input_bytes, pool); !fits.ok()) {
      return Prefixed(StepPrefix(index, step.plan.operation()), fits);
    }
  }
  return job;
}

absl::StatusOr<Gateway::Accepted> Gateway::Accept(const v1::SubmitRequest& request,
                                                  const RequestReading& reading, JobMode mode,
                                                  v1::ElementOrder order, Lock& lock,
                                                  const UserCall& call) {
  if (request.request_id().size() > kMaxRequestIdBytes) {
    return absl::InvalidArgumentError(absl::StrCat("the request_id has ",
                                                   request.request_id().size(),
                                                   " bytes; the limit is ", kMaxRequestIdBytes));
  }
  Clock::time_point deadline = kNever;
  if (request.has_timeout()) {
    ASSIGN_OR_RETURN(const Clock::duration timeout, ParseDuration(request.timeout(), "timeout"));
    deadline = Clock::now() + timeout;
  }
  const uint64_t session_id = request.session_id();
  for (const uint64_t id : request.release()) catalogue_.Release(call.owner(), session_id, id);
  for (const uint64_t id : request.settled_jobs()) scheduler_.Settle(call.owner(), id);
  const int64_t weight = Scheduler::Weigh(request);
  JobPlan plan;
  // Any wait may change the answers before it, so the checks start again after one.
  while (true) {
    std::optional<uint64_t> earlier;
    bool room = false;
    RETURN_IF_ERROR(AwaitChange(lock, call, [&] {
      earlier = scheduler_.history(call.owner()).FindRequest(request.request_id());
      room = scheduler_.HasRoom(call.owner(), session_id, weight);
      return earlier || room || Clock::now() >= deadline;
    }));
    if (earlier) {
      RETURN_IF_ERROR(CheckRetry(scheduler_.RequestOf(call.owner(), *earlier),
                                 reading.Identify(catalogue_, call.owner()), *earlier));
      return Accepted{*earlier};
    }
    RETURN_IF_ERROR(CheckOpen());
    if (!room)
      return absl::DeadlineExceededError("the job's timeout passed while the queue was full");
    RETURN_IF_ERROR(sessions_.Check(call.owner(), session_id));
    ASSIGN_OR_RETURN(plan, PlanToFit(request, mode, call.owner()));
    RETURN_IF_ERROR(
        catalogue_.CheckQuota(call.user(), plan.kept_outputs, plan.serial_peak, "the job"));
    if (CheckQuota(call.user(), plan.serial_peak, "the job").ok()) break;
    RETURN_IF_ERROR(AwaitQuota(lock, call, session_id, plan.serial_peak, "the job", deadline));
  }
  ASSIGN_OR_RETURN(
      std::shared_ptr<Job> job,
      scheduler_.Submit(call.user(), request, reading.Identify(catalogue_, call.owner()),
                        std::move(plan), order, deadline));
  job->ends_with_call = mode == JobMode::kRun;
  if (absl::Status recorded = Recorded(); !recorded.ok()) {
    scheduler_.Cancel(call.owner(), job->status.id(), " because it could not be recorded");
    for (const JobResult& result : job->results) {
      if (result.matrix != nullptr) catalogue_.Unpin(*result.matrix);
    }
    return recorded;
  }
  return Accepted{job->status.id(), std::move(job)};
}

absl::StatusOr<v1::Job> Gateway::Submit(const v1::SubmitRequest& request, UserCall& call) {
  const RequestReading reading(request, DataFolder(call.owner()));
  Change change(*this, call.owner(), request.session_id());
  ASSIGN_OR_RETURN(
      const Accepted accepted,
      Accept(request, reading, JobMode::kSubmit, v1::ELEMENT_ORDER_UNSPECIFIED, change.lock, call));
  return scheduler_.Describe(call.owner(), accepted.id);
}

absl::Status Gateway::Follow(Job& job, Writer<v1::RunResponse> write, Lock& lock,
                             const UserCall& call) {
  v1::RunResponse update;
  while (true) {
    RETURN_IF_ERROR(Await(
        lock, job.done, call, [&] { return job.status.done(); }, Clock::now() + kProgressPeriod));
    if (job.status.done()) return absl::OkStatus();
    v1::Job now = scheduler_.Describe(job);
    if (update.job().state() == now.state() && update.job().progress() == now.progress() &&
        update.job().queue_position() == now.queue_position()) {
      continue;
    }
    *update.mutable_job() = std::move(now);
    lock.unlock();
    const bool open = write(update, /*last=*/false);
    lock.lock();
    if (!open) return CallEnded();
  }
}

absl::Status Gateway::RunToEnd(const v1::RunRequest& request, Writer<v1::RunResponse> write,
                               UserCall& call, Finished& finished) {
  const RequestReading reading(request.job(), DataFolder(call.owner()));
  Change change(*this, call.owner(), request.job().session_id());
  ASSIGN_OR_RETURN(const Accepted accepted, Accept(request.job(), reading, JobMode::kRun,
                                                   request.order(), change.lock, call));
  absl::Status status;
  if (accepted.job) {
    status = Follow(*accepted.job, write, change.lock, call);
    if (!status.ok()) scheduler_.Cancel(call.owner(), accepted.id, " because its call ended");
    finished.status = accepted.job->status;
    finished.results = std::move(accepted.job->results);
    status.Update(ToStatus(finished.status.error()));
  } else {
    if (const std::shared_ptr<Job> job = scheduler_.FindUnfinished(call.owner(), accepted.id)) {
      RETURN_IF_ERROR(Follow(*job, write, change.lock, call));
    }
    ASSIGN_OR_RETURN(finished.status, scheduler_.Describe(call.owner(), accepted.id));
    RETURN_IF_ERROR(ToStatus(finished.status.error()));
    ASSIGN_OR_RETURN(finished.results,
                     KeptResults(finished.status, request.job().steps(), catalogue_, call.owner()));
  }
  for (JobResult& result : finished.results) {
    std::optional<Resident>& resident = finished.residents.emplace_back();
    if (result.matrix == nullptr) continue;
    status.Update(result.matrix->error);
    resident = Adopt(*std::exchange(result.matrix, nullptr));
  }
  return status;
}

absl::Status Gateway::Run(const v1::RunRequest& request, Writer<v1::RunResponse> write,
                          UserCall& call) {
  ASSIGN_OR_RETURN(const Order order, FromProto(request.order()));
  Finished finished;
  RETURN_IF_ERROR(RunToEnd(request, write, call, finished));

  v1::RunResponse last;
  for (size_t i = 0; i < finished.results.size(); ++i) {
    JobResult& result = finished.results[i];
    const Rect whole = Whole(result.spec.shape);
    if (whole.empty()) {
      AddTile(result, last);
    } else if (std::optional<Resident> resident = std::move(finished.residents[i])) {
      v1::RunResponse response;
      v1::Tile& tile = *AddTile(result, response).mutable_tile();
      SharedTile part;
      RETURN_IF_ERROR(SendTiles(*std::move(resident), whole, order, call, part, {}, [&](uint64_t) {
        *tile.mutable_rect() = part.rect();
        tile.set_order(part.order());
        tile.set_crc32c(part.crc32c());
        absl::CopyCordToString(part.data(), tile.mutable_data());
        call.user().bytes_downloaded += std::ssize(tile.data());
        return write(response, /*last=*/false);
      }));
    } else {
      v1::Tile& tile = *AddTile(result, last).mutable_tile();
      *tile.mutable_rect() = ToProto(whole);
      tile.set_order(ToProto(order));
      tile.set_crc32c(Crc32c(result.data));
      call.user().bytes_downloaded += std::ssize(result.data);
      tile.set_data(std::move(result.data));
    }
  }
  if (last.ByteSizeLong() + finished.status.ByteSizeLong() > kMaxSharedMessageBytes) {
    if (!write(last, /*last=*/false)) return CallEnded();
    last.Clear();
  }
  *last.mutable_job() = std::move(finished.status);
  return write(last, /*last=*/true) ? absl::OkStatus() : CallEnded();
}

absl::StatusOr<v1::Job> Gateway::GetJob(const v1::GetJobRequest& request, UserCall& call) {
  const Lock lock(mutex_);
  return scheduler_.Describe(call.owner(), request.job_id());
}

absl::StatusOr<v1::ListJobsResponse> Gateway::ListJobs(const v1::ListJobsRequest& request,
                                                       UserCall& call) {
  ASSIGN_OR_RETURN(const Page page, ParsePage(request.page_size(), request.page_token()));
  const Lock lock(mutex_);
  return scheduler_.List(call.owner(), page, request.request_id_prefix());
}

absl::StatusOr<v1::Job> Gateway::WaitJob(const v1::WaitJobRequest& request, UserCall& call) {
  Clock::time_point deadline = kNever;
  if (request.has_timeout()) {
    ASSIGN_OR_RETURN(const Clock::duration timeout, ParseDuration(request.timeout(), "timeout"));
    deadline = Clock::now() + timeout;
  }
  Lock lock(mutex_);
  const std::shared_ptr<Job> job = scheduler_.FindUnfinished(call.owner(), request.job_id());
  if (!job) return scheduler_.Describe(call.owner(), request.job_id());
  RETURN_IF_ERROR(Await(lock, job->done, call, [&] { return job->status.done(); }, deadline));
  return scheduler_.Describe(*job);
}

absl::StatusOr<v1::Job> Gateway::CancelJob(const v1::CancelJobRequest& request, UserCall& call) {
  const Change change(*this);
  scheduler_.Cancel(call.owner(), request.job_id(), "");
  return scheduler_.Describe(call.owner(), request.job_id());
}

absl::StatusOr<v1::Trace> Gateway::GetTrace(const v1::GetTraceRequest& request, UserCall& call) {
  const Lock lock(mutex_);
  return scheduler_.Trace(call.owner(), request.job_id());
}

}  // namespace tilewise::server
