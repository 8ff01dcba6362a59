#include "server/calls/run.h"

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "server/calls/downloads.h"
#include "server/calls/submission.h"

namespace tilewise::server {
namespace {

// A job that ends sooner is answered with a single message.
constexpr auto kProgressPeriod = std::chrono::milliseconds(100);
// Inline results and the job share the last message only if that stays well under 4 MiB.
constexpr size_t kMaxSharedMessageBytes = 3 << 20;

v1::ResultTile& AddTile(const JobResult& result, v1::RunResponse& response) {
  v1::ResultTile& tile = *response.add_tiles();
  tile.set_step(result.step);
  tile.set_output(result.output);
  *tile.mutable_spec() = ToProto(result.spec);
  return tile;
}

struct Finished {
  v1::Job status;
  std::vector<JobResult> results;
  std::vector<std::optional<Resident>> residents;  // for each result that is not inline
};

// The results of a job that an earlier call made, which only kept outputs can supply.
absl::StatusOr<std::vector<JobResult>> KeptResults(const v1::Job& job, const Steps& steps,
                                                   Catalogue& catalogue, const std::string& owner) {
  const DownloadChoice downloads(steps);
  std::vector<JobResult> results;
  for (int step = 0; step < job.steps_size(); ++step) {
    for (int output = 0; output < job.steps(step).outputs_size(); ++output) {
      if (!downloads.Includes(step, output, job.steps(step).outputs(output).spec())) continue;
      const uint64_t id = job.steps(step).outputs(output).id();
      if (id == 0) {
        return absl::AlreadyExistsError(
            absl::StrCat("job ", job.id(),
                         " has already run for this request_id and did not keep its results; "
                         "mark them `keep`, or use a new request_id"));
      }
      ASSIGN_OR_RETURN(Matrix* const matrix, catalogue.Find(owner, id));
      results.push_back({step, output, matrix->spec, matrix});
    }
  }
  for (const JobResult& result : results) ++result.matrix->pins;
  return results;
}

absl::Status Follow(Gateway::Access& state, Job& job, Writer<v1::RunResponse> write,
                    const UserCall& call) {
  Lock& lock = state.lock();
  v1::RunResponse update;
  while (true) {
    RETURN_IF_ERROR(Await(
        lock, job.done, call, [&] { return job.status.done(); }, Clock::now() + kProgressPeriod));
    if (job.status.done()) return absl::OkStatus();
    v1::Job now = state->jobs.Describe(job);
    if (update.job().state() == now.state() && update.job().progress() == now.progress() &&
        update.job().stage() == now.stage() &&
        update.job().queue_position() == now.queue_position()) {
      continue;
    }
    *update.mutable_job() = std::move(now);
    lock.unlock();
    const bool open = write(update, /*last=*/false);
    lock.lock();
    if (!open) return CallEnded();
  }
}

absl::Status RunToEnd(Gateway& gateway, const v1::RunRequest& request,
                      Writer<v1::RunResponse> write, UserCall& call, Finished& finished) {
  const RequestReading reading(request.job(), gateway.DataFolder(call.owner()));
  Gateway::Change state(gateway, call.owner(), request.job().session_id());
  ASSIGN_OR_RETURN(const Accepted accepted,
                   Accept(state, request.job(), reading, {JobMode::kRun, request.order()}, call));
  absl::Status status;
  if (accepted.job) {
    status = Follow(state, *accepted.job, write, call);
    if (!status.ok()) state->scheduler.Cancel(call.owner(), accepted.id, " because its call ended");
    finished.status = accepted.job->status;
    finished.results = std::move(accepted.job->results);
    status.Update(ToStatus(finished.status.error()));
  } else {
    if (const std::shared_ptr<Job> job = state->jobs.FindUnfinished(call.owner(), accepted.id)) {
      RETURN_IF_ERROR(Follow(state, *job, write, call));
    }
    ASSIGN_OR_RETURN(finished.status, state->jobs.Describe(call.owner(), accepted.id));
    RETURN_IF_ERROR(ToStatus(finished.status.error()));
    ASSIGN_OR_RETURN(finished.results, KeptResults(finished.status, request.job().steps(),
                                                   state->catalogue, call.owner()));
  }
  for (JobResult& result : finished.results) {
    std::optional<Resident>& resident = finished.residents.emplace_back();
    if (result.matrix == nullptr) continue;
    status.Update(result.matrix->error);
    resident = state.Adopt(*std::exchange(result.matrix, nullptr));
  }
  return status;
}

}  // namespace

absl::Status Run(Gateway& gateway, const v1::RunRequest& request, Writer<v1::RunResponse> write,
                 UserCall& call) {
  ASSIGN_OR_RETURN(const Order order, FromProto(request.order()));
  Finished finished;
  RETURN_IF_ERROR(RunToEnd(gateway, request, write, call, finished));

  v1::RunResponse last;
  for (size_t i = 0; i < finished.results.size(); ++i) {
    JobResult& result = finished.results[i];
    const Rect whole = Whole(result.spec.shape);
    if (whole.empty()) {
      AddTile(result, last);
    } else if (std::optional<Resident> resident = std::move(finished.residents[i])) {
      v1::RunResponse response;
      v1::Tile& tile = *AddTile(result, response).mutable_tile();
      SharedTile part;
      RETURN_IF_ERROR(
          SendTiles(gateway, *std::move(resident), whole, order, call, part, {}, [&](uint64_t) {
            *tile.mutable_rect() = part.rect();
            tile.set_order(part.order());
            tile.set_crc32c(part.crc32c());
            absl::CopyCordToString(part.data(), tile.mutable_data());
            call.user().bytes_downloaded += std::ssize(tile.data());
            return write(response, /*last=*/false);
          }));
    } else {
      v1::Tile& tile = *AddTile(result, last).mutable_tile();
      *tile.mutable_rect() = ToProto(whole);
      tile.set_order(ToProto(order));
      tile.set_crc32c(Crc32c(result.data));
      call.user().bytes_downloaded += std::ssize(result.data);
      tile.set_data(std::move(result.data));
    }
  }
  if (last.ByteSizeLong() + finished.status.ByteSizeLong() > kMaxSharedMessageBytes) {
    if (!write(last, /*last=*/false)) return CallEnded();
    last.Clear();
  }
  *last.mutable_job() = std::move(finished.status);
  return write(last, /*last=*/true) ? absl::OkStatus() : CallEnded();
}

}  // namespace tilewise::server
