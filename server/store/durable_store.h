// The state directory: keeps what the service has acknowledged, through the loss of the pool or of
// the gateway. docs/durability.md has the rules.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "server/store/journal.h"
#include "server/store/saver.h"
#include "server/store/store.h"

namespace tilewise::server {

// A durable matrix has a complete file, or a recipe whose inputs are durable. This class decides
// which, and keeps the journal and the folder's files in step with the catalogue.
class DurableStore final : public Store {
 public:
  // Uses none of `parts` but the mutex until `Load`.
  DurableStore(GatewayParts parts, const std::string& folder) : parts_(parts), folder_(folder) {}

  bool durable() const override { return true; }
  absl::StatusOr<std::vector<SessionRecord>> Load() override;
  void Record() override;
  bool MustRecord() const override { return must_record_; }
  absl::Status record_error() const override { return record_error_; }
  absl::Status Sync(Lock& lock) override;
  bool SaveBeforeStop() override;
  void Tidy() override;
  void Stop() override;

  void OnSessionChanged(uint64_t id, const std::optional<SessionRecord>& session) override {
    journal_->NoteSession(id, session);
  }
  std::unique_ptr<MatrixFile> StartFile(Matrix& matrix, bool scratch) override;
  absl::Status SaveForName(Lock& lock, Matrix& matrix, Waiter wait) override;

  void OnSubmitted(const std::shared_ptr<Job>& job, bool scratch) override;
  absl::StatusOr<bool> PrepareGroup(const Job& job, StepGroup& group) override;
  void OnStepRan(Job& job, const StepGroup& group, const internal::StepDone& answer) override;
  void OnStepsFailed(const Job& job, StepGroup& group) override;
  void OnGroupRan(Job& job, const StepGroup& group) override;
  void OnGroupEnded(StepGroup& group) override;
  void OnFinished(const std::shared_ptr<Job>& job) override;
  void OnSettled(uint64_t job_id) override { journal_->NoteSettled(job_id); }
  void OnForgotten(uint64_t job_id) override { journal_->NoteJob(job_id, nullptr); }

  absl::Status Recompute(Lock& lock, const std::vector<Matrix*>& matrices,
                         const std::shared_ptr<Pool>& pool) override;
  absl::Status WriteFile(Lock& lock, Matrix& matrix, const std::shared_ptr<Pool>& pool) override {
    return mover_.Save(lock, matrix, pool, /*write_back=*/false);
  }
  absl::Status ReadFile(Lock& lock, Matrix& matrix, const std::shared_ptr<Pool>& pool) override {
    return mover_.Load(lock, matrix, pool);
  }

 private:
  absl::Status ReconcileFiles();
  void RemoveUnwantedFiles();
  bool NeedsNameFile(const Matrix& matrix) const;
  void DropNameFile(Matrix& matrix);
  // Another pool might not find these results again, so those that last are saved.
  void SaveAmbiguousResults(Clock::time_point made_before);
  void SaveKeepersOfDeletedFiles();
  absl::StatusOr<bool> PreparePush(const StepGroup& push, const Matrix& history);
  void NoteUnfinished(const Job& job);

  const GatewayParts parts_;
  const StateFiles folder_;
  Lineage lineage_{parts_.catalogue};
  std::unique_ptr<Journal> journal_;
  absl::Status record_error_;
  bool must_record_ = false;
  std::set<uint64_t> stale_name_files_;
  std::vector<uint64_t> unwanted_files_;
  std::map<uint64_t, int64_t> deleted_files_;  // their sizes; recipes or jobs still need them
  int64_t deleted_bytes_ = 0;
  Clock::time_point next_search_;  // for the results that keep those files
  std::deque<std::pair<Clock::time_point, uint64_t>> new_results_;  // that are kept as steps
  std::map<uint64_t, std::vector<std::shared_ptr<const Saver::Turn>>> pair_saves_;  // by recipe
  MatrixMover mover_{parts_, lineage_, folder_.matrices()};
  Saver saver_{parts_, *this, lineage_, mover_};
};

}  // namespace tilewise::server
