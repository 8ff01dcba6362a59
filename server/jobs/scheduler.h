// Takes each job from its submission to its end.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>

#include "server/catalogue/catalogue.h"
#include "server/jobs/job_table.h"
#include "server/memory/admission.h"
#include "server/memory/residency.h"
#include "server/monitor/metrics.h"
#include "server/pool/step_sender.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

// Every job takes the same path. `Admission` gives it space for its peak, in memory or in the
// store. Then each group of steps claims memory from `Residency`, and goes to the ranks.
//
// A session's jobs run in order, and users take turns between groups. Has no thread of its own:
// whoever changes something calls `Pump`. Guarded by the gateway's mutex.
class Scheduler {
 public:
  Scheduler(Catalogue& catalogue, Admission& admission, Residency& residency, StepSender& sender,
            JobTable& jobs, Store& store)
      : catalogue_(catalogue),
        admission_(admission),
        residency_(residency),
        sender_(sender),
        jobs_(jobs),
        store_(store) {}

  // Queues a job, or refuses one that cannot fit. `job` has its owner, mode, deadline, identity and
  // fetch. The caller must unpin the matrices of its results.
  absl::Status Submit(const std::shared_ptr<Job>& job, const v1::SubmitRequest& request,
                      JobPlan plan, v1::ElementOrder result_order);
  // Takes a job that an earlier gateway had, finished or not.
  void Resume(const std::shared_ptr<Job>& job);
  // The job ends at once. Steps that the ranks already have are asked to stop, and then discarded.
  // But once the ranks have a last step that changes a history, their answer decides how it ends.
  void Cancel(const std::string& owner, uint64_t id, std::string_view reason);
  // Cancels the session's jobs, except those that a name or other work is waiting for.
  void CancelUnwanted(const std::string& owner, uint64_t session_id);
  // Drops the session's steps that `WantedWork` does not want.
  void DropUnwanted(const std::string& owner, uint64_t session_id, uint64_t fetching_job);
  void FailAll(const absl::Status& error);

  // Ends overdue jobs, frees what the catalogue has dropped, then sends the ranks what they can
  // take.
  void Pump();
  // Fails the matrices that cannot be restored, and the jobs that need them. Interrupted steps run
  // again if the store is durable; otherwise their jobs fail.
  void OnPoolLost(const std::string& cause);

  // For the store.
  void OnSaved(uint64_t job_id, const Matrix& output, const absl::Status& outcome);
  void FinishIfComplete(Job& job);

  const WorkTotals& totals() const { return totals_; }

 private:
  void Enqueue(const std::shared_ptr<Job>& job);
  // Sends or fails the job's next group, if it can move.
  bool Advance(const std::shared_ptr<Job>& job);
  bool TryAdmit(Job& job);
  // Whether a step that may have ended a pool keeps this job from the ranks.
  bool MustRunAlone(const Job& job);
  // Whether the next group has its operands on the ranks and room to run.
  absl::StatusOr<bool> TryClaim(Job& job);
  void DropClaim(StepGroup& group);
  void SendGroup(const std::shared_ptr<Job>& job);
  void OnAnswer(Job& job, internal::GroupDone answer);
  void OnGroupRan(Job& job, StepGroup& group);
  // `FailSteps` for a batch, and all that follows from it.
  void FailSome(Job& job, StepGroup& group, absl::FunctionRef<absl::Status(int step)> outcome);
  // The next group cannot run. Fails its job or, in a batch, the steps that are to blame.
  void FailNextGroup(Job& job, const absl::Status& error);
  // Takes back the steps that a lost pool had.
  void Rewind(const std::string& cause);

  // Ends the job with `error`, as `Cancel` describes.
  void Interrupt(Job& job, const absl::Status& error);
  void Finish(Job& job, const absl::Status& outcome);
  void EndGroup(StepGroup& group);
  // Gives back a finished job's space, once the ranks have answered all its steps.
  void ReleaseIfIdle(Job& job);

  Catalogue& catalogue_;
  Admission& admission_;
  Residency& residency_;
  StepSender& sender_;
  JobTable& jobs_;
  Store& store_;
  std::set<std::pair<Clock::time_point, uint64_t>> deadlines_;
  bool awaiting_idle_ = false;  // no step is sent until those on the ranks have answered
  WorkTotals totals_;
};

}  // namespace tilewise::server
