#include "server/store/residency.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/status_macros.h"

namespace tilewise::server {
namespace {

absl::Status Lost(const Matrix& matrix) {
  if (matrix.failed()) return matrix.error;
  return absl::DataLossError(absl::StrCat(
      "matrix ", matrix.id, " was lost with the pool before it was saved; compute it again"));
}

// What clients have seen, or saved, came from the step's first run. So a later run may stand in for
// it only where it agrees.
absl::Status CheckSameResult(const Recipe& recipe, const std::vector<Fingerprint>& now,
                             const Matrix& output) {
  if (recipe.fingerprints.empty()) return absl::OkStatus();
  const size_t index = std::ranges::find(recipe.outputs, output.id) - recipe.outputs.begin();
  if (recipe.fingerprints[index].Matches(now[index])) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat(
      "the factors of job ", recipe.job_id,
      " are not unique, and this pool finds others than the one that was lost, which would not fit "
      "the results so far; factor the matrix again, or start the service as it was"));
}

}  // namespace

Residency::Residency(const GatewayParts& parts, Lineage& lineage, std::string folder)
    : parts_(parts), lineage_(lineage), folder_(std::move(folder)), thread_([this] { Work(); }) {}

void Residency::Stop() {
  {
    const Lock lock(parts_.mutex);
    stopping_ = true;
  }
  asked_.notify_all();
  parts_.changed.notify_all();
  if (thread_.joinable()) thread_.join();
}

absl::Status Residency::Check(int64_t bytes, std::string_view what) const {
  if (bytes <= parts_.admission.limit()) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(what, " needs ", bytes, " bytes per rank but a rank has ",
                   parts_.admission.limit(), "; use a pool with more ranks or memory"));
}

bool Residency::Fits(int64_t bytes) const {
  return parts_.admission.reserved() + bytes <= parts_.admission.limit();
}

void Residency::Forget(const Matrix& matrix) { by_use_.erase(matrix.last_use); }

void Residency::Touch(Matrix& matrix) {
  Forget(matrix);
  matrix.last_use = ++uses_;
  by_use_.emplace_hint(by_use_.end(), uses_, matrix.id);
}

Claim Residency::Pin(std::vector<Matrix*> matrices, int64_t bytes) {
  std::ranges::sort(matrices, {}, &Matrix::id);
  matrices.erase(std::ranges::unique(matrices).begin(), matrices.end());
  for (Matrix* matrix : matrices) ++matrix->pins;
  return {std::move(matrices), bytes};
}

std::shared_ptr<Claim> Residency::Ask(std::vector<Matrix*> matrices, int64_t bytes) {
  auto claim = std::make_shared<Claim>(Pin(std::move(matrices), bytes));
  if (parts_.scheduler.pool() && (bytes == 0 || Fits(bytes)) &&
      std::ranges::all_of(claim->matrices, &Matrix::on_ranks)) {
    Grant(*claim);
  } else {
    waiting_.push_back(claim);
    asked_.notify_one();
  }
  return claim;
}

void Residency::Grant(Claim& claim) {
  claim.pool = parts_.scheduler.pool();
  parts_.admission.Reserve(claim.bytes);
  for (Matrix* matrix : claim.matrices) {
    ++matrix->users;
    Touch(*matrix);
  }
}

void Residency::AddOutput(Claim& claim, Matrix& output) {
  claim.matrices.push_back(&output);
  claim.bytes -= output.bytes;
  output.reserved = true;
  ++output.pins;
  ++output.users;
  Touch(output);
}

void Residency::Drop(Claim& claim) {
  if (std::exchange(claim.dropped, true)) return;
  if (claim.pool) parts_.admission.Release(claim.bytes);
  for (Matrix* matrix : std::exchange(claim.matrices, {})) {
    if (claim.pool) --matrix->users;
    parts_.catalogue.Unpin(*matrix);
  }
}

absl::Status Residency::CheckPool(const std::shared_ptr<Pool>& pool) const {
  if (pool == parts_.scheduler.pool() && !stopping_) return absl::OkStatus();
  return absl::UnavailableError("the pool was lost");
}

void Residency::Work() {
  Lock lock(parts_.mutex);
  while (true) {
    asked_.wait(lock, [&] { return stopping_ || !waiting_.empty(); });
    parts_.changed.wait(lock, [&] { return stopping_ || parts_.scheduler.pool(); });
    if (stopping_) return;
    const std::shared_ptr<Claim> claim = waiting_.front();
    if (claim->dropped) {
      waiting_.pop_front();
      continue;
    }
    pool_ = parts_.scheduler.pool();
    Claim own = Pin(claim->matrices, claim->bytes);  // the asker may give up meanwhile
    absl::Status status = Recompute(lock, own.matrices);
    if (status.ok()) status = Fill(lock, own);
    if (CheckPool(pool_).ok()) {
      waiting_.pop_front();
      if (status.ok() && !claim->dropped) std::swap(*claim, own);
      claim->error = status;
    }
    Drop(own);
    pool_.reset();
    parts_.settle();
  }
}

absl::Status Residency::Recompute(Lock& lock, const std::vector<Matrix*>& matrices) {
  // Each recipe's inputs stay pinned until it has run, so none runs twice.
  std::map<uint64_t, Claim> needed;
  const absl::Cleanup unpin = [&] {
    for (auto& [id, inputs] : needed) Drop(inputs);
  };
  for (std::vector<Matrix*> left = matrices; !left.empty();) {
    const Matrix& matrix = *left.back();
    left.pop_back();
    if (matrix.on_ranks || matrix.saved || needed.contains(matrix.recipe)) continue;
    if (matrix.recipe == 0) return Lost(matrix);
    const std::vector<Matrix*>& inputs = lineage_.Find(matrix.recipe)->inputs;
    needed[matrix.recipe] = Pin(inputs);
    left.insert(left.end(), inputs.begin(), inputs.end());
  }
  for (auto& [id, inputs] : needed) {
    if (Recipe* const recipe = lineage_.Find(id)) RETURN_IF_ERROR(Replay(lock, *recipe));
    Drop(inputs);
  }
  return absl::OkStatus();
}

