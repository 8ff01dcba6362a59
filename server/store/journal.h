// Mirrors sessions, matrices, jobs and their steps in the state directory's catalogue.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/store/commit_mark.h"
#include "server/store/state_files.h"
#include "server/store/tables.h"

namespace tilewise::server {

// Reads a state directory's catalogue and changes nothing. `damage` also tells if the catalogue has
// lost commits, or is older than the matrix files.
Tables InspectCatalogue(const StateFiles& folder);

// Notes what has changed, and writes it in one transaction. Not thread-safe, except as noted.
class Journal {
 public:
  // `tables` are what `InspectCatalogue` has found, undamaged. Makes or migrates the catalogue.
  static absl::StatusOr<std::unique_ptr<Journal>> Open(const StateFiles& folder,
                                                       const Tables& tables, Catalogue& catalogue,
                                                       Lineage& lineage);

  void NoteMatrix(uint64_t id) { matrices_.insert(id); }
  void NoteHold(uint64_t id) { holds_.insert(id); }
  void NoteRecipe(uint64_t id) { recipes_.insert(id); }
  void NoteSettled(uint64_t job_id) { settled_.push_back(job_id); }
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

  absl::Status WriteNoted(uint64_t commit);

  const std::string path_;
  Catalogue& catalogue_;
  Lineage& lineage_;
  std::unique_ptr<Database> database_;
  std::unique_ptr<Database> checkpointer_;
  std::unique_ptr<CommitMark> mark_;
  std::atomic<int> unmoved_rows_ = 0;
  std::set<uint64_t> matrices_;
  std::set<uint64_t> holds_;
  std::set<uint64_t> recipes_;
  std::vector<uint64_t> settled_;
  std::map<uint64_t, std::shared_ptr<const Job>> jobs_;
  std::map<uint64_t, std::optional<SessionRecord>> sessions_;
};

}  // namespace tilewise::server
