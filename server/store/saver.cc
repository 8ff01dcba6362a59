#include "server/store/saver.h"

#include "core/status_macros.h"
#include "server/monitor/log.h"

namespace tilewise::server {

void LogDiskTrouble(const absl::Status& error) {
  LogLater({Level::kError, "disk", std::string(error.message())});
}

void Saver::Stop() {
  if (!thread_.joinable()) return;
  {
    const Lock lock(parts_.sync.mutex);
    stopping_ = true;
  }
  queued_.notify_all();
  parts_.sync.changed.notify_all();
  thread_.join();
}

std::shared_ptr<const Saver::Turn> Saver::Queue(Matrix& matrix, bool synced) {
  ++matrix.pins;
  ++matrix.storage.queued_saves;
  matrix.storage.wants_sync |= synced;
  queued_.notify_one();
  return queue_.emplace_back(std::make_shared<Turn>(&matrix));
}

void Saver::QueueForJob(Matrix& matrix, Job& job) {
  matrix.storage.saving_for = job.status.id();
  ++job.saving;
  parts_.catalogue.Changed(matrix);
  Queue(matrix);
}

void Saver::Work() {
  Lock lock(parts_.sync.mutex);
  while (true) {
    queued_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
    if (stopping_) return;
    Turn& turn = *queue_.front();
    Matrix& matrix = *turn.matrix;
    const bool wanted = matrix.listed() || matrix.recipe_holds > 0 || matrix.pins > 1;
    absl::Status outcome = wanted ? Save(lock, matrix) : absl::OkStatus();
    if (stopping_) return;
    const bool failed = absl::IsResourceExhausted(outcome);
    if (!std::exchange(last_save_failed_, failed) && failed) LogDiskTrouble(outcome);
    if (matrix.storage.saving_for != 0) FinishForJob(lock, matrix, outcome);
    turn.outcome = std::move(outcome);
    queue_.pop_front();
    --matrix.storage.queued_saves;
    parts_.catalogue.Unpin(matrix);
    parts_.sync.settle();
  }
}

absl::Status Saver::Save(Lock& lock, Matrix& matrix) {
  if (matrix.is_history()) return NeedsSync(matrix) ? SyncPairs(lock, matrix) : absl::OkStatus();
  while (!matrix.saved() && !stopping_) {
    RETURN_IF_ERROR(matrix.error);
    const std::shared_ptr<Claim> claim = parts_.residency.Ask({&matrix}, 0);
    parts_.sync.changed.wait(lock, [&] { return stopping_ || claim->answered(); });
    absl::Status status = claim->error;
    if (claim->pool) status = mover_.Save(lock, matrix, claim->pool, NeedsSync(matrix));
    parts_.residency.Drop(*claim);
    if (!absl::IsUnavailable(status)) RETURN_IF_ERROR(status);
  }
  return NeedsSync(matrix) && !stopping_ ? mover_.Sync(lock, matrix) : absl::OkStatus();
}

absl::Status Saver::SyncPairs(Lock& lock, const Matrix& history) {
  std::vector<Matrix*> vectors;
  for (const Recipe* push : lineage_.PushesOf(history)) {
    vectors.insert(vectors.end(), push->inputs.begin(), push->inputs.end());
  }
  Claim pinned = Residency::Pin(vectors);
  absl::Status status;
  for (Matrix* vector : pinned.matrices) status.Update(mover_.Sync(lock, *vector));
  parts_.residency.Drop(pinned);
  return status;
}

void Saver::FinishForJob(Lock& lock, Matrix& matrix, absl::Status outcome) {
  const uint64_t job_id = std::exchange(matrix.storage.saving_for, 0);
  outcome.Update(matrix.error);
  parts_.catalogue.Changed(matrix);
  if (outcome.ok()) {
    if (matrix.state != v1::MATRIX_STATE_READY) parts_.catalogue.MarkReady(matrix);
  } else {
    parts_.catalogue.MarkFailed(matrix, outcome);
    // Other results may rest on it, but what it came from may change from now on.
    const Recipe* const recipe = lineage_.Find(matrix.storage.recipe);
    if (recipe && recipe->ReadsWhatMayChange()) lineage_.Detach(matrix);
  }
  if (outcome.ok() && !matrix.naming.name.empty()) {
    parts_.sync.settle();
    outcome = store_.record_error();
    outcome.Update(store_.Sync(lock));
  }
  parts_.scheduler.OnSaved(job_id, matrix, outcome);
}

}  // namespace tilewise::server