absl::Status Residency::Replay(Lock& lock, Recipe& recipe) {
  if (recipe.pool_losses >= Scheduler::kMaxPoolLosses) {
    return absl::DataLossError(absl::StrCat("a result of job ", recipe.job_id,
                                            " cannot be restored: the pool was lost ",
                                            recipe.pool_losses, " times while computing it again"));
  }
  ASSIGN_OR_RETURN(internal::RunStep command, lineage_.Replan(recipe, pool_->shape()));
  std::vector<Matrix*> outputs;
  for (int i = 0; i < std::ssize(recipe.outputs); ++i) {
    Matrix* const output = parts_.catalogue.Record(recipe.outputs[i]);
    if (output == nullptr || output->recipe != recipe.id || output->on_ranks) continue;
    command.mutable_outputs(i)->set_id(output->id);
    outputs.push_back(output);
  }
  Claim made = Pin(outputs);
  Claim claim = Pin(recipe.inputs, ClaimOf(command.plan()));
  ++recipe.users;
  const absl::Cleanup drop = [&] {
    Drop(claim);
    Drop(made);
    --recipe.users;
    lineage_.DropIfUnused(recipe);
  };
  RETURN_IF_ERROR(Fill(lock, claim));
  const absl::StatusOr<internal::StepDone> answer = Run(lock, std::move(command));
  recipe.pool_losses = CheckPool(pool_).ok() ? 0 : recipe.pool_losses + 1;
  RETURN_IF_ERROR(
      Prefixed(absl::StrCat("restoring a result of job ", recipe.job_id, ": "), answer.status()));
  const std::vector<Fingerprint> fingerprints = FingerprintsOf(*answer);
  if (recipe.fingerprints.empty() && !fingerprints.empty()) {  // state format 1 had none
    recipe.fingerprints = fingerprints;
    lineage_.Changed(recipe);
  }
  absl::Status status;
  for (Matrix* output : outputs) {
    status.Update(CheckSameResult(recipe, fingerprints, *output));
    status.Update(Prefixed(absl::StrCat("restoring history ", output->id, ": "),
                           RepeatPushes(lock, *output)));
    RETURN_IF_ERROR(CheckPool(pool_));
  }
  for (Matrix* output : outputs) {
    AddOutput(claim, *output);
    output->on_ranks = true;  // also after a failure, so that evicting it frees the shards
    if (!status.ok()) parts_.catalogue.Evict(*output);
  }
  return status;
}

absl::Status Residency::RepeatPushes(Lock& lock, Matrix& history) {
  for (const Recipe* push : lineage_.PushesOf(history)) {
    ASSIGN_OR_RETURN(internal::RunStep command, lineage_.Replan(*push, pool_->shape()));
    command.set_history_version(push->step.lbfgs_push().expected_version());
    Claim claim = Pin(push->inputs, ClaimOf(command.plan()));
    const absl::Cleanup drop = [&] { Drop(claim); };
    RETURN_IF_ERROR(Fill(lock, claim));
    RETURN_IF_ERROR(Run(lock, std::move(command)).status());
  }
  return absl::OkStatus();
}

absl::Status Residency::Fill(Lock& lock, Claim& claim) {
  std::vector<Matrix*> absent;
  int64_t total = claim.bytes;
  for (Matrix* matrix : claim.matrices) {
    total += matrix->bytes;
    if (matrix->on_ranks) continue;
    if (!matrix->saved) return Lost(*matrix);
    absent.push_back(matrix);
  }
  RETURN_IF_ERROR(Check(total, "the work"));
  // Reserving past the limit makes other claims queue behind this one.
  Grant(claim);
  for (Matrix* matrix : absent) {
    if (!std::exchange(matrix->reserved, true)) parts_.admission.Reserve(matrix->bytes);
  }
  absl::Status status = MakeRoom(lock);
  parts_.settle();  // sends the frees that made the room
  if (status.ok() && std::ranges::any_of(absent, &Matrix::was_freed)) status = AwaitFrees(lock);
  for (Matrix* matrix : absent) {
    if (status.ok()) status = Load(lock, *matrix);
    if (!status.ok()) parts_.catalogue.Evict(*matrix);
  }
  return status;
}

absl::StatusOr<internal::StepDone> Residency::Run(Lock& lock, internal::RunStep command) {
  const auto answer = std::make_shared<std::optional<internal::StepDone>>();
  parts_.settle();  // sends the frees
  parts_.scheduler.RunAside(std::move(command),
                            [answer](internal::StepDone done) { *answer = std::move(done); });
  parts_.changed.wait(lock, [&] { return answer->has_value() || stopping_; });
  RETURN_IF_ERROR(CheckPool(pool_));
  RETURN_IF_ERROR(ToStatus((*answer)->error()));
  return std::move(**answer);
}

// A free travels on the control stream, and must not arrive after the matrix has come back on a
// data stream. Once every rank has answered a later step, it has arrived.
absl::Status Residency::AwaitFrees(Lock& lock) {
  Recipe nothing;
  nothing.step.mutable_copy()->mutable_a()->mutable_inline_matrix()->set_type(
      v1::ELEMENT_TYPE_FLOAT64);
  nothing.outputs = {0};
  ASSIGN_OR_RETURN(internal::RunStep command, lineage_.Replan(nothing, pool_->shape()));
  return Run(lock, std::move(command)).status();
}

}  // namespace tilewise::server
