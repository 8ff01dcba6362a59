// Saves results to their files, one after another, on a thread of its own.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <thread>

#include "server/store/matrix_mover.h"

namespace tilewise::server {

// Every method but `Stop` needs the gateway's mutex.
class Saver {
 public:
  // A matrix's turn to be saved.
  struct Turn {
    Matrix* matrix = nullptr;  // pinned
    std::optional<absl::Status> outcome;
  };

  Saver(const GatewayParts& parts, Store& store, Lineage& lineage, MatrixMover& mover)
      : parts_(parts), store_(store), lineage_(lineage), mover_(mover) {}
  ~Saver() { Stop(); }
  // Ends the thread. The next gateway takes up the saves that jobs wait for.
  void Stop();

  // With `synced`, the file also survives a power cut. That of a named matrix always does.
  std::shared_ptr<const Turn> Queue(Matrix& matrix, bool synced = false);
  // The job is not done until the matrix is saved.
  void QueueForJob(Matrix& matrix, Job& job);
  const std::deque<std::shared_ptr<Turn>>& queue() const { return queue_; }

  static bool NeedsSync(const Matrix& matrix) {
    return matrix.storage.wants_sync || !matrix.naming.name.empty();
  }

 private:
  void Work();
  absl::Status Save(Lock& lock, Matrix& matrix);
  // A history has no file: the steps that pushed its pairs stand in for one.
  absl::Status SyncPairs(Lock& lock, const Matrix& history);
  void FinishForJob(Lock& lock, Matrix& matrix, absl::Status outcome);

  const GatewayParts& parts_;
  Store& store_;
  Lineage& lineage_;
  MatrixMover& mover_;
  std::deque<std::shared_ptr<Turn>> queue_;
  bool last_save_failed_ = false;
  std::condition_variable queued_;
  bool stopping_ = false;
  std::thread thread_{[this] { Work(); }};
};

// For an error that no client hears of.
void LogDiskTrouble(const absl::Status& error);

}  // namespace tilewise::server
