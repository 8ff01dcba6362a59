// The state directory: keeps what the service has acknowledged, through the loss of the pool or of
// the gateway. docs/durability.md has the rules.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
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
    bool synced = false;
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

 private:
  // The job is not done until the matrix is saved.
  void SaveForJob(Matrix& matrix, Job& job);
  void SaveInTurn();
  // These unlock while they wait.
  absl::Status Save(Lock& lock, Matrix& matrix, bool synced);
  void FinishSaving(Lock& lock, Matrix& matrix, absl::Status outcome);
  void SaveKeepersOfDeletedFiles();
  // Keeps a finished job for as long as its owner's history does.
  void Remember(const Job& job);

  // store_histories.cc
  // The L-BFGS history among `inputs`, if there is one and it is durable.
  static Matrix* DurableHistory(const std::vector<Matrix*>& inputs);
  // Whether the step may run now, as far as a history that it changes is concerned.
  absl::StatusOr<bool> PreparePush(const JobStep& step);

  // store_load.cc
  absl::Status ResumeJobs(const std::vector<std::shared_ptr<Job>>& jobs);
  void ReopenUpload(Matrix& matrix);
  void RemoveStrayFiles();

  const GatewayParts parts_;
  const std::string folder_;
  const std::string matrix_folder_;
  Lineage lineage_{parts_.catalogue};
  std::unique_ptr<Journal> journal_;
  absl::Status record_error_;
  std::map<std::string, std::deque<uint64_t>> finished_jobs_;  // by owner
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
