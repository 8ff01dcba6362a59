#include "core/formats/csv_decimal.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/formats/csv_cells.h"
#include "core/formats/numbers.h"
#include "core/formats/option_text.h"

namespace tilewise {

void DecimalFinder::AddRow(Index line_number, std::string_view line) {
  if (settled_) return;
  const bool has_mark =
      line.find('.') != line.npos || line.find(layout_.separator == ',' ? '"' : ',') != line.npos;
  if (!has_mark && whole_below_thousand_) return;
  CellCursor cells(line, layout_.separator);
  Index cells_read = 0;
  while (const std::optional<std::string_view> cell = cells.Next()) {
    const Index column = cells_read++;
    if (column >= layout_.width() || !layout_.reads(column)) continue;
    const size_t at = cell->find_last_of(".,");
    if (at == cell->npos) {
      whole_below_thousand_ |= IsWhole(*cell) && absl::StripPrefix(*cell, "-").size() <= 3;
      continue;
    }
    const char mark = ParseFortranComplex(*cell) ? '.' : (*cell)[at];
    if (!IsNumber(*cell)) continue;
    if (!HasThousands(WithPlainMinus(*cell), mark)) {
      settled_ = mark;
      return;
    }
    std::optional<Doubt>& doubt = mark == ',' ? comma_ : point_;
    if (!doubt) doubt = {line_number, cells_read, Quoted(*cell)};
    zero_after_point_ |= mark == '.' && cell->ends_with('0');
  }
}

bool DecimalFinder::PointMayGroup() const {
  // Spreadsheets write semicolons where the point groups thousands, and never commas or blanks.
  if (layout_.separator == ';') return true;
  if (layout_.width() > 1 && (layout_.separator == ',' || layout_.separator == ' ')) return false;
  // "1.500" beside "750" is neither a fixed number of decimals nor the fewest digits.
  return zero_after_point_ && whole_below_thousand_;
}

absl::StatusOr<char> DecimalFinder::Decimal(const std::string& name,
                                            const ReadOptions& options) const {
  if (settled_) return *settled_;
  if (!comma_ && !(point_ && PointMayGroup())) return '.';
  const Doubt& doubt = comma_ ? *comma_ : *point_;
  return TextError{doubt.line, doubt.column,
                   absl::StrCat("the ", comma_ ? "comma" : "point", " in ", doubt.quoted_cell,
                                " may mark decimals or thousands; name the decimal mark with ",
                                OptionWith(options, "decimal", "'.'"), " or ",
                                OptionWith(options, "decimal", "','"))}
      .In(name);
}

}  // namespace tilewise
