#include "core/formats/column_names.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "core/formats/option_text.h"
#include "core/formats/text_file.h"

namespace tilewise {
namespace {

using Source = ColumnNames::Source;

void KeepFirst(std::string& kept, const std::string& text) {
  if (kept.empty()) kept = text;
}

}  // namespace

std::vector<Index> ColumnMatcher::Places(const ColumnNames& columns) const {
  if (columns.names.size() != first_.names.size() || columns.names == first_.names) return {};
  // A name that comes twice is found only once, so it gives no order.
  std::map<std::string_view, Index> unused;
  for (Index place = 0; place < std::ssize(first_.names); ++place) {
    unused[first_.names[place]] = place;
  }
  std::vector<Index> places;
  for (const std::string& name : columns.names) {
    const auto found = unused.extract(name);
    if (found.empty()) return {};
    places.push_back(found.mapped());
  }
  return places;
}

void ColumnMatcher::Add(const std::string& file, const ColumnNames& columns) {
  if (!lines_above_) lines_above_ = columns.lines_above;
  all_start_alike_ &= columns.lines_above == lines_above_ && columns.lines_above.has_value();
  if (columns.names.empty()) {
    KeepFirst(unnamed_, file);
    if (columns.lines_above) KeepFirst(table_without_header_, file);
    return;
  }
  if (columns.source == Source::kNumberedHeader) KeepFirst(numbered_, file);
  if (!Places(columns).empty()) {
    KeepFirst(reordered_, file);
  } else if (columns.names == first_.names) {
    if (first_.source == Source::kRemark) first_.source = columns.source;
  } else if (!first_.names.empty() && columns.source == Source::kRemark) {
    KeepFirst(unnamed_, file);
  } else if (first_.names.empty() || first_.source == Source::kRemark) {
    KeepFirst(unnamed_, first_file_);
    first_file_ = file;
    first_ = columns;
  } else {
    const auto [here, there] = std::ranges::mismatch(columns.names, first_.names);
    KeepFirst(mismatch_, absl::StrCat(file, ": has a column named ", Quoted(*here), " where ",
                                      first_file_, " has ", Quoted(*there)));
  }
}

absl::Status ColumnMatcher::Check(const ReadOptions& options) const {
  if (!mismatch_.empty()) {
    // Otherwise the option would skip rows of some file, or not apply to it.
    const std::string way_out = all_start_alike_
                                    ? absl::StrCat("pass ", SkipRowsOption(options, *lines_above_),
                                                   " to stack them by position")
                                    : "give them the same names";
    return absl::InvalidArgumentError(
        absl::StrCat(mismatch_, "; shards are matched by their column names. If these are the ",
                     "same columns, ", way_out));
  }
  if (!numbered_.empty() && !table_without_header_.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(numbered_, ": seems to start with column numbers, but ", table_without_header_,
                     " does not; pass ", SkipRowsOption(options, 0),
                     " if no file has a header, or else give ", "every file the same header"));
  }
  if (!reordered_.empty() && !unnamed_.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(unnamed_, ": the order of its columns is unknown: it does not name them as ",
                     reordered_, " does, and the files that do have them in different orders"));
  }
  return absl::OkStatus();
}

}  // namespace tilewise
