// Tells whether a job file's inputs are still those that an earlier attempt read.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/cli/job_file.h"
#include "client/cpp/session.h"

namespace tilewise::cli {

// Digests of the inputs as they are now, short enough for a request id.
class InputStamp {
 public:
  static constexpr size_t kLength = 40;

  // Reads every byte of the input files.
  static absl::StatusOr<InputStamp> Take(const JobFile& file, const Session& session);

  // kLength letters, digits, "-" and "_".
  std::string ToString() const;
  // ALREADY_EXISTS unless the inputs are those of `job`, whose stamp is `recorded`. It also passes
  // if the files, or the names, have all gone, and if the job itself has replaced a name.
  absl::Status CheckSame(const JobInfo& job, std::string_view recorded) const;

 private:
  // The inputs of one kind.
  struct Group {
    void Add(const std::string& source, const std::optional<std::string>& state);
    std::string Digest() const;

    size_t length = 0;
    std::vector<std::string> sources;
    std::string states;
    bool all_gone = true;
  };

  Group files_ = {.length = 20};
  Group names_ = {.length = 10};
  // The names that are outputs too, and the matrices that have them.
  Group replaced_names_ = {.length = 10};
  std::vector<uint64_t> replaced_ids_;
};

}  // namespace tilewise::cli
