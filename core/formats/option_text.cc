#include "core/formats/option_text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/formats/csv_cells.h"
#include "core/formats/unicode.h"
#include "core/host/file.h"

namespace tilewise {
namespace {

bool IsPrintable(std::string_view name) {
  constexpr size_t kMostBytes = 100;
  return name.size() <= kMostBytes && std::ranges::none_of(name, absl::ascii_iscntrl) &&
         IsUtf8(name);
}

}  // namespace

std::string OptionName(const ReadOptions& options, std::string_view keyword) {
  switch (options.style) {
    case OptionStyle::kMember:
      return absl::StrCat(".", keyword);
    case OptionStyle::kFlag:
      return "--" + absl::StrReplaceAll(keyword, {{"_", "-"}});
    case OptionStyle::kKeyword:
      return absl::StrCat(keyword, "=");
    case OptionStyle::kYaml:
      return absl::StrCat(keyword, ":");
  }
  __builtin_unreachable();
}

std::string OptionWith(const ReadOptions& options, std::string_view keyword,
                       std::string_view value) {
  const char* const gap = options.style == OptionStyle::kKeyword ? "" : " ";
  return absl::StrCat(OptionName(options, keyword),
                      options.style == OptionStyle::kMember ? " = " : gap, value);
}

std::string SkipRowsOption(const ReadOptions& options, Index lines) {
  return OptionWith(options, "skip_rows", absl::StrCat(lines));
}

std::string MissingOption(const ReadOptions& options) {
  const char* const nan = options.style == OptionStyle::kKeyword ? "'nan'" : "nan";
  return OptionWith(options, "missing",
                    options.style == OptionStyle::kMember ? "MissingCells::kNan" : nan);
}

std::string ExcludeOption(const ReadOptions& options, const std::vector<TableColumn>& columns) {
  const bool flag = options.style == OptionStyle::kFlag;
  const bool member = options.style == OptionStyle::kMember;
  const auto append = [&](std::string* out, const TableColumn& column) {
    const auto* const name = std::get_if<std::string>(&column);
    if (name == nullptr) return absl::StrAppend(out, std::get<Index>(column));
    const bool bare = flag && std::ranges::all_of(
                                  *name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
    const char* const quote = member ? "\"" : "'";
    absl::StrAppend(out, bare ? *name : absl::StrCat(quote, *name, quote));
  };
  const std::string list = absl::StrJoin(columns, flag ? "," : ", ", append);
  if (flag) return OptionWith(options, "exclude", list);
  return OptionWith(options, "exclude", member ? "{" + list + "}" : "[" + list + "]");
}

bool IsEasyToType(std::string_view name) {
  return !name.empty() && !IsWhole(name) && name.find_first_of("'\",=\\") == name.npos &&
         IsPrintable(name);
}

std::string QuotedName(std::string_view name) {
  return IsPrintable(name) ? absl::StrCat("'", name, "'") : Quoted(name);
}

}  // namespace tilewise
