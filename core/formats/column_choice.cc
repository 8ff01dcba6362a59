#include "core/formats/column_choice.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "absl/strings/str_cat.h"
#include "core/formats/option_text.h"
#include "core/formats/text_file.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

std::string ListNames(const std::vector<std::string>& names) {
  constexpr Index kMostListed = 40;
  if (names.empty()) return "its columns have no names, so choose them by position";
  std::string list = "its columns are ";
  for (Index at = 0; at < std::min(std::ssize(names), kMostListed); ++at) {
    absl::StrAppend(&list, at > 0 ? ", " : "", QuotedName(names[at]));
  }
  if (std::ssize(names) <= kMostListed) return list;
  return absl::StrCat(list, " and ", std::ssize(names) - kMostListed, " more");
}

class ColumnFinder {
 public:
  ColumnFinder(std::string_view file, Index width, const std::vector<std::string>& names)
      : file_(file), width_(width), names_(names) {
    for (Index at = 0; at < std::ssize(names); ++at) by_name_[names[at]].push_back(at);
  }

  // Several columns may have one name.
  absl::StatusOr<std::vector<Index>> Find(const TableColumn& column) const {
    if (const auto* const name = std::get_if<std::string>(&column)) {
      if (by_name_.contains(*name)) return by_name_.at(*name);
      return Refuse(
          absl::StrCat("has no column named ", QuotedName(*name), "; ", ListNames(names_)));
    }
    const Index at = std::get<Index>(column);
    if (at >= -width_ && at < width_) return std::vector{at < 0 ? at + width_ : at};
    const std::string number = absl::StrCat(at);
    return Refuse(absl::StrCat(
        "has no column at position ", at, "; it has ", Count(width_, "column"),
        ", and positions count from 0",
        by_name_.contains(number) ? ". In quotes, \"" + number + "\" is a column's name" : ""));
  }

  absl::Status Refuse(std::string_view cause) const {
    return absl::InvalidArgumentError(absl::StrCat(file_, ": ", cause));
  }

 private:
  std::string_view file_;
  Index width_;
  const std::vector<std::string>& names_;
  std::map<std::string_view, std::vector<Index>> by_name_;
};

}  // namespace

absl::StatusOr<std::vector<Index>> ChooseColumns(std::string_view file, Index width,
                                                 const std::vector<std::string>& names,
                                                 Index index_cols, const ReadOptions& options) {
  std::vector<Index> chosen(options.columns.empty() ? width - index_cols : 0);
  std::iota(chosen.begin(), chosen.end(), index_cols);
  if (!options.selects()) return chosen;
  const ColumnFinder finder(file, width, names);
  std::set<Index> seen;
  for (const TableColumn& column : options.columns) {
    ASSIGN_OR_RETURN(const std::vector<Index> found, finder.Find(column));
    if (found.size() > 1) {
      return finder.Refuse(absl::StrCat(found.size(), " columns are named ",
                                        QuotedName(names[found[0]]), "; choose by position"));
    }
    if (!seen.insert(found[0]).second) {
      return finder.Refuse(absl::StrCat(OptionName(options, "columns"),
                                        " has the column at position ", found[0], " twice"));
    }
    chosen.push_back(found[0]);
  }
  std::set<Index> excluded;
  for (const TableColumn& column : options.exclude) {
    ASSIGN_OR_RETURN(const std::vector<Index> found, finder.Find(column));
    excluded.insert(found.begin(), found.end());
  }
  std::erase_if(chosen, [&](Index at) { return excluded.contains(at); });
  if (chosen.empty()) return finder.Refuse(OptionName(options, "exclude") + " leaves no column");
  return chosen;
}

std::vector<Index> PlacesOf(const std::vector<Index>& chosen, Index width) {
  std::vector<Index> places(width, kLeftOut);
  for (Index place = 0; place < std::ssize(chosen); ++place) places[chosen[place]] = place;
  return places;
}

bool AsksForAny(const ReadOptions& options, std::span<const std::string_view> names) {
  if (!options.selects()) return false;
  const std::set<std::string_view> known(names.begin(), names.end());
  const auto is_known = [&](const TableColumn& column) {
    const auto* const name = std::get_if<std::string>(&column);
    return name != nullptr && !name->empty() && known.contains(*name);
  };
  return std::ranges::any_of(options.columns, is_known) ||
         std::ranges::any_of(options.exclude, is_known);
}

}  // namespace tilewise
