// Turns a table's rows into numbers, and says which option gets past a cell that is none.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/formats/csv_layout.h"
#include "core/formats/parsed_text.h"

namespace tilewise {

// Thread-safe.
class RowParser {
 public:
  RowParser(CsvLayout layout, char decimal, bool complex, ReadOptions options);

  // Passes over what the layout says is no row.
  void Parse(std::string_view row, ParsedChunk& chunk) const;

 private:
  TextError Explain(std::string_view row, std::string_view cell, Index at) const;
  std::string ExplainWidth(std::string_view row) const;

  CsvLayout layout_;
  char decimal_;
  bool complex_;
  ReadOptions options_;
};

// The fault of a row that has text in a column that is read.
std::optional<TextError> FindText(std::string_view row, const CsvLayout& layout,
                                  const ReadOptions& options);

}  // namespace tilewise
