#include "server/store/tables.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/errors/cause.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "google/protobuf/util/time_util.h"
#include "server/store/migration.h"

namespace tilewise::server {
namespace {

using google::protobuf::util::TimeUtil;
using Row = Database::Row;

constexpr const char* kSchema[] = {
    "CREATE TABLE commits (count INTEGER)",
    "CREATE TABLE sessions (id INTEGER PRIMARY KEY, owner BLOB, lease_ns INTEGER, process BLOB, "
    "crc INTEGER)",
    "CREATE TABLE matrices (id INTEGER PRIMARY KEY, owner BLOB, session INTEGER, description BLOB, "
    "listed INTEGER, has_name INTEGER, ttl_ns INTEGER, has_file INTEGER, saved INTEGER, "
    "step INTEGER, saving_for INTEGER, error_code INTEGER, error BLOB, crc INTEGER)",
    "CREATE TABLE holds (id INTEGER PRIMARY KEY, owner BLOB, session INTEGER, matrix INTEGER, "
    "crc INTEGER)",
    "CREATE TABLE steps (id INTEGER PRIMARY KEY, job INTEGER, position INTEGER, queued INTEGER, "
    "microseconds INTEGER, history INTEGER, accepted INTEGER, outputs BLOB, step BLOB, "
    "fingerprints BLOB, crc INTEGER)",
    "CREATE TABLE jobs (id INTEGER PRIMARY KEY, owner BLOB, session INTEGER, mode INTEGER, "
    "deadline_ns INTEGER, status BLOB, digest BLOB, input_versions BLOB, has_effects INTEGER, "
    "fetched_step INTEGER, fetched_output INTEGER, fetched BLOB, crc INTEGER, settled INTEGER)"};
constexpr std::string_view kJobsOfFormat2 =
    "CREATE TABLE jobs (id INTEGER PRIMARY KEY, owner BLOB, session INTEGER, "
    "ends_with_call INTEGER, deadline_ns INTEGER, status BLOB, digest BLOB, input_versions BLOB, "
    "has_effects INTEGER, crc INTEGER, settled INTEGER)";

// The column `error_code` holds the error's cause above its code.
constexpr int kCauseUnit = 256;

int64_t CodeAndCause(const absl::Status& error) {
  return error.raw_code() + kCauseUnit * static_cast<int64_t>(CauseOf(error));
}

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

template <typename T>
std::string_view Pack(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

template <typename T>
std::vector<T> Unpack(std::string_view bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(T));
  return values;
}

absl::Status Parse(std::string_view bytes, google::protobuf::Message& message) {
  if (message.ParseFromString(bytes)) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("a stored ", message.GetTypeName(), " is malformed"));
}

absl::Status ReadRow(Row& row, int /*format*/, SessionRecord& session) {
  session.id = row.Integer();
  session.owner = row.Bytes();
  session.lease = std::chrono::nanoseconds(row.Integer());
  return Parse(row.Bytes(), session.process);
}

absl::Status ReadRow(Row& row, int /*format*/, StoredMatrix& stored) {
  row.Integer();
  const std::string_view owner = row.Bytes();
  const uint64_t session_id = row.Integer();
  Matrix& matrix = stored.matrix;
  ASSIGN_OR_RETURN(matrix, ParseDescription(row.Bytes()));
  matrix.owner = owner;
  matrix.session_id = session_id;
  matrix.visibility = row.Integer() != 0 ? Visibility::kListed : Visibility::kHidden;
  stored.has_name = row.Integer() != 0;
  matrix.naming.ttl = Duration(row.Integer());
  if (row.Integer() != 0) matrix.storage.file = FileState::kPartial;
  if (row.Integer() != 0) matrix.storage.file = FileState::kComplete;
  matrix.storage.recipe = row.Integer();
  matrix.storage.saving_for = row.Integer();
  const auto code = static_cast<int>(row.Integer());
  matrix.error = StatusOf(code % kCauseUnit, row.Bytes(), code / kCauseUnit);
  return absl::OkStatus();
}

absl::Status ReadRow(Row& row, int /*format*/, SessionHold& hold) {
  hold.id = row.Integer();
  hold.owner = row.Bytes();
  hold.session_id = row.Integer();
  hold.matrix_id = row.Integer();
  return absl::OkStatus();
}

absl::Status ReadRow(Row& row, int format, Recipe& recipe) {
  recipe.id = row.Integer();
  recipe.job_id = row.Integer();
  recipe.position = static_cast<int>(row.Integer());
  recipe.queued = row.Integer() != 0;
  recipe.microseconds = row.Integer();
  recipe.history = row.Integer();
  recipe.accepted = row.Integer() != 0;
  std::vector<uint64_t> numbers;
  for (const std::string_view number : absl::StrSplit(row.Bytes(), ' ', absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(number, &numbers.emplace_back())) {
      return absl::DataLossError(absl::StrCat("step ", recipe.id, " has malformed outputs"));
    }
  }
  recipe.steps = row.Bytes();
  std::vector<v1::Step> steps(1);
  if (format < 3) {  // one step, and an id or 0 for each of its outputs
    RETURN_IF_ERROR(Parse(recipe.steps, steps.front()));
    for (int index = 0; index < std::ssize(numbers); ++index) {
      if (numbers[index] != 0) recipe.outputs.push_back({0, index, numbers[index]});
    }
  } else {
    steps = recipe.ParseSteps();
    if (steps.empty()) return absl::DataLossError("a stored tilewise.v1.Step is malformed");
    for (size_t i = 0; i + 2 < numbers.size(); i += 3) {
      recipe.outputs.push_back(
          {static_cast<int>(numbers[i]), static_cast<int>(numbers[i + 1]), numbers[i + 2]});
    }
  }
  recipe.SetSteps(steps);
  recipe.fingerprints = Unpack<Fingerprint>(row.Bytes());
  return absl::OkStatus();
}

absl::Status ReadRow(Row& row, int format, std::shared_ptr<Job>& made) {
  Job& job = *(made = std::make_shared<Job>());
  row.Integer();
  job.owner = row.Bytes();
  job.session_id = row.Integer();
  job.mode = static_cast<JobMode>(row.Integer());
  const int64_t deadline = row.Integer();
  if (deadline >= 0) job.deadline = TimePointOf(TimeUtil::NanosecondsToTimestamp(deadline));
  RETURN_IF_ERROR(Parse(row.Bytes(), job.status));
  job.submitted = TimePointOf(job.status.create_time());
  job.request.digest = row.Bytes();
  job.request.input_versions = Unpack<uint64_t>(row.Bytes());
  job.request.has_effects = row.Integer() != 0;
  if (format < 3) return absl::OkStatus();
  job.fetched.step = static_cast<int>(row.Integer());
  job.fetched.output = static_cast<int>(row.Integer());
  job.fetched.elements = row.Bytes();
  return absl::OkStatus();
}

// Goes on past a damaged row, for the sake of recovery. Returns the first damage.
template <typename Record>
absl::Status ReadAll(Database& database, const char* select, int format,
                     std::vector<Record>& records) {
  absl::Status damage;
  const absl::Status read = database.ForEach(select, [&](Row row) {
    Record record;
    absl::Status status = ReadRow(row, format, record);
    if (status.ok() && format > 1 && !row.ChecksumFollows()) {
      status = absl::DataLossError("a row of catalogue.db fails its checksum");
    }
    if constexpr (std::is_same_v<Record, std::shared_ptr<Job>>) {
      record->settled = static_cast<uint64_t>(row.Integer()) == record->status.id();
    }
    if (status.ok()) records.push_back(std::move(record));
    damage.Update(status);
    return absl::OkStatus();
  });
  damage.Update(read);
  return damage;
}

// Checksums cover the rows' contents. This covers what holds the rows.
absl::Status CheckStructure(Database& database, int format) {
  RETURN_IF_ERROR(database.ForEach("PRAGMA quick_check(1)", [](Row row) {
    const std::string_view verdict = row.Bytes();
    return verdict == "ok"
               ? absl::OkStatus()
               : absl::DataLossError(absl::StrCat("catalogue.db is malformed: ", verdict));
  }));
  if (format == 1) return absl::OkStatus();
  size_t known = 0;
  size_t others = 0;
  RETURN_IF_ERROR(database.ForEach("SELECT sql FROM sqlite_schema", [&](Row row) {
    std::string_view table = row.Bytes();
    if (format == 2 && table == kJobsOfFormat2) table = *std::rbegin(kSchema);
    ++(std::ranges::find(kSchema, table) != std::end(kSchema) ? known : others);
    return absl::OkStatus();
  }));
  if (others == 0 && known == (format == 0 ? 0 : std::size(kSchema))) return absl::OkStatus();
  return absl::DataLossError("catalogue.db does not have the tables of its format");
}

}  // namespace

