// Mirrors sessions, matrices, jobs and their steps in SQLite. docs/durability.md has the format.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/job.h"
#include "server/store/database.h"
#include "server/store/lineage.h"

namespace tilewise::server {

struct SessionRecord {
  uint64_t id = 0;
  std::string owner;
  Clock::duration lease{};
};

// Notes what has changed, and writes it in one transaction. Not thread-safe, except as noted.
class Journal {
 public:
  static constexpr int kFormatVersion = 1;

  struct Contents {
    std::vector<SessionRecord> sessions;
    std::vector<std::shared_ptr<Job>> jobs;  // without their steps, in the order of their ids
  };

  // Refuses a newer format.
  static absl::StatusOr<std::unique_ptr<Journal>> Open(const std::string& path,
                                                       Catalogue& catalogue, Lineage& lineage);
  // Fills the catalogue and the lineage. Each matrix has one pin, which is the caller's.
  absl::StatusOr<Contents> Load();

  void NoteMatrix(uint64_t id) { matrices_.insert(id); }
  void NoteRecipe(uint64_t id) { recipes_.insert(id); }
  // Nothing stands for one that is gone.
  void NoteJob(uint64_t id, std::shared_ptr<const Job> job) { jobs_[id] = std::move(job); }
  void NoteSession(uint64_t id, std::optional<SessionRecord> session) {
    sessions_[id] = std::move(session);
  }

  // What is written survives the death of the process. After a failure the notes are kept.
  absl::Status Write();
  // Whether what is written gives the matrix a name that has since passed to another.
  bool HasStaleName(uint64_t id);
  // Makes what has been written survive a power cut. Thread-safe.
  absl::Status Sync() const;
  // Moves the log into the database if it has grown. For one thread, beside any other call.
  void Checkpoint();

 private:
  Journal(std::string path, Catalogue& catalogue, Lineage& lineage)
      : path_(std::move(path)), catalogue_(catalogue), lineage_(lineage) {}

  absl::Status WriteNoted();
  absl::Status WriteMatrix(uint64_t id);
  absl::Status WriteRecipe(uint64_t id);
  absl::Status LoadMatrix(Database::Row row);
  absl::Status LoadRecipe(Database::Row row);

  const std::string path_;
  Catalogue& catalogue_;
  Lineage& lineage_;
  std::unique_ptr<Database> database_;
  std::unique_ptr<Database> checkpointer_;
  std::atomic<int> unmoved_rows_ = 0;
  std::set<uint64_t> matrices_;
  std::set<uint64_t> recipes_;
  std::map<uint64_t, std::shared_ptr<const Job>> jobs_;
  std::map<uint64_t, std::optional<SessionRecord>> sessions_;
};

}  // namespace tilewise::server
