// Moves matrices between files and the pool in bounded memory. The ranks themselves read and write
// a .npy path that lies under the pool's data root.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "client/cpp/session.h"
#include "core/formats/matrix_file.h"
#include "core/formats/matrix_input.h"

namespace tilewise {

struct LoadOptions {
  MatrixOptions matrix;
  // The file's if unset. Complex does not convert to real, and nothing to bool or int64.
  std::optional<ScalarType> type;
};

// A file, or a glob or folder of row shards, whose type and shape are known but whose elements have
// not been read. It serves as an Operand. One thread uses it at a time.
class MatrixFile {
 public:
  static absl::StatusOr<std::shared_ptr<MatrixFile>> Open(const std::string& pattern,
                                                          const ReadOptions& options = {});
  // For files that have no path. There is at least one.
  static absl::StatusOr<std::shared_ptr<MatrixFile>> OpenInputs(std::vector<MatrixInput> inputs,
                                                                const ReadOptions& options = {});

  const MatrixFileInfo& info() const { return info_; }
  // Returns when the matrix is complete. A failure leaves no matrix.
  absl::StatusOr<Matrix> Load(const Session& session, const LoadOptions& options = {});

 private:
  MatrixFile() = default;

  // What errors call the files.
  std::string pattern_;
  // The ranks may read `pattern_` themselves.
  bool has_path_ = false;
  std::vector<MatrixInput> inputs_;
  ReadOptions read_options_;
  MatrixFileInfo info_;
  // Null once a load has used it up.
  std::unique_ptr<MatrixReader> reader_;
};

absl::StatusOr<Matrix> Load(const Session& session, const std::string& pattern,
                            const LoadOptions& options = {}, const ReadOptions& read = {});

// The name tells the format. The file appears whole or not at all. The path "-" writes CSV to
// standard output, and "npy:-", "tsv:-" or "mtx:-" another format. That goes to the descriptor, so
// flush `stdout` first.
absl::Status Save(const Matrix& matrix, const std::string& path);

}  // namespace tilewise
