// A small file beside the catalogue that says how many commits the catalogue must have. SQLite
// passes over a damaged or missing log in silence, and this is how the loss is noticed.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/host/file.h"
#include "server/base/mutex.h"

namespace tilewise::server {

// The mark follows the catalogue and is never ahead of it, so failing to move it is harmless.
// Thread-safe.
class CommitMark {
 public:
  // The commits that the catalogue must have: all of them or, if the host has restarted since,
  // those that were synced. NOT_FOUND if there is no mark, and DATA_LOSS if it is damaged.
  static absl::StatusOr<uint64_t> Read(const std::string& path);
  // Makes or replaces the mark of a catalogue whose commits are all synced.
  static absl::StatusOr<std::unique_ptr<CommitMark>> Start(const std::string& path,
                                                           uint64_t commits);

  uint64_t written() const;
  void NoteWritten(uint64_t commits);
  // Waits for the disk.
  void NoteSynced(uint64_t commits);

 private:
  CommitMark(File file, uint64_t commits)
      : file_(std::move(file)), written_(commits), synced_(commits) {}

  absl::Status Write() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const File file_;
  mutable Mutex mutex_;
  uint64_t written_ ABSL_GUARDED_BY(mutex_);
  uint64_t synced_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tilewise::server
