// Reads and writes matrix files in bounded memory: .npy, Matrix Market, CSV and TSV.
//
// A reader or writer owns its files, and is used by one thread at a time. Errors name the file and,
// in text, the line and column. A malformed file is INVALID_ARGUMENT.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "core/scalar.h"
#include "core/shape.h"

namespace tilewise {

// How errors and notes spell an option: `.skip_rows = 1`, `--skip-rows 1`, `skip_rows=1` or
// `skip_rows: 1`.
enum class OptionStyle { kMember, kFlag, kKeyword, kYaml };

// A name from the header, or a position from 0. A negative position counts from the end.
using TableColumn = std::variant<std::string, Index>;

// What an empty cell, or a mark such as NA, becomes.
enum class MissingCells { kError, kNan };

// Chooses columns, and settles what a CSV or TSV file leaves open. What is unset is found from the
// file.
struct ReadOptions {
  // Between cells. A space stands for any run of spaces and tabs.
  std::optional<char> separator;
  // '.' or ','.
  std::optional<char> decimal;
  // The lines above the first row of numbers.
  std::optional<Index> skip_rows;
  // Reads only these, in this order. All if empty.
  std::vector<TableColumn> columns;
  // Leaves these out. They may hold anything.
  std::vector<TableColumn> exclude;
  MissingCells missing = MissingCells::kError;
  OptionStyle style = OptionStyle::kMember;

  bool selects() const { return !columns.empty() || !exclude.empty(); }
};

struct MatrixFileInfo {
  ScalarType type = ScalarType::kFloat64;
  Shape shape;
  // The file holds a 1-D array, which reads as one column.
  bool vector = false;
  // What the user should be told, such as "a.csv: skipped 2 rows above the numbers".
  std::vector<std::string> notes;
};

// A rectangle's elements: packed, little-endian, at most 2 MiB and never empty.
struct MatrixBlock {
  Rect rect;
  Order order = Order::kColumnMajor;
  std::string data;
};

class MatrixReader {
 public:
  virtual ~MatrixReader() = default;

  virtual const MatrixFileInfo& info() const = 0;
  // The next block, or nothing after the last. Blocks are disjoint, cover the matrix and come in
  // any order. The file is known to be sound only when this has returned nothing.
  virtual absl::StatusOr<std::optional<MatrixBlock>> Next() = 0;
};

// The files that a pattern names, in natural order. A folder stands for the parts in it.
absl::StatusOr<std::vector<std::string>> MatchFiles(const std::string& pattern);

// `pattern` is a file, or a glob or a folder whose files are stacked by rows in natural order (2
// before 10), with their columns matched by name. The first bytes tell the format. Nothing the size
// of the matrix is allocated, so the caller can refuse a shape before reading on.
absl::StatusOr<std::unique_ptr<MatrixReader>> OpenMatrixReader(const std::string& pattern,
                                                               const ReadOptions& options = {});

// The matrix in another floating type, if one is given. Refuses to drop imaginary parts or to
// overflow. Errors call the file `name`.
absl::StatusOr<std::unique_ptr<MatrixReader>> ReadAs(std::unique_ptr<MatrixReader> reader,
                                                     std::optional<ScalarType> type,
                                                     const std::string& name);

// Takes a matrix band by band. Destroying it before Commit leaves no file behind.
class MatrixWriter {
 public:
  virtual ~MatrixWriter() = default;

  // The order of the elements within each band.
  virtual Order order() const = 0;
  // Zero for an empty matrix.
  virtual Index band_count() const = 0;
  // At most 32 MiB. Safe to call from any thread, so that bands can be fetched ahead.
  virtual Rect Band(Index index) const = 0;
  // Takes the packed elements of the first band that has not been written yet.
  virtual absl::Status Write(std::string_view band) = 0;
  // After the last band: makes the file appear, replacing any that was there.
  virtual absl::Status Commit() = 0;
};

// "-" and "/dev/stdout" are standard output, as CSV. "npy:-" or "mtx.gz:-" gives it another format.
bool IsStandardOutput(std::string_view path);
// What errors call it.
inline constexpr std::string_view kStandardOutputName = "standard output";

// The name tells the format: .npy, or .mtx, .csv or .tsv with an optional .gz. `vector` writes a
// single row or column as a 1-D array where the format has those.
absl::StatusOr<std::unique_ptr<MatrixWriter>> CreateMatrixWriter(const std::string& path,
                                                                 ScalarType type, Shape shape,
                                                                 bool vector = false);

// Fails as CreateMatrixWriter would for a bad name or folder, so that no work is spent first.
absl::Status CheckOutputPath(const std::string& path);

// Writes all that `reader` holds to a new file.
absl::Status ConvertMatrixFile(MatrixReader& reader, const std::string& path);

}  // namespace tilewise
