// A job file that has been read and checked. No matrix file has been opened yet.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "client/cli/command.h"
#include "client/cpp/step.h"
#include "core/formats/matrix_file.h"
#include "tilewise/v1/job.pb.h"

namespace tilewise::cli {

struct JobFile {
  struct Input {
    // "@name", or a file or glob that can be opened from the current folder.
    std::string source;
    std::optional<ScalarType> type;
    ReadOptions read_options;
  };
  struct Output {
    // "@name", or a path from the current folder.
    std::string destination;
    std::optional<absl::Duration> ttl;
    bool vector = false;
  };

  std::string path;
  std::map<std::string, Input> inputs;
  // An operand's `name` is a key of `inputs` or `results`.
  std::vector<v1::Step> steps;
  std::map<std::string, StepOutput> results;
  // By keys of `results`.
  std::map<std::string, Output> outputs;
  // Running the job twice would not give the same matrices.
  bool replaces_an_input = false;
  // Tells jobs apart. It covers neither the file's folder, nor the inputs' elements, nor the paths
  // of output files.
  std::string fingerprint;

  // Says which field `status` is about.
  absl::Status About(std::string_view section, std::string_view name,
                     const absl::Status& status) const;
};

// --input and --output, which replace the file's sources and destinations.
Options JobFileOptions();
absl::StatusOr<JobFile> ReadJobFile(const std::string& path, const Arguments& arguments);

}  // namespace tilewise::cli
