// Finds the files that a glob or a folder of parts stands for.
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/formats/matrix_input.h"
#include "core/formats/text_file.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

namespace fs = std::filesystem;

bool IsPartName(const std::string& leaf) {
  constexpr std::string_view kEndings[] = {".csv", ".tsv", ".parquet", ".npy", ".mtx", ".part"};
  const std::string name = PlainName(leaf);
  return name.starts_with("part-") ||
         std::ranges::any_of(kEndings, [&](auto ending) { return name.ends_with(ending); });
}

// Spark and its like keep their own records beside the parts, in names that start with _ or a dot.
absl::StatusOr<std::vector<std::string>> PartsOf(const std::string& folder) {
  const auto bad = [&](std::string_view cause) {
    return absl::InvalidArgumentError(absl::StrCat(folder, ": ", cause));
  };
  std::error_code error;
  const bool finished = fs::exists(fs::path(folder) / "_SUCCESS", error);
  if (!finished && fs::exists(fs::path(folder) / "_temporary", error)) {
    return bad("has _temporary and no _SUCCESS, so the job that writes it has not finished");
  }
  std::vector<std::string> parts;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string leaf = entry->path().filename();
    if (leaf.starts_with('_') || leaf.starts_with('.')) continue;
    std::error_code ignored;
    if (!IsPartName(leaf) || entry->is_directory(ignored)) {
      return bad(absl::StrCat("is a folder that holds ", Quoted(leaf),
                              ", which is no part of a table; name the files with a glob"));
    }
    // A partition without rows leaves an empty file.
    if (!finished || entry->file_size(ignored) > 0) parts.push_back(entry->path());
  }
  if (error) return absl::ErrnoToStatus(error.value(), folder);
  if (parts.empty()) return bad("is a folder that holds no parts of a table");
  SortNaturally(parts);
  return parts;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> MatchFiles(const std::string& pattern) {
  std::error_code ignored;
  const bool zarr = absl::StripSuffix(PlainName(pattern), "/").ends_with(".zarr");
  if (!zarr && fs::is_directory(pattern, ignored)) return PartsOf(pattern);
  if (pattern.find_first_of("*?[") == std::string::npos || access(pattern.c_str(), F_OK) == 0) {
    return std::vector{pattern};
  }
  glob_t found{};
  glob(pattern.c_str(), GLOB_NOSORT | GLOB_NOESCAPE, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  if (paths.empty()) return absl::NotFoundError(absl::StrCat(pattern, ": no file matches"));
  SortNaturally(paths);
  return paths;
}

absl::StatusOr<std::vector<MatrixInput>> FindMatrixInputs(const std::string& pattern) {
  ASSIGN_OR_RETURN(const std::vector<std::string> paths, MatchFiles(pattern));
  std::vector<MatrixInput> inputs;
  inputs.reserve(paths.size());
  for (const std::string& path : paths) {
    inputs.push_back({path, [path] { return File::Open(path); }});
  }
  return inputs;
}

}  // namespace tilewise
