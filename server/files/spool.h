// Keeps the files that a client sends on disk, because a table is read more than once.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/matrix_input.h"
#include "core/host/file.h"
#include "server/base/call.h"

namespace tilewise::server {

// For the files of one call together.
struct SpoolLimits {
  int64_t files = 100'000;
  // As they are sent, and again after gzip.
  int64_t bytes = int64_t{256} << 30;
  // In the names of files and columns.
  int64_t name_bytes = 16 << 20;
  // A call leaves as much of the disk free as it takes, up to this much.
  int64_t spare_disk_bytes = 1 << 30;
};

// All the files share one nameless file in TMPDIR, which goes with the spool. Their names are only
// labels for errors. For one thread. The call must outlive it.
class Spool {
 public:
  explicit Spool(const Call& call, SpoolLimits limits = {}) : call_(call), limits_(limits) {}
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;

  // Call it first.
  absl::Status Expect(int64_t file_count);
  absl::Status StartFile(const std::string& name, int64_t size, std::vector<std::string> columns);
  absl::Status Append(std::string_view data);
  // Fails unless every file is whole. The inputs refer to the spool, and reading them fails once
  // the call has ended.
  absl::StatusOr<std::vector<MatrixInput>> Finish();

 private:
  struct Entry {
    std::string name;
    int64_t offset = 0;
    int64_t size = 0;
    std::vector<std::string> columns;
    // The most that a pass has read, after gzip.
    int64_t text_bytes = 0;
  };

  absl::Status CheckLastIsWhole() const;
  absl::Status CheckRoom(const Entry& entry, int64_t more_bytes) const;
  absl::Status TooLarge(const Entry& entry, std::string_view when) const;
  absl::StatusOr<File> Open(const Entry& entry) const;
  absl::Status Watch(Entry& entry, int64_t text_bytes);

  const Call& call_;
  const SpoolLimits limits_;
  int64_t file_count_ = 0;
  std::optional<File> file_;
  std::vector<Entry> entries_;
  int64_t promised_bytes_ = 0;
  int64_t received_bytes_ = 0;
  int64_t name_bytes_ = 0;
  int64_t text_bytes_ = 0;
};

}  // namespace tilewise::server
