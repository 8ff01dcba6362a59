// Reads matrix files that have no path, such as those that a client has sent.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/matrix_file.h"
#include "core/host/file.h"

namespace tilewise {

// Hears how many bytes of a file's text have been read, after gzip, about once for each MiB. The
// count starts again with each pass over the file. An error ends the reading.
using TextWatcher = std::function<absl::Status(int64_t text_bytes)>;

struct MatrixInput {
  // What errors and notes call the file. Its ending hints at the format.
  std::string name;
  // Gives the file under that name, positioned at its start. One input is open at a time.
  std::function<absl::StatusOr<File>()> open;
  // Names the columns of a .npy file that was made from the chosen columns of a table, so that the
  // options choose none again. May be empty.
  std::vector<std::string> columns;
  // May be empty.
  TextWatcher watcher;
};

// The files of MatchFiles.
absl::StatusOr<std::vector<MatrixInput>> FindMatrixInputs(const std::string& pattern);

absl::Status CheckReadOptions(const ReadOptions& options);

// Stacks one or more inputs by rows, and matches their columns by name where they have names.
absl::StatusOr<std::unique_ptr<MatrixReader>> OpenMatrixInputs(std::vector<MatrixInput> inputs,
                                                               const ReadOptions& options);

// A file without a name in the temporary folder. Errors call it `name`, and show no path.
absl::StatusOr<File> OpenScratch(const std::string& name);

}  // namespace tilewise
