// Tells a file's format, and opens its reader.
#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/formats/market_header.h"
#include "core/formats/npy.h"
#include "core/formats/option_text.h"
#include "core/formats/readers.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

absl::StatusOr<bool> StartsWithBanner(TextFile& text) {
  std::optional<std::string_view> line;
  do {
    ASSIGN_OR_RETURN(line, text.NextLine());
  } while (line && absl::StripAsciiWhitespace(*line).empty());
  const bool banner = line && IsMarketBanner(*line);
  RETURN_IF_ERROR(text.Rewind());
  return banner;
}

// Names a file's format if only the Python SDK reads it. A .mat file can also be Octave's text.
std::optional<std::string_view> PythonOnlyFormat(std::string_view name, std::string_view magic) {
  if (magic.starts_with("PK") && name.ends_with(".npz")) return ".npz files";
  if (magic.starts_with("\x89HDF")) return "HDF5 and NetCDF-4 files";
  if (magic == "MATLAB" && name.ends_with(".mat")) return "MATLAB's files";
  if (name.ends_with(".safetensors")) return "safetensors files";
  if (absl::StripSuffix(name, "/").ends_with(".zarr")) return "Zarr arrays";
  return std::nullopt;
}

absl::StatusOr<OpenedFile> WithNames(std::unique_ptr<MatrixReader> reader,
                                     const MatrixInput& input) {
  const Index cols = reader->info().shape.cols;
  if (std::ssize(input.columns) != cols) {
    return absl::InvalidArgumentError(absl::StrCat(input.name, ": has ", Count(cols, "column"),
                                                   " but ",
                                                   Count(std::ssize(input.columns), "name")));
  }
  return OpenedFile{std::move(reader), {input.columns}};
}

}  // namespace

absl::Status CheckReadOptions(const ReadOptions& options) {
  const auto bad = [&](std::string_view option, std::string_view value, std::string_view rule) {
    return absl::InvalidArgumentError(
        absl::StrCat(OptionWith(options, option, value), " is not allowed; it ", rule));
  };
  if (options.separator && !absl::StrContains(",;\t |:", *options.separator)) {
    return bad("separator", Quoted({&*options.separator, 1}),
               "must be a comma, semicolon, tab, space, bar or colon");
  }
  if (options.decimal && *options.decimal != '.' && *options.decimal != ',') {
    return bad("decimal", Quoted({&*options.decimal, 1}), "must be '.' or ','");
  }
  if (options.skip_rows.value_or(0) < 0) {
    return bad("skip_rows", absl::StrCat(*options.skip_rows), "cannot be negative");
  }
  return absl::OkStatus();
}

absl::StatusOr<OpenedFile> OpenInput(const MatrixInput& input, const ReadOptions& options,
                                     Index block_bytes) {
  const auto bad = [&](std::string_view cause) {
    return absl::InvalidArgumentError(absl::StrCat(input.name, ": ", cause));
  };
  const std::string name = PlainName(input.name);
  const auto check_format = [&](std::string_view magic) {
    const std::optional<std::string_view> format = PythonOnlyFormat(name, magic);
    return format ? bad(absl::StrCat("only the Python SDK's load() reads ", *format))
                  : absl::OkStatus();
  };
  // A Zarr array is a folder, which cannot be opened as a file.
  RETURN_IF_ERROR(check_format(""));
  ASSIGN_OR_RETURN(File file, input.open());
  ASSIGN_OR_RETURN(const int64_t size, file.Size());
  if (size == 0) return bad("is empty");
  std::string magic(std::min(size, std::ssize(kNpyMagic)), '\0');
  RETURN_IF_ERROR(file.ReadAt(0, std::as_writable_bytes(std::span(magic))));
  RETURN_IF_ERROR(check_format(magic));
  if (magic == kNpyMagic || name.ends_with(".npy")) {
    ASSIGN_OR_RETURN(auto reader, OpenNpy(std::move(file), block_bytes));
    if (input.columns.empty()) return WithChosenColumns(std::move(reader), input.name, options);
    return WithNames(std::move(reader), input);
  }
  if (magic.starts_with("PAR1\x15") || (magic.starts_with("PAR1") && name.ends_with(".parquet"))) {
    return bad("only the Python SDK reads Parquet");
  }
  if (!input.columns.empty()) return bad("only a .npy file can be given column names");
  ASSIGN_OR_RETURN(TextFile text, TextFile::Open(file, input.watcher));
  ASSIGN_OR_RETURN(const bool banner, StartsWithBanner(text));
  if (!banner && !name.ends_with(".mtx")) return OpenCsv(std::move(text), options, block_bytes);
  ASSIGN_OR_RETURN(auto reader, OpenMatrixMarket(std::move(text), block_bytes));
  return WithChosenColumns(std::move(reader), input.name, options);
}

absl::StatusOr<std::unique_ptr<MatrixReader>> OpenMatrixReader(const std::string& pattern,
                                                               const ReadOptions& options) {
  ASSIGN_OR_RETURN(std::vector<MatrixInput> inputs, FindMatrixInputs(pattern));
  return OpenMatrixInputs(std::move(inputs), options);
}

absl::StatusOr<File> OpenScratch(const std::string& name) {
  const absl::StatusOr<File> file = File::Scratch();
  // A long-lived service can outlast its TMPDIR, which cleaners remove.
  if (absl::IsNotFound(file.status())) {
    const int descriptor = open("/tmp", O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (descriptor >= 0) return File(descriptor, name);
  }
  if (!file.ok()) {
    const std::string_view message = file.status().message();
    return absl::FailedPreconditionError(absl::StrCat(
        name, ": cannot make a scratch file in TMPDIR", message.substr(message.rfind(": "))));
  }
  const int descriptor = fcntl(file->descriptor(), F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) return FileError(name);
  return File(descriptor, name);
}

}  // namespace tilewise
