// Writes .npy, Matrix Market, CSV and TSV files.
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/formats/bands.h"
#include "core/formats/csv_cells.h"
#include "core/formats/matrix_file.h"
#include "core/formats/npy.h"
#include "core/formats/text_file.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

constexpr Index kBandBytes = 32 << 20;

enum class Format { kNpy, kMarket, kCsv, kTsv };

// A path, or for standard output, a name with the ending of its format.
std::string FormatName(const std::string& path) {
  if (!IsStandardOutput(path)) return path;
  return path.ends_with(":-") ? "." + path.substr(0, path.size() - 2) : ".csv";
}

bool IsGzip(const std::string& path) { return absl::EndsWithIgnoreCase(FormatName(path), ".gz"); }

absl::StatusOr<Format> FormatOf(const std::string& path) {
  const std::string name = PlainName(FormatName(path));
  if (name.ends_with(".npy") && !IsGzip(path)) return Format::kNpy;
  if (name.ends_with(".mtx")) return Format::kMarket;
  if (name.ends_with(".csv")) return Format::kCsv;
  if (name.ends_with(".tsv")) return Format::kTsv;
  return absl::InvalidArgumentError(absl::StrCat(
      path, IsStandardOutput(path)
                ? ": the format must be npy, or mtx, csv or tsv with an optional .gz"
                : ": the name must end in .npy, or in .mtx, .csv or .tsv with an optional .gz"));
}

absl::StatusOr<PendingFile> StartFile(std::string path, int64_t expected_bytes) {
  // A link keeps pointing at the file, which is replaced where it is.
  if (char* const target = realpath(path.c_str(), nullptr)) {
    path = target;
    std::free(target);
  }
  const std::string parent = SplitPath(path).first + ".";
  const int folder = open(parent.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return FileError(path);
  return PendingFile::Create(File(folder, parent), path, expected_bytes,
                             PendingFile::Sharing::kPrivate);
}

std::string Preamble(Format format, ScalarType type, Shape shape, bool vector) {
  switch (format) {
    case Format::kNpy:
      return FormatNpyHeader(type, shape, vector);
    case Format::kMarket:
      return absl::StrCat("%%MatrixMarket matrix array ",
                          IsComplex(type)    ? "complex"
                          : IsFloating(type) ? "real"
                                             : "integer",
                          " general\n", shape.rows, " ", shape.cols, "\n");
    case Format::kCsv:
    case Format::kTsv:
      return shape.empty() ? absl::StrCat(kEmptyCsvPrefix, shape.rows, " x ", shape.cols, "\n")
                           : "";
  }
  __builtin_unreachable();
}

// The fewest digits that read back as the same float64. Text has no other precision, so a float32
// is written as the float64 that equals it.
void AppendNumber(double value, std::string& text) {
  char digits[32];
  text.append(digits, std::to_chars(digits, std::end(digits), value).ptr);
}

void AppendNumber(int64_t value, std::string& text) { absl::StrAppend(&text, value); }

void AppendNumber(Bool value, std::string& text) { text += value == 0 ? '0' : '1'; }

class FileWriter : public MatrixWriter {
 public:
  // Standard output has no `file`.
  FileWriter(std::optional<PendingFile> file, GzipStream stream, Format format, ScalarType type,
             Shape shape, bool vector)
      : file_(std::move(file)),
        stream_(std::move(stream)),
        preamble_(Preamble(format, type, shape, vector)),
        format_(format),
        type_(type),
        cols_(shape.cols),
        bands_(shape, format == Format::kMarket ? Order::kColumnMajor : Order::kRowMajor,
               kBandBytes / SizeOf(type)) {}

  Order order() const override { return bands_.order(); }
  Index band_count() const override { return bands_.count(); }
  Rect Band(Index index) const override { return bands_[index]; }

  absl::Status Write(std::string_view band) override {
    if (written_ == band_count() ||
        std::ssize(band) != Band(written_).shape().elements() * SizeOf(type_)) {
      return absl::InvalidArgumentError(absl::StrCat(
          name(), ": ", band.size(), " bytes are not band ", written_ + 1, " of ", band_count()));
    }
    RETURN_IF_ERROR(Put(std::exchange(preamble_, {})));
    RETURN_IF_ERROR(format_ == Format::kNpy ? Put(band) : DispatchStored(type_, [&]<Stored T>() {
      return PutAsText<T>(band);
    }));
    ++written_;
    return absl::OkStatus();
  }

  absl::Status Commit() override {
    if (written_ < band_count() || !stream_) {
      return absl::FailedPreconditionError(absl::StrCat(
          name(), ": commit once, after all ", band_count(), " bands; ", written_, " are written"));
    }
    RETURN_IF_ERROR(Put(std::exchange(preamble_, {})));
    if (gzclose(stream_.release()) != Z_OK) return FileError(name());
    return file_ ? file_->Commit() : absl::OkStatus();
  }

 private:
  absl::Status Put(std::string_view bytes) {
    const bool complete = bytes.empty() || gzwrite(stream_.get(), bytes.data(), bytes.size()) > 0;
    return complete ? absl::OkStatus() : FileError(name());
  }

  std::string_view name() const { return file_ ? file_->file().name() : kStandardOutputName; }

  // A first row such as "0,1", or "2020,2021" above decimals, looks like the names of the columns.
  // The first band holds the second row, if there is one.
  template <Stored T>
  bool MayReadAsHeader(std::string_view first_cell, std::string_view band) const {
    if (first_cell == "0") return true;
    if (!IsWhole(first_cell) || cols_ == 1 || band.size() <= cols_ * sizeof(T)) return false;
    T value;
    std::memcpy(&value, band.data() + cols_ * sizeof(T), sizeof(T));
    std::string below;
    AppendNumber(value, below);
    return !IsWhole(below);
  }

  template <Stored T>
  absl::Status PutAsText(std::string_view band) {
    constexpr size_t kFlushBytes = 1 << 20;
    const bool market = format_ == Format::kMarket;
    const char separator = format_ == Format::kTsv ? '\t' : ',';
    Index position = bands_.Start(written_);
    std::string text;
    for (size_t offset = 0; offset < band.size(); offset += sizeof(T)) {
      T value;
      std::memcpy(&value, band.data() + offset, sizeof(T));
      if constexpr (std::is_arithmetic_v<T>) {
        AppendNumber(value, text);
        if (!market && position == 0 && MayReadAsHeader<T>(text, band)) text += ".0";
      } else {
        AppendNumber(value.real(), text);
        if (market || !std::signbit(value.imag())) text += market ? ' ' : '+';
        AppendNumber(value.imag(), text);
        if (!market) text += 'j';
      }
      text += market || ++position % cols_ == 0 ? '\n' : separator;
      if (text.size() >= kFlushBytes) {
        RETURN_IF_ERROR(Put(text));
        text.clear();
      }
    }
    return Put(text);
  }

  std::optional<PendingFile> file_;
  GzipStream stream_;
  // It waits for the first band, so that a failure before that leaves standard output empty.
  std::string preamble_;
  Format format_;
  ScalarType type_;
  Index cols_;
  Bands bands_;
  Index written_ = 0;
};

}  // namespace

