// The catalogue's intact rows may be out of date, and the name files and matrix files are not. So
// the files decide what has a name, and nothing that was unfinished in the rows is taken up again.
#include "server/store/recover.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <map>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "core/status_macros.h"
#include "server/store/journal.h"
#include "server/store/matrix_file.h"

namespace tilewise::server {
namespace {

namespace fs = std::filesystem;

class Recovery {
 public:
  Recovery(const StateFiles& folder, Tables& tables) : folder_(folder), tables_(tables) {}

  absl::StatusOr<std::string> Run() {
    ASSIGN_OR_RETURN(files_, folder_.ListMatrixFiles());
    for (StoredMatrix& row : std::exchange(tables_.matrices, {}))
      rows_[row.matrix.id] = std::move(row);
    FailUnfinishedWork();
    RETURN_IF_ERROR(RestoreNames());
    AdoptNamelessFiles();
    DropBrokenReferences();
    int64_t named = 0;
    for (auto& [id, row] : rows_) {
      named += row.has_name ? 1 : 0;
      tables_.matrices.push_back(std::move(row));
    }
    notes_.push_back(absl::StrCat("recovered ", named, " named matrices"));
    return absl::StrJoin(notes_, "\n");
  }

  // The files that the new catalogue does not list, which a gateway would remove.
  const std::vector<uint64_t>& unreadable() const { return unreadable_; }

 private:
  static void Hide(StoredMatrix& row) {
    row.has_name = false;
    row.matrix.naming = {};
    row.matrix.visibility = Visibility::kHidden;
  }

  static void Fail(StoredMatrix& row) {
    Matrix& matrix = row.matrix;
    if (!row.has_name) matrix.naming = {};
    matrix.state = v1::MATRIX_STATE_FAILED;
    matrix.error = absl::DataLossError(absl::StrCat(
        "matrix ", matrix.id, " was lost with the catalogue; upload or compute it again"));
    matrix.storage.recipe = matrix.storage.saving_for = 0;
  }

  // A job may have run after its last row was written, and must not run twice.
  void FailUnfinishedWork() {
    for (const std::shared_ptr<Job>& job : tables_.jobs) {
      v1::Job& status = job->status;
      if (status.done()) continue;
      status.set_done(true);
      status.set_state(v1::JOB_STATE_FAILED);
      *status.mutable_end_time() = TimestampIn();
      status.mutable_error()->set_code(static_cast<int>(absl::StatusCode::kDataLoss));
      status.mutable_error()->set_message(
          "the catalogue was damaged; the job may or may not have run");
      notes_.push_back(absl::StrCat("job ", status.id(), " may or may not have run"));
    }
    std::erase_if(tables_.recipes, [](const Recipe& recipe) { return recipe.queued; });
    for (auto& [id, row] : rows_) {
      if (row.matrix.state != v1::MATRIX_STATE_READY && !row.matrix.failed()) Fail(row);
      row.matrix.storage.saving_for = 0;
    }
  }

  // Lists a complete file under a name, unless a later call has given that name away.
  bool Adopt(Matrix matrix) {
    if (!names_.emplace(matrix.owner, matrix.naming.name).second) return false;
    if (matrix.expiry != kNever) {
      matrix.naming.ttl = std::max(Clock::duration::zero(), matrix.expiry - Clock::now());
    }
    matrix.state = v1::MATRIX_STATE_READY;
    matrix.scratch = false;
    matrix.storage.file = FileState::kComplete;
    const uint64_t id = matrix.id;
    rows_[id] = {std::move(matrix), /*has_name=*/true};
    adopted_.insert(id);
    return true;
  }

  absl::Status RestoreNames() {
    ASSIGN_OR_RETURN(const std::set<uint64_t> name_files, folder_.ListNameFiles());
    for (const uint64_t id : name_files | std::views::reverse) {
      absl::StatusOr<Matrix> matrix = folder_.ReadNameFile(id);
      if (!matrix.ok()) {
        notes_.emplace_back(matrix.status().message());
        continue;
      }
      // It keeps its name even without a sound file, which may yet be put back.
      if (const auto file = MatrixFile::Inspect(folder_.matrices(), id); !file.ok()) {
        notes_.push_back(absl::StrCat(Quote(matrix->naming.name), ": ", file.status().message()));
      }
      Adopt(*std::move(matrix));
    }
    for (auto& [id, row] : rows_) {
      if (!row.has_name || adopted_.contains(id)) continue;
      const Matrix& matrix = row.matrix;
      const bool deleted_since = matrix.saved() && !files_.contains(id);
      if (deleted_since || !names_.emplace(matrix.owner, matrix.naming.name).second) {
        Hide(row);
      } else if (matrix.is_history() && tables_.has_every_recipe) {
        notes_.push_back(absl::StrCat("the history ", Quote(matrix.naming.name),
                                      " may lack its last pushes; check its version"));
      }
    }
    return absl::OkStatus();
  }

