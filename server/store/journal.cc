#include "server/store/journal.h"

#include <fcntl.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "server/store/matrix_file.h"

namespace tilewise::server {
namespace {

constexpr int kRowsPerCheckpoint = 500;

// A commit does not wait for the disk. The log is moved in the background, and by a commit only if
// that falls far behind.
constexpr char kSettings[] = R"(
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = NORMAL;
  PRAGMA wal_autocheckpoint = 4096;
  PRAGMA journal_size_limit = 20000000;)";

bool IsAbsentOrEmpty(const std::string& path) {
  std::error_code error;
  return std::filesystem::file_size(path, error) == 0 || error;
}

absl::Status CheckCommits(const StateFiles& folder, const Tables& tables) {
  // The mark is made before the first table of format 2.
  if (tables.format < 2 && IsAbsentOrEmpty(folder.commit_mark())) return absl::OkStatus();
  const absl::StatusOr<uint64_t> marked = CommitMark::Read(folder.commit_mark());
  if (absl::IsNotFound(marked.status())) return absl::DataLossError("commit-mark is missing");
  RETURN_IF_ERROR(marked.status());
  if (tables.commits >= *marked) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrCat("the catalogue has ", tables.commits, " of its ", *marked,
                   " commits, so catalogue.db-wal or catalogue.db is damaged or missing"));
}

// A file that the catalogue does not list is taken for a deleted matrix's, and removed. One that is
// newer than all that it lists may be a lost matrix's instead.
absl::Status CheckNoNewerFiles(const StateFiles& folder, const Tables& tables) {
  // From format 2 on, the mark vouches for the catalogue, unless both came from an older backup.
  ASSIGN_OR_RETURN(const std::set<uint64_t> files,
                   tables.format < 2 ? folder.ListMatrixFiles() : folder.ListNameFiles());
  const uint64_t newest = tables.matrices.empty() ? 0 : tables.matrices.back().matrix.id;
  if (files.empty() || *files.rbegin() <= newest) return absl::OkStatus();
  if (tables.format == 0) {
    return absl::DataLossError("it has matrix files, but catalogue.db is missing or empty");
  }
  return absl::DataLossError(
      absl::StrCat("matrix ", *files.rbegin(), " is newer than the catalogue, so catalogue.db-wal ",
                   "is damaged or missing, or the catalogue is an older copy"));
}

}  // namespace

Tables InspectCatalogue(const StateFiles& folder) {
  Tables tables;
  // SQLite would remove the log of an empty database.
  if (!IsAbsentOrEmpty(folder.catalogue())) {
    const auto database = Database::Open(folder.catalogue(), Database::Mode::kInspect);
    tables = database.ok() ? ReadTables(**database) : Tables{.damage = database.status()};
  }
  if (tables.damage.ok()) tables.damage = CheckNoNewerFiles(folder, tables);
  if (tables.damage.ok()) tables.damage = CheckCommits(folder, tables);
  return tables;
}

absl::StatusOr<std::unique_ptr<Journal>> Journal::Open(const StateFiles& folder,
                                                       const Tables& tables, Catalogue& catalogue,
                                                       Lineage& lineage) {
  const std::string path = folder.catalogue();
  std::unique_ptr<Journal> journal(new Journal(path, catalogue, lineage));
  // SQLite gives its other files the permissions of this one.
  RETURN_IF_ERROR(OpenPrivate(path, O_RDONLY | O_CREAT).status());
  ASSIGN_OR_RETURN(journal->database_, Database::Open(path, Database::Mode::kUse));
  RETURN_IF_ERROR(journal->database_->RunScript(kSettings));
  if (tables.format >= 2) {
    RETURN_IF_ERROR(journal->database_->Run("SELECT count FROM commits"));  // opens the log
    RETURN_IF_ERROR(SyncPath(path + "-wal"));
  }
  ASSIGN_OR_RETURN(journal->mark_, CommitMark::Start(folder.commit_mark(), tables.commits));
  RETURN_IF_ERROR(SyncPath(folder.path()));
  if (tables.format < kFormatVersion) {
    RETURN_IF_ERROR(WriteTables(*journal->database_, tables));
    RETURN_IF_ERROR(SyncPath(folder.path()));
  }
  ASSIGN_OR_RETURN(journal->checkpointer_, Database::Open(path, Database::Mode::kUse));
  RETURN_IF_ERROR(journal->checkpointer_->RunScript(kSettings));
  return journal;
}

