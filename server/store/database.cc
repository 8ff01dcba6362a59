#include "server/store/database.h"

#include <sqlite3.h>

#include <system_error>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/status_macros.h"

namespace tilewise::server {
namespace {

int Bind(sqlite3_stmt* statement, int index, std::string_view bytes) {
  return sqlite3_bind_blob64(statement, index, bytes.empty() ? "" : bytes.data(), bytes.size(),
                             SQLITE_STATIC);
}

int Bind(sqlite3_stmt* statement, int index, std::integral auto number) {
  return sqlite3_bind_int64(statement, index, static_cast<int64_t>(number));
}

absl::crc32c_t Extend(absl::crc32c_t checksum, std::integral auto number) {
  static_assert(sizeof number == 8);
  return absl::ExtendCrc32c(checksum, {reinterpret_cast<const char*>(&number), sizeof number});
}

absl::crc32c_t Extend(absl::crc32c_t checksum, std::string_view bytes) {
  return absl::ExtendCrc32c(Extend(checksum, bytes.size()), bytes);
}

}  // namespace

int64_t Database::Row::Integer() {
  if (column_ == sqlite3_column_count(statement_)) return 0;
  const int64_t number = sqlite3_column_int64(statement_, column_++);
  checksum_ = Extend(checksum_, number);
  return number;
}

std::string_view Database::Row::Bytes() {
  if (column_ == sqlite3_column_count(statement_)) return {};
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column_));
  const std::string_view bytes(data, sqlite3_column_bytes(statement_, column_++));
  checksum_ = Extend(checksum_, bytes);
  return bytes;
}

bool Database::Row::ChecksumFollows() {
  const auto expected = static_cast<uint32_t>(checksum_);
  return Integer() == expected;
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::string& path, Mode mode) {
  std::unique_ptr<Database> database(new Database(path));
  if (sqlite3_open(path.c_str(), &database->connection_) != SQLITE_OK) return database->Error();
  sqlite3_db_config(database->connection_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE,
                    mode == Mode::kInspect ? 1 : 0, nullptr);
  sqlite3_busy_timeout(database->connection_, 1000);
  return database;
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

absl::Status Database::Error() const {
  std::string message = absl::StrCat(path_, ": ", sqlite3_errmsg(connection_));
  // SQLite's own text is just "disk I/O error", for a full disk too.
  if (const int cause = sqlite3_system_errno(connection_);
      cause != 0 && sqlite3_errcode(connection_) == SQLITE_IOERR) {
    absl::StrAppend(&message, ": ", std::generic_category().message(cause));
  }
  // A catalogue that is only out of reach must not be taken for a damaged one.
  switch (sqlite3_errcode(connection_)) {
    case SQLITE_BUSY:
    case SQLITE_CANTOPEN:
    case SQLITE_FULL:
    case SQLITE_IOERR:
    case SQLITE_NOMEM:
    case SQLITE_PERM:
      return absl::UnavailableError(message);
    default:
      return absl::DataLossError(message);
  }
}

absl::Status Database::RunScript(const char* sql) {
  return sqlite3_exec(connection_, sql, nullptr, nullptr, nullptr) == SQLITE_OK ? absl::OkStatus()
                                                                                : Error();
}

absl::Status Database::Run(const char* sql, absl::Span<const Value> values) {
  return ForEach(sql, [](Row) { return absl::OkStatus(); }, values);
}

absl::Status Database::RunWithChecksum(const char* sql, std::initializer_list<Value> values) {
  absl::crc32c_t checksum{0};
  for (const Value& value : values) {
    checksum = std::visit([&](auto held) { return Extend(checksum, held); }, value);
  }
  std::vector<Value> bound(values);
  bound.emplace_back(int64_t{static_cast<uint32_t>(checksum)});
  return Run(sql, bound);
}

absl::Status Database::ForEach(const char* sql, absl::FunctionRef<absl::Status(Row)> visit,
                               absl::Span<const Value> values) {
  sqlite3_stmt*& statement = statements_[sql];
  if (!statement && sqlite3_prepare_v2(connection_, sql, -1, &statement, nullptr) != SQLITE_OK) {
    return Error();
  }
  const absl::Cleanup reset = [&] { sqlite3_reset(statement); };
  for (int index = 1; const Value& value : values) {
    const auto bind = [&](auto held) { return Bind(statement, index++, held); };
    if (std::visit(bind, value) != SQLITE_OK) return Error();
  }
  int result = sqlite3_step(statement);
  for (; result == SQLITE_ROW; result = sqlite3_step(statement)) {
    RETURN_IF_ERROR(visit(Row(statement)));
  }
  return result == SQLITE_DONE ? absl::OkStatus() : Error();
}

absl::StatusOr<int64_t> Database::Integer(const char* sql) {
  int64_t number = 0;
  RETURN_IF_ERROR(ForEach(sql, [&](Row row) {
    number = row.Integer();
    return absl::OkStatus();
  }));
  return number;
}

}  // namespace tilewise::server
