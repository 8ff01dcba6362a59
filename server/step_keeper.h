// What the scheduler asks of a state directory.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "server/job.h"

namespace tilewise::server {

// With a keeper, memory is granted step by step, and a job outlives the pool. Called under the
// gateway's mutex.
class StepKeeper {
 public:
  virtual ~StepKeeper() = default;

  // Refuses a job that could never run, or that cannot be recorded.
  virtual absl::Status CheckJob(const JobPlan& plan) = 0;
  virtual void OnSubmitted(const std::shared_ptr<Job>& job, bool scratch) = 0;
  // Whether the step has its operands on the ranks and room to run. If so it must be sent now.
  virtual absl::StatusOr<bool> Admit(const Job& job, JobStep& step) = 0;
  // Gives back what `Admit` has asked for.
  virtual void Withdraw(JobStep& step) = 0;
  // The ranks have run the step without an error, even if its job has ended meanwhile.
  virtual void OnStepRan(Job& job, const JobStep& step, const internal::StepDone& answer) = 0;
  // Outputs that must be saved first are counted in `job.saving`; the others become ready.
  virtual void OnStepSucceeded(Job& job, int index) = 0;
  virtual void OnStepEnded(JobStep& step) = 0;
  virtual void OnFinished(const std::shared_ptr<Job>& job) = 0;
  // The job's request will not be sent again.
  virtual void OnSettled(uint64_t job_id) = 0;
  virtual void OnForgotten(uint64_t job_id) = 0;
};

}  // namespace tilewise::server
