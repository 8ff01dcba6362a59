// The state directory: keeps what the service has acknowledged, through the loss of the pool or of
// the gateway. docs/durability.md has the rules.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "server/step_keeper.h"
#include "server/store/journal.h"
#include "server/store/residency.h"

namespace tilewise::server {

// A durable matrix has a complete file, or a recipe whose inputs are durable. A thread of this
// class's saves results. Methods need the gateway's mutex, except as noted.
class Store final : public StepKeeper {
 public:
  // A matrix's turn to be saved.
  struct Saving {
    Matrix* matrix = nullptr;  // pinned
    std::optional<absl::Status> outcome;
  };

  // None of these needs the mutex. Stop the store after the last pool has been closed.
  Store(GatewayParts parts, const std::string& folder);
  ~Store() override { Stop(); }
  void Stop();

  // store_load.cc. Fills the catalogue and the queue, and returns the sessions.
  absl::StatusOr<std::vector<SessionRecord>> Load();

  Journal& journal() { return *journal_; }
  Residency& residency() { return residency_; }
  const std::string& matrix_folder() const { return matrix_folder_; }
  // Writes what has changed to the journal.
  void Record();
  // Why the latest changes are not in the journal.
  const absl::Status& record_error() const { return record_error_; }
  std::shared_ptr<const Saving> QueueSave(Matrix& matrix, bool synced);
  // Makes the file of a pinned, saved matrix survive a power cut. Unlocks meanwhile.
  absl::Status SyncFile(Lock& lock, Matrix& matrix);
  // Another pool might not find these results again, so those that last are saved.
  void SaveAmbiguousResults(Clock::time_point made_before);
  bool saving() const { return !saves_.empty(); }
  // Removes the files that nothing needs. For one thread, without the mutex, a few times a second.
  void Tidy();

  absl::Status CheckJob(const JobPlan& plan) override;
  void OnSubmitted(const std::shared_ptr<Job>& job, bool scratch) override;
  absl::StatusOr<bool> Admit(const Job& job, JobStep& step) override;
  void Withdraw(JobStep& step) override;
  void OnStepRan(Job& job, const JobStep& step, const internal::StepDone& answer) override;
  void OnStepSucceeded(Job& job, int index) override;
  void OnStepEnded(JobStep& step) override;
  void OnFinished(const std::shared_ptr<Job>& job) override;
  void OnSettled(uint64_t job_id) override { journal_->NoteSettled(job_id); }
  void OnForgotten(uint64_t job_id) override { journal_->NoteJob(job_id, nullptr); }

 private:
  // The job is not done until the matrix is saved.
  void SaveForJob(Matrix& matrix, Job& job);
  void SaveInTurn();
  // These unlock while they wait.
  absl::Status Save(Lock& lock, Matrix& matrix);
  void FinishSaving(Lock& lock, Matrix& matrix, absl::Status outcome);
  void SaveKeepersOfDeletedFiles();
  bool NeedsNameFile(const Matrix& matrix) const;
  void DropNameFile(Matrix& matrix);
  static bool NeedsSync(const Matrix& matrix) {
    return matrix.wants_sync || !matrix.naming.name.empty();
  }

  // store_histories.cc
  // The L-BFGS history among `inputs`, if there is one and it is durable.
  static Matrix* DurableHistory(const std::vector<Matrix*>& inputs);
  // Whether the step may run now, as far as a history that it changes is concerned.
  absl::StatusOr<bool> PreparePush(const JobStep& step);
  // Makes the history's pairs survive a power cut. Unlocks meanwhile.
  absl::Status SyncPairs(Lock& lock, const Matrix& history);

  // store_load.cc
  absl::Status ResumeJobs(const std::vector<std::shared_ptr<Job>>& jobs);
  void ReopenUpload(Matrix& matrix);
  absl::Status ReconcileFiles();

  const GatewayParts parts_;
  const StateFiles folder_;
  const std::string matrix_folder_ = folder_.matrices();
  Lineage lineage_{parts_.catalogue};
  std::unique_ptr<Journal> journal_;
  absl::Status record_error_;
  std::set<uint64_t> stale_name_files_;
  std::deque<std::pair<Clock::time_point, uint64_t>> new_results_;  // that are kept as steps
  std::vector<uint64_t> unwanted_files_;
  std::map<uint64_t, int64_t> deleted_files_;  // their sizes; recipes or jobs still need them
  int64_t deleted_bytes_ = 0;
  Clock::time_point next_search_;  // for the results that keep those files
  std::deque<std::shared_ptr<Saving>> saves_;
  bool last_save_failed_ = false;
  std::map<uint64_t, std::vector<std::shared_ptr<const Saving>>> pair_saves_;  // by recipe
  std::condition_variable save_queued_;
  bool stopping_ = false;
  Residency residency_{parts_, lineage_, matrix_folder_};
  std::thread saver_{[this] { SaveInTurn(); }};
};

}  // namespace tilewise::server
