#include "server/store/journal.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "google/protobuf/util/time_util.h"
#include "server/store/matrix_file.h"

namespace tilewise::server {
namespace {

using google::protobuf::util::TimeUtil;

constexpr int kRowsPerCheckpoint = 500;

// A commit does not wait for the disk. The log is moved in the background, and by a commit only if
// that falls far behind.
constexpr char kSettings[] = R"(
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = NORMAL;
  PRAGMA wal_autocheckpoint = 4096;
  PRAGMA journal_size_limit = 20000000;)";

constexpr char kSchema[] = R"(
  BEGIN;
  CREATE TABLE sessions (id INTEGER PRIMARY KEY, owner BLOB, lease_ns INTEGER);
  CREATE TABLE matrices (
    id INTEGER PRIMARY KEY, owner BLOB, session INTEGER, description BLOB, listed INTEGER,
    has_name INTEGER, ttl_ns INTEGER, has_file INTEGER, saved INTEGER, step INTEGER,
    saving_for INTEGER, error_code INTEGER, error BLOB);
  CREATE TABLE jobs (
    id INTEGER PRIMARY KEY, owner BLOB, session INTEGER, ends_with_call INTEGER,
    deadline_ns INTEGER, status BLOB);
  CREATE TABLE steps (
    id INTEGER PRIMARY KEY, job INTEGER, position INTEGER, queued INTEGER, microseconds INTEGER,
    history INTEGER, accepted INTEGER, outputs BLOB, step BLOB);
  PRAGMA user_version = 1;
  COMMIT;)";

int64_t Flag(bool value) { return value ? 1 : 0; }

int64_t Nanoseconds(std::optional<Clock::duration> duration) {
  return duration ? std::chrono::nanoseconds(*duration).count() : -1;
}

std::optional<Clock::duration> Duration(int64_t nanoseconds) {
  return nanoseconds < 0 ? std::nullopt : std::optional(std::chrono::nanoseconds(nanoseconds));
}

int64_t UnixNanoseconds(Clock::time_point time) {
  return time == kNever ? -1 : TimeUtil::TimestampToNanoseconds(TimestampIn(time - Clock::now()));
}

absl::Status Parse(std::string_view bytes, google::protobuf::Message& message) {
  if (message.ParseFromString(bytes)) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("a stored ", message.GetTypeName(), " is malformed"));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Journal>> Journal::Open(const std::string& path,
                                                       Catalogue& catalogue, Lineage& lineage) {
  std::unique_ptr<Journal> journal(new Journal(path, catalogue, lineage));
  ASSIGN_OR_RETURN(journal->database_, Database::Open(path));
  ASSIGN_OR_RETURN(const int64_t version, journal->database_->Integer("PRAGMA user_version"));
  if (version > kFormatVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat("it has format ", version, " but this version of Tilewise reads up to format ",
                     kFormatVersion, "; use a newer one"));
  }
  RETURN_IF_ERROR(journal->database_->RunScript(kSettings));
  if (version == 0) RETURN_IF_ERROR(journal->database_->RunScript(kSchema));
  ASSIGN_OR_RETURN(journal->checkpointer_, Database::Open(path));
  RETURN_IF_ERROR(journal->checkpointer_->RunScript(kSettings));
  return journal;
}

absl::StatusOr<Journal::Contents> Journal::Load() {
  Contents contents;
  RETURN_IF_ERROR(database_->ForEach("SELECT * FROM sessions", [&](Database::Row row) {
    contents.sessions.push_back({static_cast<uint64_t>(row.Integer()), std::string(row.Bytes()),
                                 std::chrono::nanoseconds(row.Integer())});
    return absl::OkStatus();
  }));
  RETURN_IF_ERROR(database_->ForEach("SELECT * FROM matrices ORDER BY id",
                                     [&](Database::Row row) { return LoadMatrix(row); }));
  RETURN_IF_ERROR(database_->ForEach("SELECT * FROM steps ORDER BY id",
                                     [&](Database::Row row) { return LoadRecipe(row); }));
  RETURN_IF_ERROR(database_->ForEach("SELECT * FROM jobs ORDER BY id", [&](Database::Row row) {
    Job& job = *contents.jobs.emplace_back(std::make_shared<Job>());
    row.Integer();
    job.owner = row.Bytes();
    job.session_id = row.Integer();
    job.ends_with_call = row.Integer() != 0;
    const int64_t deadline = row.Integer();
    if (deadline >= 0) job.deadline = TimePointOf(TimeUtil::NanosecondsToTimestamp(deadline));
    RETURN_IF_ERROR(Parse(row.Bytes(), job.status));
    job.submitted = TimePointOf(job.status.create_time());
    return absl::OkStatus();
  }));
  return contents;
}

absl::Status Journal::LoadMatrix(Database::Row row) {
  Matrix matrix;
  matrix.id = row.Integer();
  matrix.owner = row.Bytes();
  matrix.session_id = row.Integer();
  v1::Matrix description;
  RETURN_IF_ERROR(Parse(row.Bytes(), description));
  ASSIGN_OR_RETURN(matrix.spec, FromProto(description.spec(), PoolShape()));
  matrix.state = description.state();
  matrix.vector = description.vector();
  matrix.scratch = description.scratch();
  matrix.generation = description.generation();
  matrix.create_time = description.create_time();
  matrix.expire_time = description.expire_time();
  matrix.listed = row.Integer() != 0;
  const bool has_name = row.Integer() != 0;
  matrix.naming = {description.name(), Duration(row.Integer())};
  matrix.has_file = row.Integer() != 0;
  matrix.saved = row.Integer() != 0;
  matrix.recipe = row.Integer();
  matrix.saving_for = row.Integer();
  const auto code = static_cast<absl::StatusCode>(row.Integer());
  matrix.error = absl::Status(code, row.Bytes());
  catalogue_.Restore(std::move(matrix), has_name);
  return absl::OkStatus();
}

