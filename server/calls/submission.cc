#include "server/calls/submission.h"

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "server/calls/quota.h"
#include "server/jobs/pool_model.h"
#include "server/memory/step_admission.h"

namespace tilewise::server {
namespace {

constexpr size_t kMaxRequestIdBytes = 256;

absl::StatusOr<FoundMatrix> FindOperand(Catalogue& catalogue, const std::string& owner,
                                        const v1::Operand& operand) {
  ASSIGN_OR_RETURN(const Matrix* const matrix, operand.has_name()
                                                   ? catalogue.Find(owner, operand.name())
                                                   : catalogue.Find(owner, operand.id()));
  RETURN_IF_ERROR(CheckReadable(*matrix));
  return FoundMatrix{matrix->id, matrix->spec};
}

PoolShape LoadedPool(const Gateway::Access& state) {
  PoolShape pool = *state->shape;
  pool.held_bytes = state->admission.held();
  return pool;
}

absl::StatusOr<JobPlan> PlanToFit(const Gateway::Access& state, const v1::SubmitRequest& request,
                                  JobMode mode, const UserCall& call) {
  const std::string& owner = call.owner();
  const auto find = [&](const v1::Operand& one) {
    return FindOperand(state->catalogue, owner, one);
  };
  PoolShape pool = LoadedPool(state);
  ASSIGN_OR_RETURN(JobPlan job, PlanJob(request.steps(), request.precision(), mode, pool, find));
  if (job.peak_bytes > pool.capacity_bytes() - pool.held_bytes ||
      !CheckQuota(state, call.user(), job.peak_bytes, "the job").ok()) {
    // A step may have taken spare memory that the job's own earlier outputs need, or that its user
    // may not have.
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

}  // namespace

absl::StatusOr<v1::PlanResponse> Plan(Gateway& gateway, const v1::PlanRequest& request,
                                      UserCall& call) {
  Gateway::Access state(gateway);
  RETURN_IF_ERROR(state.Await(call, [] { return true; }));
  PoolShape pool = LoadedPool(state);
  state.lock().unlock();  // a large modelled pool takes a while
  if (request.has_pool()) {
    ASSIGN_OR_RETURN(pool, ModelledPool(request.pool(), pool, request.steps_size()));
  }
  const auto find = [&](const v1::Operand& operand) -> absl::StatusOr<FoundMatrix> {
    const Gateway::Access again(gateway);
    ASSIGN_OR_RETURN(FoundMatrix found, FindOperand(again->catalogue, call.owner(), operand));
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

absl::StatusOr<Accepted> Accept(Gateway::Access& state, const v1::SubmitRequest& request,
                                const RequestReading& reading, JobMode mode, v1::ElementOrder order,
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
  for (const uint64_t id : request.release())
    state->catalogue.Release(call.owner(), session_id, id);
  for (const uint64_t id : request.settled_jobs()) state->jobs.Settle(call.owner(), id);
  const int64_t weight = JobTable::Weigh(request);
  JobPlan plan;
  // Any wait may change the answers before it, so the checks start again after one.
  while (true) {
    std::optional<uint64_t> earlier;
    bool room = false;
    RETURN_IF_ERROR(state.Await(call, [&] {
      earlier = state->jobs.history(call.owner()).FindRequest(request.request_id());
      room = state->jobs.HasRoom(call.owner(), session_id, weight);
      return earlier || room || Clock::now() >= deadline;
    }));
    if (earlier) {
      RETURN_IF_ERROR(CheckRetry(state->jobs.RequestOf(call.owner(), *earlier),
                                 reading.Identify(state->catalogue, call.owner()), *earlier));
      return Accepted{*earlier};
    }
    RETURN_IF_ERROR(state->CheckOpen());
    if (!room)
      return absl::DeadlineExceededError("the job's timeout passed while the queue was full");
    RETURN_IF_ERROR(state->sessions.Check(call.owner(), session_id));
    ASSIGN_OR_RETURN(plan, PlanToFit(state, request, mode, call));
    RETURN_IF_ERROR(
        state->catalogue.CheckQuota(call.user(), plan.kept_outputs, plan.peak_bytes, "the job"));
    if (CheckQuota(state, call.user(), plan.peak_bytes, "the job").ok()) break;
    RETURN_IF_ERROR(AwaitQuota(state, call, session_id, plan.peak_bytes, "the job", deadline));
  }
  // A full disk may have room again.
  if (!state->store->record_error().ok()) RETURN_IF_ERROR(state.Record());
  ASSIGN_OR_RETURN(std::shared_ptr<Job> job,
                   state->scheduler.Submit(call.owner(), request,
                                           reading.Identify(state->catalogue, call.owner()),
                                           std::move(plan), order, deadline));
  job->ends_with_call = mode == JobMode::kRun;
  if (absl::Status recorded = state.Record(); !recorded.ok()) {
    state->scheduler.Cancel(call.owner(), job->status.id(), " because it could not be recorded");
    for (const JobResult& result : job->results) {
      if (result.matrix != nullptr) state->catalogue.Unpin(*result.matrix);
    }
    return recorded;
  }
  return Accepted{job->status.id(), std::move(job)};
}

absl::StatusOr<v1::Job> Submit(Gateway& gateway, const v1::SubmitRequest& request, UserCall& call) {
  const RequestReading reading(request, gateway.DataFolder(call.owner()));
  Gateway::Change state(gateway, call.owner(), request.session_id());
  ASSIGN_OR_RETURN(const Accepted accepted, Accept(state, request, reading, JobMode::kSubmit,
                                                   v1::ELEMENT_ORDER_UNSPECIFIED, call));
  return state->jobs.Describe(call.owner(), accepted.id);
}

}  // namespace tilewise::server
