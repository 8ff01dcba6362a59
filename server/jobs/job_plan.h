// Plans a whole job: its steps, what becomes of each output, and the memory that it needs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/distribution.h"
#include "server/catalogue/catalogue.h"
#include "tilewise/v1/job.pb.h"

namespace tilewise::server {

using Steps = google::protobuf::RepeatedPtrField<v1::Step>;

// `Submit` keeps the outputs that feed no later step; `Run` streams outputs back instead.
enum class JobMode { kSubmit, kRun };

struct OutputPlan {
  MatrixSpec spec;
  int64_t bytes = 0;  // per rank
  Naming naming;
  bool vector = false;
  bool kept = false;           // it is listed in the catalogue
  bool download = false;       // `Run` streams it
  bool return_inline = false;  // its elements come back with the step's answer
  int last_use = -1;           // the last step that reads it

  bool outlives_job() const { return kept || (download && !return_inline); }
  bool needs_id() const { return outlives_job() || last_use >= 0; }
};

struct PlannedStep {
  v1::Step step;  // with names replaced by ids
  v1::StepPlan plan;
  std::vector<OutputPlan> outputs;
  int64_t input_bytes = 0;  // per rank
};

// The bytes that a step adds to a rank while it runs.
inline int64_t ClaimOf(const v1::StepPlan& plan) {
  return plan.output_bytes_per_rank() + plan.workspace_bytes_per_rank();
}

struct JobPlan {
  std::vector<PlannedStep> steps;
  // The most bytes per rank that the job adds, when each step is sent after the last has answered.
  int64_t peak_bytes = 0;
  int64_t kept_outputs = 0;
};

struct FoundMatrix {
  uint64_t id = 0;
  MatrixSpec spec;
};
// For an operand that has an id or a name.
using MatrixFinder = absl::FunctionRef<absl::StatusOr<FoundMatrix>(const v1::Operand&)>;

// `precision` goes into the steps that state none.
absl::StatusOr<JobPlan> PlanJob(const Steps& steps, const v1::Precision& precision, JobMode mode,
                                const PoolShape& pool, MatrixFinder find);

// Whether `Run` streams an output: it is marked, or none is and it belongs to the last step.
class DownloadChoice {
 public:
  explicit DownloadChoice(const Steps& steps);
  bool Includes(int step, int output, const v1::MatrixSpec& spec) const;

 private:
  const Steps& steps_;
  bool any_marked_ = false;
};

// Starts an error about a step: "step 2 (OPERATION): "
std::string StepPrefix(int index, std::string_view operation);

}  // namespace tilewise::server
