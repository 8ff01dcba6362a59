// The reader of each format. Their blocks have at most `block_bytes` bytes.
#pragma once

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "core/formats/column_choice.h"
#include "core/formats/column_names.h"
#include "core/formats/matrix_file.h"
#include "core/formats/matrix_input.h"
#include "core/formats/text_file.h"
#include "core/host/file.h"

namespace tilewise {

inline constexpr Index kBlockBytes = 2 << 20;

// A reader, and what is needed to stack its rows with those of other files.
struct OpenedFile {
  std::unique_ptr<MatrixReader> reader;
  ColumnNames columns;
  // The line of a row with only separators, after a table's last numbers.
  std::optional<Index> empty_last_row;
};

absl::StatusOr<std::unique_ptr<MatrixReader>> OpenNpy(File file, Index block_bytes);
absl::StatusOr<std::unique_ptr<MatrixReader>> OpenMatrixMarket(TextFile text, Index block_bytes);
absl::StatusOr<OpenedFile> OpenCsv(TextFile text, const ReadOptions& options, Index block_bytes);

// `places` has where each column goes, or kLeftOut.
std::unique_ptr<MatrixReader> MoveColumns(std::unique_ptr<MatrixReader> reader,
                                          std::vector<Index> places);

// Applies the options to a file whose columns have no names.
absl::StatusOr<OpenedFile> WithChosenColumns(std::unique_ptr<MatrixReader> reader,
                                             const std::string& name, const ReadOptions& options);

// Tells the format from the first bytes and the name.
absl::StatusOr<OpenedFile> OpenInput(const MatrixInput& input, const ReadOptions& options,
                                     Index block_bytes);

}  // namespace tilewise
