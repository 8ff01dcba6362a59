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

// A step pins its inputs and outputs until it has answered or been dropped.
struct JobStep {
  internal::RunStep command;
  std::vector<Matrix*> inputs;
  std::vector<Matrix*> outputs;  // null for one that nothing uses
  double share = 0;              // of the job's work
  bool changes_history = false;
  std::shared_ptr<Claim> claim;  // its request for memory
  uint64_t recipe = 0;           // its record in the state directory
};

// An output that `Run` streams.
struct JobResult {
  int step = 0;
  int output = 0;
  MatrixSpec spec;
  Matrix* matrix = nullptr;  // pinned for the caller; null if the elements come back in `data`
  std::string data;
};

// Guarded by the gateway's mutex.
struct Job {
  v1::Job status;
  std::condition_variable done;
  std::string owner;
  uint64_t session_id = 0;
  std::vector<JobStep> steps;
  std::vector<JobResult> results;  // in the order of their steps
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
  // While it waits: the inputs that other jobs have yet to send to the ranks, and the outputs that
  // will take their bytes out of the claim.
  std::vector<Matrix*> awaited;
  std::vector<Matrix*> lasting;

  int sent = 0;
  int answered = 0;
  double finished_share = 0;

  bool ends_with_call = false;
  int saving = 0;       // outputs that must be saved before it is done
  int pool_losses = 0;  // since one of its steps last succeeded

  bool started() const { return sent > 0; }
  // `running_share` is what has ended of the step after those that have answered.
  void NoteProgress(double running_share);
  // In seconds.
  double age() const { return std::chrono::duration<double>(Clock::now() - submitted).count(); }
  // The job's error as a user of one of its outputs sees it.
  absl::Status OutputError() const;
};

// Adds the plan's outputs to the catalogue, and pins all that the job uses.
void BindJob(JobPlan plan, v1::ElementOrder result_order, Catalogue& catalogue, Job& job);

// Records a step that has succeeded. Fails if a result that should have come with it has not.
absl::Status RecordStep(int index, internal::StepDone answer, Job& job);

}  // namespace tilewise::server