  // Any other complete file may be that of a matrix whose name was lost, so it gets one.
  void AdoptNamelessFiles() {
    for (const uint64_t id : files_) {
      const auto row = rows_.find(id);
      if (row != rows_.end() && row->second.has_name) continue;
      const absl::StatusOr<MatrixSpec> spec = MatrixFile::Inspect(folder_.matrices(), id);
      if (!spec.ok()) {
        if (row == rows_.end()) unreadable_.push_back(id);
        continue;
      }
      Matrix matrix{.id = id, .spec = *spec, .create_time = TimestampIn()};
      if (row != rows_.end()) {
        const Matrix& known = row->second.matrix;
        if (!known.listed() && known.saved()) continue;  // it was deleted or replaced
        matrix.owner = known.owner;
        matrix.spec = known.spec;
        matrix.vector = known.vector;
      }
      matrix.naming.name = absl::StrCat("recovered/", id);
      notes_.push_back(absl::StrCat("a ", ToString(spec->shape), " ", Name(spec->type),
                                    " matrix with no known name is now ", matrix.naming.name));
      Adopt(std::move(matrix));
    }
  }

  void DropBrokenReferences() {
    std::erase_if(tables_.recipes, [&](Recipe& recipe) {
      const bool whole = std::ranges::all_of(recipe.ParseInputs(),
                                             [&](uint64_t id) { return rows_.contains(id); }) &&
                         (recipe.history == 0 || rows_.contains(recipe.history));
      if (!whole && recipe.history != 0) tables_.has_every_recipe = false;
      return !whole;
    });
    for (auto& [id, row] : rows_) {
      // A history that lacked one of its pairs would give other results, and no error.
      if (row.matrix.is_history() && !tables_.has_every_recipe) Fail(row);
    }
    std::set<uint64_t> sessions;
    for (const SessionRecord& session : tables_.sessions) sessions.insert(session.id);
    std::erase_if(tables_.holds,
                  [&](const SessionHold& hold) { return !sessions.contains(hold.session_id); });
    for (auto& [id, row] : rows_) {
      if (!sessions.contains(row.matrix.session_id)) row.matrix.session_id = 0;
    }
  }

  const StateFiles& folder_;
  Tables& tables_;
  std::set<uint64_t> files_;
  std::map<uint64_t, StoredMatrix> rows_;
  std::set<std::pair<std::string, std::string>> names_;  // with their owners
  std::set<uint64_t> adopted_;
  std::vector<uint64_t> unreadable_;
  std::vector<std::string> notes_;
};

absl::Status Move(const std::string& from, const std::string& to) {
  if (std::rename(from.c_str(), to.c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
  return FileError(from);
}

absl::Status WriteCatalogue(const std::string& path, const Tables& tables) {
  RETURN_IF_ERROR(OpenPrivate(path, O_WRONLY | O_CREAT | O_TRUNC).status());
  ASSIGN_OR_RETURN(const auto database, Database::Open(path, Database::Mode::kUse));
  return WriteTables(*database, tables);
}

}  // namespace

absl::StatusOr<std::string> RecoverStateFolder(const std::string& path) {
  const StateFiles folder(path);
  std::error_code error;
  if (!fs::is_directory(folder.matrices(), error)) {
    return absl::NotFoundError(path + " is not a state directory: it has no folder `matrices`");
  }
  RETURN_IF_ERROR(folder.Prepare());
  Tables tables = InspectCatalogue(folder);
  if (tables.damage.ok()) return "the catalogue is sound; nothing was changed";
  if (!absl::IsDataLoss(tables.damage)) return tables.damage;
  Recovery recovery(folder, tables);
  ASSIGN_OR_RETURN(const std::string report, recovery.Run());

  const std::string fresh = folder.catalogue() + ".new";
  RETURN_IF_ERROR(WriteCatalogue(fresh, tables));
  const std::string kept = absl::StrCat(
      path, absl::FormatTime("/damaged-%Y%m%dT%H%M%E6SZ", absl::Now(), absl::UTCTimeZone()));
  if (mkdir(kept.c_str(), 0700) != 0) return FileError(kept);
  std::vector<std::string> moved = {folder.catalogue(), folder.catalogue() + "-wal",
                                    folder.catalogue() + "-shm", folder.commit_mark()};
  for (const uint64_t id : recovery.unreadable()) {
    moved.push_back(MatrixFile::PathOf(folder.matrices(), id));
  }
  ASSIGN_OR_RETURN(const std::set<uint64_t> name_files, folder.ListNameFiles());
  for (const uint64_t id : name_files) {
    if (!folder.ReadNameFile(id).ok()) moved.push_back(folder.NameFile(id));
  }
  for (const std::string& file : moved) {
    RETURN_IF_ERROR(Move(file, kept / fs::path(file).filename()));
  }
  RETURN_IF_ERROR(CommitMark::Start(folder.commit_mark(), tables.commits).status());
  RETURN_IF_ERROR(Move(fresh, folder.catalogue()));
  RETURN_IF_ERROR(SyncPath(path));
  return absl::StrCat(tables.damage.message(), "\n", report,
                      "\nthe old catalogue, and files that could not be read, are in ", kept,
                      "\nunnamed results and request ids from after the damage are gone");
}

}  // namespace tilewise::server
