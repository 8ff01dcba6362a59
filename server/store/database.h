// One connection to an SQLite database.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "absl/crc/crc32c.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

struct sqlite3;
struct sqlite3_stmt;

namespace tilewise::server {

// Owns the connection and its prepared statements. Not thread-safe.
class Database {
 public:
  // Text is bound as a blob.
  using Value = std::variant<int64_t, uint64_t, std::string_view>;

  enum class Mode {
    kUse,
    kInspect,  // leaves the files as they are; SQLite would otherwise merge and remove the log
  };

  // Gives a row's columns from left to right. Those past the last are 0 or empty.
  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    int64_t Integer();
    std::string_view Bytes();
    // Whether the next column is what `RunWithChecksum` made of the columns so far.
    bool ChecksumFollows();

   private:
    sqlite3_stmt* statement_;
    int column_ = 0;
    absl::crc32c_t checksum_{0};
  };

  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::string& path, Mode mode);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  absl::Status RunScript(const char* sql);
  // `sql` is a literal, which is prepared once.
  absl::Status Run(const char* sql, absl::Span<const Value> values = {});
  // Binds the values' checksum after them.
  absl::Status RunWithChecksum(const char* sql, std::initializer_list<Value> values);
  absl::Status ForEach(const char* sql, absl::FunctionRef<absl::Status(Row)> visit,
                       absl::Span<const Value> values = {});
  absl::StatusOr<int64_t> Integer(const char* sql);

 private:
  explicit Database(std::string path) : path_(std::move(path)) {}
  absl::Status Error() const;

  const std::string path_;
  sqlite3* connection_ = nullptr;
  std::map<const char*, sqlite3_stmt*> statements_;
};

}  // namespace tilewise::server
