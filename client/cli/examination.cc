#include "client/cli/examination.h"

#include <algorithm>
#include <utility>

#include "client/cpp/internal/step_writer.h"
#include "client/cpp/tilewise.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

absl::StatusOr<JobInfo> RunJob(const Session& session, const std::vector<Step>& steps) {
  ASSIGN_OR_RETURN(const Job job, session.Submit(steps));
  return job.Wait();
}

absl::StatusOr<std::vector<v1::RankDiagnosis>> Diagnose(const Session& session, bool full) {
  const Step step([=](internal::StepWriter& writer) {
    writer.step().mutable_diagnose()->set_full(full);
    return absl::OkStatus();
  });
  ASSIGN_OR_RETURN(const JobInfo job, RunJob(session, {step}));
  const auto& found = static_cast<const v1::Job&>(*job.message).steps(0).report().diagnoses();
  return std::vector(found.begin(), found.end());
}

Step OnGrid(Step step) {
  step.output().matrix.layout = Layout::kGrid;
  return step;
}

// Each job ends with a step that verifies its result.
std::vector<std::pair<std::string, std::vector<Step>>> Jobs(ScalarType type, Index n, bool full) {
  const Step square = OnGrid(RandomStep(type, {n, n}, /*seed=*/1));
  const Step tall = OnGrid(RandomStep(type, {2 * n, n}, /*seed=*/2));
  const Operand first = StepOutput{0};
  const Operand second = StepOutput{1};
  const Step gram = OnGrid(MultiplyStep(first.Adjoint(), first));
  std::vector<std::pair<std::string, std::vector<Step>>> jobs = {
      {"multiply", {tall, square, MultiplyStep(first, second, {.verify = true})}}};
  if (!full) return jobs;
  const auto eigh = [&](EighOptions::Method method) {
    return std::vector{tall, gram, EighStep(second, {.verify = true, .method = method})};
  };
  jobs.insert(jobs.end(),
              {{"qr", {tall, QrStep(first, /*r_only=*/false, {.verify = true})}},
               {"lstsq",
                {tall, RandomStep(type, {2 * n, 3}, /*seed=*/3),
                 LstsqStep(first, second, {.verify = true})}},
               {"cholesky", {tall, gram, CholeskyStep(second, {.verify = true})}},
               {"lu", {square, LuStep(first, {.verify = true})}},
               {"eigh, two-stage", eigh(EighOptions::Method::kTwoStage)},
               {"svd",
                {square, SvdStep(first, /*values_only=*/false,
                                 {.verify = true, .method = SvdOptions::Method::kPolar})}}});
  return jobs;
}

}  // namespace

absl::StatusOr<Examination> Examine(const Session& session, bool full) {
  ASSIGN_OR_RETURN(const PoolInfo pool, session.GetPool());
  Examination found{.pool = static_cast<const v1::Pool&>(*pool.message)};
  if (pool.state != PoolState::kReady) return found;
  ASSIGN_OR_RETURN(found.diagnoses, Diagnose(session, full));
  // Every rank holds a block, and the last is not whole.
  found.order = pool.block_size * std::max(pool.grid.rows, pool.grid.cols) + 3;
  for (const ScalarType type : kScalarTypes) {
    if (!full && type != ScalarType::kFloat64) continue;
    for (const auto& [operation, steps] : Jobs(type, found.order, full)) {
      const absl::StatusOr<JobInfo> job = RunJob(session, steps);
      if (absl::IsCancelled(job.status())) return job.status();
      ResultCheck& check = found.results.emplace_back(operation, type);
      if (job.ok()) check.residual = job->steps.back().report->residual;
      if (!check.residual)
        check.failure = job.ok() ? "it was not verified" : job.status().message();
    }
  }
  return found;
}

}  // namespace tilewise::cli
