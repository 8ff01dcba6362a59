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

// `Submit` keeps the outputs that feed no later step; `Run` streams outputs back instead. A batch
// keeps only those that it is asked to, and its steps fail one by one. The journal stores the
// number.
enum class JobMode { kSubmit = 0, kRun = 1, kBatch = 2 };

struct OutputPlan {
  MatrixSpec spec;
  int64_t bytes = 0;  // per rank
  Naming naming;
  bool vector = false;
  bool kept = false;           // it is listed in the catalogue
  bool download = false;       // `Run` streams it, or a batch fetches it
  bool return_inline = false;  // its elements come back with the step's answer
  int last_use = -1;           // the last step that reads it

  bool outlives_job() const { return kept || (download && !return_inline); }
  // Whether the catalogue must know it, if its group ends before step `group_end`.
  bool needs_id(int group_end) const { return outlives_job() || last_use >= group_end; }
};

struct PlannedStep {
  v1::Step step;                       // with names replaced by ids
  std::vector<v1::Operand*> operands;  // those of `step` that are not inline
  v1::StepPlan plan;
  std::vector<OutputPlan> outputs;
  int64_t input_bytes = 0;  // per rank
  bool reads_history = false;
  bool reads_scratch = false;
  absl::Status refusal;  // only in a batch; the step then has no operation, plan or output
};

// Consecutive steps that go to the ranks together. It starts where the one before ends.
struct PlannedGroup {
  int end = 0;
  int64_t claim_bytes = 0;  // the most that it adds to a rank while it runs
};

// The bytes that a step adds to a rank while it runs.
inline int64_t ClaimOf(const v1::StepPlan& plan) {
  return plan.output_bytes_per_rank() + plan.workspace_bytes_per_rank();
}

struct JobPlan {
  std::vector<PlannedStep> steps;
  std::vector<PlannedGroup> groups;
  // The most bytes per rank that the job adds, when each group is sent after the last has answered.
  int64_t peak_bytes = 0;
  int64_t kept_outputs = 0;
};

struct FoundMatrix {
  uint64_t id = 0;
  MatrixSpec spec;
  bool scratch = false;  // what is made of it cannot be durable, though the job's outputs would be
  absl::Status error;    // why it has failed
};
// For an operand that has an id or a name.
using MatrixFinder = absl::FunctionRef<absl::StatusOr<FoundMatrix>(const v1::Operand&)>;

// Each step is a group of its own. `precision` goes into the steps that state none.
absl::StatusOr<JobPlan> PlanJob(const Steps& steps, const v1::Precision& precision, JobMode mode,
                                const PoolShape& pool, MatrixFinder find);

// Plans one more step of a job, and adds it unless it fails. The error has its prefix.
absl::Status PlanNext(const v1::Step& step, const v1::Precision& precision, const PoolShape& pool,
                      MatrixFinder find, JobPlan& job);
// Makes each step a group of its own.
void SeparateSteps(JobPlan& job);
// Sets `peak_bytes` and `kept_outputs`.
void Measure(JobPlan& job);

// Whether `Run` streams an output: it is marked, or none is and it belongs to the last step.
class DownloadChoice {
 public:
  explicit DownloadChoice(const Steps& steps);
  bool Includes(int step, int output, const v1::MatrixSpec& spec) const;

 private:
  const Steps& steps_;
  bool any_marked_ = false;
};

// Starts an error about a step: "step 2 (OPERATION): ", after "ORIGIN: " if it has one.
std::string StepPrefix(int index, const v1::Step& step);

}  // namespace tilewise::server
