#include "core/formats/market_header.h"

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/formats/npy.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

// The next line that is not blank, and not a comment if those are to be skipped.
absl::StatusOr<std::string> NextContent(TextFile& text, bool skip_comments) {
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<std::string_view> next, text.NextLine());
    if (!next) {
      return absl::InvalidArgumentError(
          absl::StrCat(text.name(), ": is truncated: it ends before its Matrix Market sizes"));
    }
    const std::string_view line = absl::StripAsciiWhitespace(*next);
    if (!line.empty() && !(skip_comments && line[0] == '%')) return std::string(line);
  }
}

std::vector<std::string> Words(std::string_view line) {
  constexpr size_t kEnough = 1024;
  return absl::StrSplit(line.substr(0, kEnough), absl::ByAnyChar(" \t"), absl::SkipEmpty());
}

template <typename Meaning>
absl::StatusOr<Meaning> Choose(const TextFile& text, const std::vector<std::string>& words,
                               size_t index,
                               std::initializer_list<std::pair<const char*, Meaning>> choices) {
  const std::string word = index < words.size() ? words[index] : "";
  std::string names;
  for (const auto& [name, meaning] : choices) {
    if (absl::EqualsIgnoreCase(word, name)) return meaning;
    absl::StrAppend(&names, names.empty() ? "" : ", ", name);
  }
  return TextError{text.line_number(), static_cast<Index>(index) + 1,
                   absl::StrCat("the banner has ", Quoted(word), " in place of one of: ", names)}
      .In(text.name());
}

absl::Status ReadBanner(TextFile& text, MarketHeader& header) {
  ASSIGN_OR_RETURN(const std::string line, NextContent(text, false));
  if (!IsMarketBanner(line)) {
    return TextError{text.line_number(), 1,
                     absl::StrCat("expected the %%MatrixMarket banner, but found ", Quoted(line))}
        .In(text.name());
  }
  const std::vector<std::string> words = Words(line);
  RETURN_IF_ERROR(Choose<bool>(text, words, 1, {{"matrix", true}}).status());
  ASSIGN_OR_RETURN(header.coordinate,
                   Choose<bool>(text, words, 2, {{"array", false}, {"coordinate", true}}));
  ASSIGN_OR_RETURN(header.parts, Choose<int>(text, words, 3,
                                             {{"real", 1},
                                              {"double", 1},
                                              {"integer", 1},
                                              {"unsigned-integer", 1},
                                              {"complex", 2},
                                              {"pattern", 0}}));
  ASSIGN_OR_RETURN(header.symmetry, Choose<Symmetry>(text, words, 4,
                                                     {{"general", Symmetry::kGeneral},
                                                      {"symmetric", Symmetry::kSymmetric},
                                                      {"skew-symmetric", Symmetry::kSkew},
                                                      {"hermitian", Symmetry::kHermitian}}));
  if (header.parts == 0 && !header.coordinate) {
    return TextError{text.line_number(), 4, "only a coordinate file can hold a pattern"}.In(
        text.name());
  }
  return absl::OkStatus();
}

}  // namespace

bool IsMarketBanner(std::string_view line) {
  line = absl::StripLeadingAsciiWhitespace(line);
  return absl::StartsWithIgnoreCase(line, "%%MatrixMarket") ||
         absl::StartsWithIgnoreCase(line, "%MatrixMarket");
}

absl::StatusOr<MarketHeader> ReadMarketHeader(TextFile& text) {
  MarketHeader header;
  RETURN_IF_ERROR(ReadBanner(text, header));
  ASSIGN_OR_RETURN(const std::string line, NextContent(text, true));
  const auto bad = [&](size_t index, std::string cause) {
    return TextError{text.line_number(), static_cast<Index>(index) + 1, std::move(cause)}.In(
        text.name());
  };
  const std::vector<std::string> words = Words(line);
  const size_t wanted = header.coordinate ? 3 : 2;
  if (words.size() != wanted) {
    return bad(std::min(words.size(), wanted),
               absl::StrCat("expected the sizes (rows, columns", wanted == 3 ? ", entries" : "",
                            "), but found ", Quoted(line)));
  }
  Index sizes[3] = {};
  for (size_t i = 0; i < wanted; ++i) {
    if (!absl::SimpleAtoi(words[i], &sizes[i]) || words[i].starts_with('-')) {
      return bad(i, absl::StrCat(Quoted(words[i]), " is not a size"));
    }
  }
  header.shape = {sizes[0], sizes[1]};
  RETURN_IF_ERROR(CheckDenseSize(text.name(), header.type(), header.shape));
  const Index n = header.shape.rows;
  if (header.symmetry != Symmetry::kGeneral && n != header.shape.cols) {
    return bad(1, absl::StrCat("a matrix with symmetry must be square, but this one is ",
                               ToString(header.shape)));
  }
  if (header.coordinate) {
    header.entries = sizes[2];
  } else if (header.symmetry == Symmetry::kGeneral) {
    header.entries = header.shape.elements();
  } else {
    header.entries = n * (header.symmetry == Symmetry::kSkew ? n - 1 : n + 1) / 2;
  }
  return header;
}

}  // namespace tilewise
