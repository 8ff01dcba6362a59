// An accepted job: its steps, bound to the catalogue's matrices, and how far it has come.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "server/catalogue/catalogue.h"
#include "server/jobs/job_plan.h"
#include "server/jobs/request_identity.h"
#include "server/jobs/timeline.h"
#include "server/memory/admission.h"
#include "tilewise/internal/link.pb.h"
#include "tilewise/v1/job.pb.h"

namespace tilewise::server {

struct Claim;

// Work during which the pool is lost this many times in a row is not tried again.
inline constexpr int kMaxPoolLosses = 3;

// An output that the catalogue knows.
struct GroupOutput {
  int step = 0;  // in the job
  int index = 0;
  Matrix* matrix = nullptr;
};

// Consecutive steps that claim memory, go to the ranks and are recorded as one. Only a batch has
// groups of several steps, and what passes between those never enters the catalogue. A group pins
// its inputs and outputs until it has answered or been dropped.
struct StepGroup {
  int first = 0;                   // its first step's place in the job
  internal::GroupCommand command;  // a step that has failed has no operation in it
  bool planned = true;             // not yet, if its job comes from an earlier gateway
  int64_t claim_bytes = 0;
  std::vector<Matrix*> inputs;
  std::vector<Matrix*> idle_inputs;  // that only failed steps would have read
  std::vector<GroupOutput> outputs;  // in order
  double share = 0;                  // of the job's work
  bool changes_history = false;
  std::shared_ptr<Claim> claim;  // its request for memory
  uint64_t recipe = 0;           // its record in the state directory
  uint64_t sequence = 0;         // its number on the ranks

  int end() const { return first + command.steps_size(); }
  // `step` is a place in the job.
  v1::Step& step(int step) { return *command.mutable_steps(step - first)->mutable_step(); }
};

// An output that `Run` streams, or that a batch fetches.
struct JobResult {
  int step = 0;
  int output = 0;
  MatrixSpec spec;
  Matrix* matrix = nullptr;  // pinned for the caller; null if the elements come back in `data`
  std::string data;
};

// The elements of a fetched output that is not kept. They stay with the job, in case its answer is
// lost and its request comes again.
struct Fetched {
  int step = -1;  // as the request gave them; negative if there is no such output
  int output = 0;
  std::string elements;
};

// Guarded by the gateway's mutex.
struct Job {
  v1::Job status;
  std::condition_variable done;  // also tells of each group of a batch that has ended
  JobMode mode = JobMode::kSubmit;
  std::string owner;
  uint64_t session_id = 0;
  std::vector<StepGroup> groups;
  std::vector<JobResult> results;  // in the order of their steps
  Fetched fetched;
  RequestIdentity request;
  bool settled = false;  // the client will not send the request again
  int64_t request_bytes = 0;
  int64_t temporary_bytes = 0;  // per rank: the most that it needs beside its lasting outputs
  Clock::time_point submitted = Clock::now();
  Clock::time_point deadline = kNever;
  Timeline timeline;

  // Its claim to space for its peak, with `Admission`.
  enum class Space { kWaiting, kAdmitted, kReleased };
  Space space = Space::kWaiting;
  Admission::Ticket ticket = 0;
  int64_t admitted_bytes = 0;
  // While it waits: the inputs that other jobs have yet to send to the ranks, and the outputs and
  // reused inputs that will take their bytes out of the claim.
  std::vector<Matrix*> awaited;
  std::vector<Matrix*> lasting;

  // In groups.
  int sent = 0;
  int answered = 0;
  double finished_share = 0;

  int saving = 0;       // outputs that must be saved before it is done
  int pool_losses = 0;  // since one of its steps last succeeded
  // What it ends with if the pool is lost while the ranks decide whether it can still stop.
  absl::Status interruption;

  bool is_batch() const { return mode == JobMode::kBatch; }
  bool started() const { return sent > 0; }
  // `running_share` is what has ended of the group after those that have answered.
  void NoteProgress(double running_share);
  // In seconds.
  double age() const { return std::chrono::duration<double>(Clock::now() - submitted).count(); }
  // The job's error as a user of one of its outputs sees it.
  absl::Status OutputError() const;
};

// Sets a job's steps aside while it lives, so that the rest can be copied at a small, fixed cost.
class StepsAside {
 public:
  explicit StepsAside(v1::Job& job) : job_(job) { Swap(); }
  StepsAside(const StepsAside&) = delete;
  StepsAside& operator=(const StepsAside&) = delete;
  ~StepsAside() { Swap(); }

  // A job with nothing but the steps.
  const v1::Job& steps() const { return steps_; }

 private:
  void Swap() { steps_.mutable_steps()->Swap(job_.mutable_steps()); }

  v1::Job& job_;
  v1::Job steps_;
};

// Sets `operations` from the plans of the job's steps.
void ListOperations(v1::Job& job);

// Adds the plan's outputs to the catalogue, and pins all that the job uses.
void BindJob(JobPlan plan, v1::ElementOrder result_order, Catalogue& catalogue, Job& job);

// The output whose elements the ranks return for a batch's fetch of the one that was `asked` for,
// which must not be kept.
JobResult InlineSource(const v1::Job& batch, const Fetched& asked);

// Records a step that has succeeded. Fails if a result that should have come with it has not.
absl::Status RecordStep(int index, internal::StepDone& answer, Job& job);

// Gives each step of a batch's group the error of its first operand that has failed, or else what
// `outcome` returns for its place in the job. Fails the outputs of those that so get an error, and
// tells whether there were any.
bool FailSteps(absl::FunctionRef<absl::Status(int step)> outcome, Catalogue& catalogue,
               StepGroup& group, Job& job);

}  // namespace tilewise::server
