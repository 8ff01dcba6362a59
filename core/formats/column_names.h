// Matches the columns of row shards by their names.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/formats/matrix_file.h"

namespace tilewise {

struct ColumnNames {
  enum class Source {
    kHeader,
    // A first row such as 0,1,2, which only its spelling tells from the numbers below.
    kNumberedHeader,
    // A comment, or a line that the user skipped. It may be a title, so it need not match.
    kRemark,
  };

  // One for each column, or none.
  std::vector<std::string> names;
  Source source = Source::kHeader;
  // The lines above the numbers, in a CSV or TSV file.
  std::optional<Index> lines_above;
};

// The columns take the order of the first shard that names them. Keeps that shard's names only.
class ColumnMatcher {
 public:
  void Add(const std::string& file, const ColumnNames& columns);
  // After the last shard: fails if the place of some column is in doubt.
  absl::Status Check(const ReadOptions& options) const;
  // Where each of a shard's columns goes. Empty if they stay where they are.
  std::vector<Index> Places(const ColumnNames& columns) const;

 private:
  std::string first_file_;
  ColumnNames first_;
  // The first shard of each kind, or "".
  std::string reordered_;
  std::string unnamed_;
  std::string numbered_;
  std::string table_without_header_;
  // What is wrong with the first shard whose names differ, or "".
  std::string mismatch_;
  std::optional<Index> lines_above_;
  bool all_start_alike_ = true;
};

}  // namespace tilewise