absl::Status Journal::WriteNoted(uint64_t commit) {
  Database& database = *database_;
  RETURN_IF_ERROR(database.Run("BEGIN IMMEDIATE"));
  for (const auto& [id, session] : sessions_) {
    RETURN_IF_ERROR(session ? WriteRow(database, *session)
                            : database.Run("DELETE FROM sessions WHERE id = ?", {id}));
  }
  for (const uint64_t id : matrices_) {
    const Matrix* const matrix = catalogue_.Record(id);
    RETURN_IF_ERROR(matrix ? WriteRow(database, *matrix, catalogue_.HasName(*matrix))
                           : database.Run("DELETE FROM matrices WHERE id = ?", {id}));
  }
  for (const uint64_t id : holds_) {
    const SessionHold* const hold = catalogue_.FindHold(id);
    RETURN_IF_ERROR(hold ? WriteRow(database, *hold)
                         : database.Run("DELETE FROM holds WHERE id = ?", {id}));
  }
  for (const uint64_t id : recipes_) {
    const Recipe* const recipe = lineage_.Find(id);
    RETURN_IF_ERROR(recipe ? WriteRow(database, *recipe)
                           : database.Run("DELETE FROM steps WHERE id = ?", {id}));
  }
  for (const auto& [id, job] : jobs_) {
    RETURN_IF_ERROR(job ? WriteRow(database, *job)
                        : database.Run("DELETE FROM jobs WHERE id = ?", {id}));
  }
  for (const uint64_t id : settled_) RETURN_IF_ERROR(WriteSettled(database, id));
  RETURN_IF_ERROR(WriteCommitCount(database, commit));
  return database.Run("COMMIT");
}

absl::Status Journal::Write() {
  const size_t rows = sessions_.size() + matrices_.size() + holds_.size() + recipes_.size() +
                      jobs_.size() + settled_.size();
  if (rows == 0) return absl::OkStatus();
  const uint64_t commit = mark_->written() + 1;
  if (const absl::Status status = WriteNoted(commit); !status.ok()) {
    database_->Run("ROLLBACK").IgnoreError();  // SQLite may have done so by itself
    unmoved_rows_ += kRowsPerCheckpoint;       // an emptied log has room again
    return absl::ResourceExhaustedError(
        absl::StrCat("the state directory cannot record changes (", status.message(),
                     "); delete matrices or make room on its disk"));
  }
  mark_->NoteWritten(commit);
  sessions_.clear();
  matrices_.clear();
  holds_.clear();
  recipes_.clear();
  jobs_.clear();
  settled_.clear();
  unmoved_rows_ += static_cast<int>(rows);
  return absl::OkStatus();
}

bool Journal::HasStaleName(uint64_t id) {
  bool stale = false;
  const auto check = [&](Database::Row row) -> absl::Status {
    const std::string owner(row.Bytes());
    ASSIGN_OR_RETURN(const Matrix matrix, ParseDescription(row.Bytes()));
    stale = catalogue_.Find(owner, matrix.naming.name).ok();
    return absl::OkStatus();
  };
  const absl::Status read = database_->ForEach(
      "SELECT owner, description FROM matrices WHERE id = ? AND has_name", check, {id});
  return stale || !read.ok();
}

// A commit is either in the log or has been moved to the database, and a move syncs.
absl::Status Journal::Sync() const {
  const uint64_t commits = mark_->written();
  RETURN_IF_ERROR(SyncPath(path_ + "-wal"));
  mark_->NoteSynced(commits);
  return absl::OkStatus();
}

void Journal::Checkpoint() {
  if (unmoved_rows_ < kRowsPerCheckpoint) return;
  unmoved_rows_ = 0;
  checkpointer_->Run("PRAGMA wal_checkpoint(PASSIVE)").IgnoreError();  // the log keeps it all
}

}  // namespace tilewise::server