bool IsStandardOutput(std::string_view path) {
  return path == "-" || path == "/dev/stdout" || path.ends_with(":-");
}

absl::StatusOr<std::unique_ptr<MatrixWriter>> CreateMatrixWriter(const std::string& path,
                                                                 ScalarType type, Shape shape,
                                                                 bool vector) {
  ASSIGN_OR_RETURN(const Format format, FormatOf(path));
  RETURN_IF_ERROR(CheckDenseSize(path, type, shape));
  if (vector && shape.rows != 1 && shape.cols != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ": a ", ToString(shape), " matrix is not a vector"));
  }
  if ((format == Format::kCsv || format == Format::kTsv) && shape.cols > kMaxCsvColumns) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": a row can have at most ",
                                                   kMaxCsvColumns, " cells, not ", shape.cols,
                                                   "; use .npy or .mtx"));
  }
  // Digits gain little from slower compression. Mode T does not compress at all.
  const char* const mode = IsGzip(path) ? "wb1" : "wbT";
  if (IsStandardOutput(path)) {
    const File output(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), std::string(kStandardOutputName));
    ASSIGN_OR_RETURN(GzipStream stream, OpenGzipStream(output, mode));
    return std::make_unique<FileWriter>(std::nullopt, std::move(stream), format, type, shape,
                                        vector);
  }
  // Text takes at least a digit and a separator for each element.
  const int64_t least_bytes = shape.elements() * (format == Format::kNpy ? SizeOf(type) : 2);
  constexpr int64_t kBestCompression = 1032;
  ASSIGN_OR_RETURN(PendingFile file,
                   StartFile(path, IsGzip(path) ? least_bytes / kBestCompression : least_bytes));
  ASSIGN_OR_RETURN(GzipStream stream, OpenGzipStream(file.file(), mode));
  return std::make_unique<FileWriter>(std::move(file), std::move(stream), format, type, shape,
                                      vector);
}

absl::Status CheckOutputPath(const std::string& path) {
  ASSIGN_OR_RETURN(const Format format, FormatOf(path));
  if (!IsStandardOutput(path)) return StartFile(path, 0).status();
  const bool binary = IsGzip(path) || format == Format::kNpy;
  if (!binary || isatty(STDOUT_FILENO) == 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(path, ": is not text, and standard output is a terminal; redirect it"));
}

}  // namespace tilewise
