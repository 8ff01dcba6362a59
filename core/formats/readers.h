// The reader of each format. Their blocks have at most `block_bytes` bytes.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/file.h"
#include "core/formats/matrix_file.h"
#include "core/formats/text_file.h"

namespace tilewise {

absl::StatusOr<std::unique_ptr<MatrixReader>> OpenNpy(File file, Index block_bytes);
absl::StatusOr<std::unique_ptr<MatrixReader>> OpenMatrixMarket(TextFile text, Index block_bytes);
absl::StatusOr<std::unique_ptr<MatrixReader>> OpenCsv(TextFile text, const ReadOptions& options,
                                                      Index block_bytes);

}  // namespace tilewise