absl::Status Journal::WriteMatrix(uint64_t id) {
  const Matrix* const matrix = catalogue_.Record(id);
  if (matrix == nullptr) return database_->Run("DELETE FROM matrices WHERE id = ?", {id});
  return database_->Run(
      "REPLACE INTO matrices VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {id, matrix->owner, matrix->session_id, Describe(*matrix).SerializeAsString(),
       Flag(matrix->listed), Flag(catalogue_.HasName(*matrix)), Nanoseconds(matrix->naming.ttl),
       Flag(matrix->has_file), Flag(matrix->saved), matrix->recipe, matrix->saving_for,
       int64_t{matrix->error.raw_code()}, matrix->error.message()});
}

absl::Status Journal::LoadRecipe(Database::Row row) {
  Recipe recipe{.journaled = true};
  recipe.id = row.Integer();
  recipe.job_id = row.Integer();
  recipe.position = static_cast<int>(row.Integer());
  recipe.queued = row.Integer() != 0;
  recipe.microseconds = row.Integer();
  recipe.history = row.Integer();
  recipe.accepted = row.Integer() != 0;
  for (const std::string_view id : absl::StrSplit(row.Bytes(), ' ', absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(id, &recipe.outputs.emplace_back())) {
      return absl::DataLossError(absl::StrCat("step ", recipe.id, " has malformed outputs"));
    }
  }
  RETURN_IF_ERROR(Parse(row.Bytes(), recipe.step));
  return lineage_.Add(std::move(recipe)).status();
}

absl::Status Journal::WriteRecipe(uint64_t id) {
  const Recipe* const recipe = lineage_.Find(id);
  if (recipe == nullptr) return database_->Run("DELETE FROM steps WHERE id = ?", {id});
  if (recipe->journaled) {
    return database_->Run("UPDATE steps SET queued = ?, microseconds = ? WHERE id = ?",
                          {Flag(recipe->queued), recipe->microseconds, id});
  }
  return database_->Run("REPLACE INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                        {id, recipe->job_id, int64_t{recipe->position}, Flag(recipe->queued),
                         recipe->microseconds, recipe->history, Flag(recipe->accepted),
                         absl::StrJoin(recipe->outputs, " "), recipe->step.SerializeAsString()});
}

absl::Status Journal::WriteNoted() {
  RETURN_IF_ERROR(database_->Run("BEGIN IMMEDIATE"));
  for (const auto& [id, session] : sessions_) {
    RETURN_IF_ERROR(session ? database_->Run("REPLACE INTO sessions VALUES (?, ?, ?)",
                                             {id, session->owner, Nanoseconds(session->lease)})
                            : database_->Run("DELETE FROM sessions WHERE id = ?", {id}));
  }
  for (const uint64_t id : matrices_) RETURN_IF_ERROR(WriteMatrix(id));
  for (const uint64_t id : recipes_) RETURN_IF_ERROR(WriteRecipe(id));
  for (const auto& [id, job] : jobs_) {
    RETURN_IF_ERROR(
        job ? database_->Run("REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?)",
                             {id, job->owner, job->session_id, Flag(job->ends_with_call),
                              UnixNanoseconds(job->deadline), job->status.SerializeAsString()})
            : database_->Run("DELETE FROM jobs WHERE id = ?", {id}));
  }
  return database_->Run("COMMIT");
}

absl::Status Journal::Write() {
  const size_t rows = sessions_.size() + matrices_.size() + recipes_.size() + jobs_.size();
  if (rows == 0) return absl::OkStatus();
  if (const absl::Status status = WriteNoted(); !status.ok()) {
    database_->Run("ROLLBACK").IgnoreError();  // SQLite may have done so by itself
    unmoved_rows_ += kRowsPerCheckpoint;       // an emptied log has room again
    return absl::ResourceExhaustedError(
        absl::StrCat("the state directory cannot record changes (", status.message(),
                     "); delete matrices or make room on its disk"));
  }
  for (const uint64_t id : std::exchange(recipes_, {})) {
    if (Recipe* const recipe = lineage_.Find(id)) recipe->journaled = true;
  }
  sessions_.clear();
  matrices_.clear();
  jobs_.clear();
  unmoved_rows_ += static_cast<int>(rows);
  return absl::OkStatus();
}

bool Journal::HasStaleName(uint64_t id) {
  bool stale = false;
  const auto check = [&](Database::Row row) -> absl::Status {
    const std::string owner(row.Bytes());
    v1::Matrix description;
    RETURN_IF_ERROR(Parse(row.Bytes(), description));
    stale = catalogue_.Find(owner, description.name()).ok();
    return absl::OkStatus();
  };
  const absl::Status read = database_->ForEach(
      "SELECT owner, description FROM matrices WHERE id = ? AND has_name", check, {id});
  return stale || !read.ok();
}

// A commit is either in the log or has been moved to the database, and a move syncs.
absl::Status Journal::Sync() const { return SyncPath(path_ + "-wal"); }

void Journal::Checkpoint() {
  if (unmoved_rows_ < kRowsPerCheckpoint) return;
  unmoved_rows_ = 0;
  checkpointer_->Run("PRAGMA wal_checkpoint(PASSIVE)").IgnoreError();  // the log keeps it all
}

}  // namespace tilewise::server
