#include "server/calls/submission.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "server/calls/quota.h"
#include "server/jobs/batch_plan.h"
#include "server/jobs/pool_model.h"
#include "server/memory/step_admission.h"

namespace tilewise::server {
namespace {

constexpr size_t kMaxRequestIdBytes = 256;

absl::StatusOr<FoundMatrix> FindOperand(Catalogue& catalogue, const std::string& owner,
                                        const v1::Operand& operand,
                                        JobMode mode = JobMode::kSubmit) {
  ASSIGN_OR_RETURN(const Matrix* const matrix, operand.has_name()
                                                   ? catalogue.Find(owner, operand.name())
                                                   : catalogue.Find(owner, operand.id()));
  // A batch passes on the error of a failed matrix as it is.
  if (mode != JobMode::kBatch || !matrix->failed()) RETURN_IF_ERROR(CheckReadable(*matrix));
  return FoundMatrix{matrix->id, matrix->spec, matrix->scratch, matrix->error};
}

PoolShape LoadedPool(const Gateway::Access& state) {
  PoolShape pool = *state->shape;
  pool.held_bytes = state->admission.held();
  return pool;
}

absl::StatusOr<JobPlan> PlanFor(const Gateway::Access& state, const v1::SubmitRequest& request,
                                JobMode mode, const UserCall& call) {
  const std::string& owner = call.owner();
  const bool durable = state->store->durable() && !request.scratch();
  const auto find = [&](const v1::Operand& one) {
    absl::StatusOr<FoundMatrix> found = FindOperand(state->catalogue, owner, one, mode);
    if (found.ok()) found->scratch &= durable;
    return found;
  };
  PoolShape pool = LoadedPool(state);
  ASSIGN_OR_RETURN(JobPlan job, PlanJob(request.steps(), request.precision(), mode, pool, find));
  if (job.peak_bytes <= pool.capacity_bytes() - pool.held_bytes &&
      CheckQuota(state, call.user(), job.peak_bytes, "the job").ok()) {
    return job;
  }
  // A step may have taken spare memory that the job's own earlier outputs need, or that its user
  // may not have.
  pool.held_bytes = pool.capacity_bytes();
  return PlanJob(request.steps(), request.precision(), mode, pool, find);
}

absl::Status CheckStepsFit(const JobPlan& job, const PoolShape& pool) {
  for (int index = 0; index < std::ssize(job.steps); ++index) {
    const PlannedStep& step = job.steps[index];
    if (const absl::Status fits = CheckStepFits(step.plan, step.input_bytes, pool); !fits.ok()) {
      return Prefixed(StepPrefix(index, step.step), fits);
    }
  }
  return absl::OkStatus();
}

// The memory of a released matrix that no step reads is there for the batch itself.
void ReleaseUnread(Catalogue& catalogue, const v1::SubmitRequest& request, const JobPlan& job,
                   const std::string& owner) {
  if (request.release().empty()) return;
  absl::flat_hash_set<uint64_t> read;
  for (const PlannedStep& step : job.steps) {
    for (const v1::Operand* operand : step.operands) read.insert(operand->id());
  }
  for (const uint64_t id : request.release()) {
    const SessionHold* const hold = catalogue.FindHold(id);
    if (!read.contains(hold ? hold->matrix_id : id))
      catalogue.Release(owner, request.session_id(), id);
  }
}

// Whether only the session's own jobs use the matrix. Those run before its next one.
bool IsUsedBySessionAlone(const Gateway::Access& state, const Matrix& matrix) {
  int64_t pins = matrix.memory.claims;
  for (const auto& job : state->jobs.queue().lane(matrix.owner, matrix.session_id)) {
    for (const StepGroup& group : job->groups) {
      pins += std::ranges::count(group.inputs, &matrix) +
              std::ranges::count(group.outputs, &matrix, &GroupOutput::matrix);
    }
  }
  return pins == matrix.pins;
}

// The inputs that go when the batch has released and read them, with the last step that does.
std::map<Matrix*, int> LastReaders(const Gateway::Access& state, const v1::SubmitRequest& request,
                                   const JobPlan& job) {
  const absl::flat_hash_set<uint64_t> released(request.release().begin(), request.release().end());
  std::map<Matrix*, int> readers;
  for (int index = 0; index < std::ssize(job.steps); ++index) {
    for (const v1::Operand* operand : job.steps[index].operands) {
      if (operand->has_id() && released.contains(operand->id()))
        readers[state->catalogue.Record(operand->id())] = index;
    }
  }
  std::erase_if(readers, [&](const auto& reader) {
    const Matrix& input = *reader.first;
    // A store can spill what others still use.
    return !input.naming.name.empty() || input.session_holds > 0 ||
           input.session_id != request.session_id() ||
           !(state->store->durable() || IsUsedBySessionAlone(state, input));
  });
  return readers;
}

// Refuses the steps that cannot fit, and groups the others. If the batch fits only in the space of
// inputs that it releases, as a loop over large matrices may, returns those.
std::vector<Matrix*> FitBatch(const Gateway::Access& state, const v1::SubmitRequest& request,
                              const v1::StepOutputRef* fetch, const User& user, JobPlan& job) {
  const PoolShape& pool = *state->shape;
  const int64_t room =
      std::min(state->admission.free(), user.quota - state->catalogue.bytes(user.name));
  const bool tight = job.peak_bytes > room;
  if (fetch != nullptr) PlanFetch(*fetch, pool, job);
  const auto check = [&](const PlannedStep& step, int64_t bytes) {
    RETURN_IF_ERROR(CheckStepFits(step.plan, step.input_bytes, pool));
    if (bytes > room) {
      RETURN_IF_ERROR(state->catalogue.CheckQuota(user, 0, bytes, "the job"));
      RETURN_IF_ERROR(state->admission.Check(bytes, "the job"));
    }
    return state->residency.Check(step.input_bytes + ClaimOf(step.plan), "it");
  };
  std::map<Matrix*, int> readers;
  if (tight) readers = LastReaders(state, request, job);
  int64_t peak = 0;
  // A refusal may take an input's last reader, and with it the space that others counted on.
  for (bool settled = false; !settled;) {
    std::vector<int64_t> freed_after(job.steps.size());
    for (const auto& [input, step] : readers) freed_after[step] += input->bytes;
    peak = RefuseSteps(check, std::move(freed_after), job);
    if (!tight) break;
    std::map<Matrix*, int> left = LastReaders(state, request, job);
    settled = left == readers;
    readers = std::move(left);
  }
  GroupSteps(pool, room, job);
  if (job.peak_bytes <= room) return {};
  job.peak_bytes = peak;
  std::vector<Matrix*> reused;
  reused.reserve(readers.size());
  for (const auto& [input, step] : readers) reused.push_back(input);
  return reused;
}

// Only a fetched output that is not kept needs its elements to stay with the job.
Fetched UnkeptFetch(const JobPlan& plan, const v1::StepOutputRef* fetch) {
  const auto is_fetched = [](const PlannedStep& step) {
    return std::ranges::any_of(step.outputs, &OutputPlan::return_inline);
  };
  if (fetch == nullptr || std::ranges::none_of(plan.steps, is_fetched)) return {};
  if (plan.steps[fetch->step()].outputs[fetch->output()].kept) return {};
  return {fetch->step(), fetch->output()};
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
                                const RequestReading& reading, const JobOptions& options,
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
  const bool batch = options.mode == JobMode::kBatch;
  const auto release = [&] {
    for (const uint64_t id : request.release())
      state->catalogue.Release(call.owner(), session_id, id);
  };
  if (!batch) release();
  for (const uint64_t id : request.settled_jobs()) state->jobs.Settle(call.owner(), id);
  const int64_t weight = JobTable::Weigh(request);
  JobPlan plan;
  std::vector<Matrix*> reused;
  // Any wait may change the answers before it, so the checks start again after one.
  while (true) {
    std::optional<uint64_t> earlier;
    bool room = false;
    const auto decided = [&] {
      earlier = state->jobs.history(call.owner()).FindRequest(request.request_id());
      room = state->jobs.HasRoom(call.owner(), session_id, weight);
      return earlier || room || Clock::now() >= deadline;
    };
    absl::Status waited = state.Await(call, decided);
    // A retry finds its job even while new work is refused.
    if (!waited.ok() && (!decided() || !earlier)) return waited;
    if (earlier) {
      RETURN_IF_ERROR(CheckRetry(state->jobs.RequestOf(call.owner(), *earlier),
                                 reading.Identify(state->catalogue, call.owner()), *earlier));
      return Accepted{*earlier};
    }
    RETURN_IF_ERROR(state->CheckOpen());
    if (!room)
      return absl::DeadlineExceededError("the job's timeout passed while the queue was full");
    RETURN_IF_ERROR(state->sessions.Check(call.owner(), session_id));
    ASSIGN_OR_RETURN(plan, PlanFor(state, request, options.mode, call));
    if (batch) {
      ReleaseUnread(state->catalogue, request, plan, call.owner());
      reused = FitBatch(state, request, options.fetch, call.user(), plan);
      if (std::ranges::none_of(plan.steps, &absl::Status::ok, &PlannedStep::refusal)) {
        Accepted nothing;
        for (const PlannedStep& step : plan.steps) nothing.refusals.push_back(step.refusal);
        return nothing;
      }
    } else {
      RETURN_IF_ERROR(CheckStepsFit(plan, *state->shape));
    }
    RETURN_IF_ERROR(
        state->catalogue.CheckQuota(call.user(), plan.kept_outputs, plan.peak_bytes, "the job"));
    if (CheckQuota(state, call.user(), plan.peak_bytes, "the job").ok()) break;
    RETURN_IF_ERROR(AwaitQuota(state, call, session_id, plan.peak_bytes, "the job", deadline));
  }
  // A full disk may have room again.
  if (!state->store->record_error().ok()) RETURN_IF_ERROR(state.Record());
  auto job = std::make_shared<Job>();
  job->owner = call.owner();
  job->mode = options.mode;
  job->deadline = deadline;
  job->request = reading.Identify(state->catalogue, call.owner());
  job->lasting = std::move(reused);
  job->fetched = UnkeptFetch(plan, options.fetch);
  RETURN_IF_ERROR(state->scheduler.Submit(job, request, std::move(plan), options.result_order));
  if (batch) release();
  if (options.fetch != nullptr) state.ExpectAnswer();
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
  ASSIGN_OR_RETURN(const Accepted accepted, Accept(state, request, reading, {}, call));
  return state->jobs.Describe(call.owner(), accepted.id);
}

}  // namespace tilewise::server