absl::StatusOr<Matrix> ParseDescription(std::string_view bytes) {
  v1::Matrix description;
  RETURN_IF_ERROR(Parse(bytes, description));
  Matrix matrix{.id = description.id(),
                .state = description.state(),
                .naming = {description.name()},
                .vector = description.vector(),
                .scratch = description.scratch(),
                .generation = description.generation(),
                .create_time = description.create_time(),
                .expire_time = description.expire_time()};
  if (description.has_expire_time()) matrix.expiry = TimePointOf(description.expire_time());
  ASSIGN_OR_RETURN(matrix.spec, FromProto(description.spec(), PoolShape()));
  return matrix;
}

Tables ReadTables(Database& database) {
  Tables tables;
  const absl::StatusOr<int64_t> version = database.Integer("PRAGMA user_version");
  if (!version.ok()) return {.damage = version.status()};
  if (*version > kFormatVersion) {
    tables.damage = absl::FailedPreconditionError(absl::StrCat(
        "it has format ", *version, " but this version of Tilewise reads up to format ",
        kFormatVersion, "; use a newer one"));
    return tables;
  }
  const int format = tables.format = static_cast<int>(*version);
  const absl::Status structure = tables.damage = CheckStructure(database, format);
  if (format == 0) return tables;
  const auto read = [&](const char* select, auto& records) {
    const absl::Status status = ReadAll(database, select, format, records);
    tables.damage.Update(status);
    return status.ok();
  };
  // Columns that an older format lacks read as 0 or as empty.
  read("SELECT * FROM sessions ORDER BY id", tables.sessions);
  read("SELECT * FROM matrices ORDER BY id", tables.matrices);
  read("SELECT * FROM jobs ORDER BY id", tables.jobs);
  tables.has_every_recipe =
      read("SELECT * FROM steps ORDER BY id", tables.recipes) && structure.ok();
  if (format == 1) {
    MigrateFromFormat1(tables);
    return tables;
  }
  read("SELECT * FROM holds ORDER BY id", tables.holds);
  const absl::StatusOr<int64_t> commits = database.Integer("SELECT count FROM commits");
  tables.damage.Update(commits.status());
  tables.commits = commits.value_or(0);
  return tables;
}

absl::Status WriteTables(Database& database, const Tables& tables) {
  RETURN_IF_ERROR(database.RunScript(
      absl::StrCat("BEGIN IMMEDIATE; DROP TABLE IF EXISTS sessions; DROP TABLE IF EXISTS matrices;"
                   "DROP TABLE IF EXISTS steps; DROP TABLE IF EXISTS jobs;"
                   "DROP TABLE IF EXISTS holds; DROP TABLE IF EXISTS commits;",
                   absl::StrJoin(kSchema, ";"), "; PRAGMA user_version = ", kFormatVersion)
          .c_str()));
  RETURN_IF_ERROR(database.Run("INSERT INTO commits VALUES (?)", {tables.commits}));
  for (const SessionRecord& session : tables.sessions) RETURN_IF_ERROR(WriteRow(database, session));
  for (const auto& [matrix, has_name] : tables.matrices) {
    RETURN_IF_ERROR(WriteRow(database, matrix, has_name));
  }
  for (const SessionHold& hold : tables.holds) RETURN_IF_ERROR(WriteRow(database, hold));
  for (const Recipe& recipe : tables.recipes) RETURN_IF_ERROR(WriteRow(database, recipe));
  for (const auto& job : tables.jobs) RETURN_IF_ERROR(WriteRow(database, *job));
  return database.Run("COMMIT");
}

absl::Status WriteRow(Database& database, const SessionRecord& session) {
  return database.RunWithChecksum(
      "REPLACE INTO sessions VALUES (?, ?, ?, ?, ?)",
      {session.id, session.owner, Nanoseconds(session.lease), session.process.SerializeAsString()});
}

absl::Status WriteRow(Database& database, const Matrix& matrix, bool has_name) {
  v1::Matrix description = Describe(matrix);
  description.set_state(matrix.state);  // a damaged file may be put back
  return database.RunWithChecksum(
      "REPLACE INTO matrices VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {matrix.id, matrix.owner, matrix.session_id, description.SerializeAsString(),
       Flag(matrix.listed()), Flag(has_name), Nanoseconds(matrix.naming.ttl),
       Flag(matrix.has_file()), Flag(matrix.saved()), matrix.storage.recipe,
       matrix.storage.saving_for, CodeAndCause(matrix.error), matrix.error.message()});
}

absl::Status WriteRow(Database& database, const SessionHold& hold) {
  return database.RunWithChecksum("REPLACE INTO holds VALUES (?, ?, ?, ?, ?)",
                                  {hold.id, hold.owner, hold.session_id, hold.matrix_id});
}

absl::Status WriteRow(Database& database, const Recipe& recipe) {
  std::string outputs;
  for (const auto& [step, index, id] : recipe.outputs)
    absl::StrAppend(&outputs, step, " ", index, " ", id, " ");
  return database.RunWithChecksum(
      "REPLACE INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {recipe.id, recipe.job_id, int64_t{recipe.position}, Flag(recipe.queued), recipe.microseconds,
       recipe.history, Flag(recipe.accepted), outputs, recipe.steps, Pack(recipe.fingerprints)});
}

absl::Status WriteRow(Database& database, const Job& job) {
  RETURN_IF_ERROR(database.RunWithChecksum(
      "REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
      {job.status.id(), job.owner, job.session_id, static_cast<int64_t>(job.mode),
       UnixNanoseconds(job.deadline), job.status.SerializeAsString(), job.request.digest,
       Pack(job.request.input_versions), Flag(job.request.has_effects), int64_t{job.fetched.step},
       int64_t{job.fetched.output}, job.fetched.elements}));
  return job.settled ? WriteSettled(database, job.status.id()) : absl::OkStatus();
}

// The checksum does not cover this column. It holds the id, so that damage reads as not settled.
absl::Status WriteSettled(Database& database, uint64_t job_id) {
  return database.Run("UPDATE jobs SET settled = id WHERE id = ?", {job_id});
}

absl::Status WriteCommitCount(Database& database, uint64_t commits) {
  return database.Run("UPDATE commits SET count = ?", {commits});
}

}  // namespace tilewise::server
