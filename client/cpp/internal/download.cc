#include "client/cpp/internal/download.h"

#include <cstdlib>
#include <mutex>

#include "client/cpp/internal/local_channel.h"
#include "client/cpp/internal/messages.h"
#include "client/cpp/internal/parallel.h"
#include "client/cpp/internal/tiles.h"

namespace tilewise::internal {
namespace {

// The most that one stream carries, and so the most that a broken one costs.
constexpr int64_t kMaxWindowBytes = 64 << 20;
constexpr int kMaxGenerations = 10;

void ConjugateInPlace(MutableHostView view) {
  if (view.order() == Order::kRowMajor) view = view.Transposed();
  Dispatch(view.type, [&]<Scalar T>() {
    for (Index j = 0; j < view.shape.cols; ++j) {
      for (Index i = 0; i < view.shape.rows; ++i) view.at<T>(i, j) = Conjugate(view.at<T>(i, j));
    }
  });
}

// glibc keeps freed memory up to twice the largest mapped block, below 32 MiB, that has ever been
// freed. Without this, it hands gRPC's buffers back to the kernel after every tile.
void KeepFreedBuffers() {
  static std::once_flag once;
  std::call_once(once, [] {
    void* volatile block = std::malloc(30 << 20);
    std::free(block);
  });
}

bool MatrixHasFailed(const Resident& matrix) {
  v1::GetMatrixRequest request;
  request.mutable_matrix()->set_id(matrix.id);
  const auto found = matrix.session->Call<v1::Matrix>("GetMatrix", request);
  return found.ok() ? found->state() == v1::MATRIX_STATE_FAILED : absl::IsNotFound(found.status());
}

absl::Status ReceiveWindow(const Resident& matrix, Rect window, MutableHostView out, int connection,
                           Generation generation) {
  const auto locally = [&](LocalChannel& channel) {
    return channel.Download(matrix.id, generation, window, out);
  };
  if (const auto status = matrix.session->local_channels().Use(out.bytes(), locally))
    return *status;
  v1::DownloadTilesRequest request;
  request.mutable_matrix()->set_id(matrix.id);
  *request.mutable_window() = ToProto(window);
  request.set_order(ToProto(out.order()));
  if (generation) request.set_generation(*generation);
  const std::unique_ptr<Stream> stream = matrix.session->OpenStream("DownloadTiles", connection);
  stream->WriteLast(request.SerializeAsCord());
  TileSink sink(out);
  while (const std::optional<absl::Cord> response = stream->Read()) {
    ASSIGN_OR_RETURN(const std::optional<ReceivedTile> tile, DecodeDownload(*response));
    if (tile) RETURN_IF_ERROR(sink.Add(*tile));
  }
  RETURN_IF_ERROR(stream->Finish());
  return sink.CheckComplete();
}

absl::Status FetchWindow(const Resident& matrix, Rect window, MutableHostView out, int connection,
                         Generation generation) {
  for (int failures = 1;; ++failures) {
    absl::Status status = ReceiveWindow(matrix, window, out, connection, generation);
    const bool may_pass = absl::IsUnavailable(status) || absl::IsDataLoss(status);
    if (!may_pass || MatrixHasFailed(matrix) || !matrix.session->PauseBeforeRetry(failures)) {
      return status;
    }
  }
}

// The outputs of a `Run` call, by step and position.
class RunOutputs {
 public:
  absl::Status Add(v1::ResultTile& result) {
    const std::pair key(result.step(), result.output());
    auto found = outputs_.find(key);
    if (found == outputs_.end()) {
      const MatrixSpec spec = FromProto(result.spec());
      ASSIGN_OR_RETURN(HostMatrix matrix, HostMatrix::Zeros(spec.type, spec.shape));
      const TileSink sink(matrix.mutable_view());
      found = outputs_.emplace(key, Output{std::move(matrix), sink}).first;
    }
    if (!result.has_tile()) return absl::OkStatus();
    absl::Cord data(std::move(*result.mutable_tile()->mutable_data()));
    return found->second.sink.Add({std::move(*result.mutable_tile()), std::move(data)});
  }

  absl::StatusOr<std::vector<HostMatrix>> Take(size_t expected) {
    if (outputs_.size() != expected) {
      return absl::DataLossError(
          absl::StrCat("the server sent ", outputs_.size(), " outputs instead of ", expected));
    }
    std::vector<HostMatrix> matrices;
    for (auto& [key, output] : outputs_) {
      RETURN_IF_ERROR(output.sink.CheckComplete());
      matrices.push_back(std::move(output.matrix));
    }
    return matrices;
  }

 private:
  struct Output {
    HostMatrix matrix;
    TileSink sink;
  };

  std::map<std::pair<int, int>, Output> outputs_;
};

size_t ExpectedDownloads(const v1::SubmitRequest& request, const v1::Job& job) {
  size_t marked = 0;
  for (const v1::Step& step : request.steps()) {
    marked += std::ranges::count_if(step.outputs(), &v1::OutputOptions::download);
  }
  return marked > 0 || job.steps().empty() ? marked : job.steps().rbegin()->plan().outputs_size();
}

bool NamesAnOutput(const v1::SubmitRequest& request) {
  return std::ranges::any_of(request.steps(), [](const v1::Step& step) {
    return std::ranges::any_of(step.outputs(),
                               [](const auto& output) { return !output.name().empty(); });
  });
}

absl::StatusOr<v1::Job> RunOnce(SessionState& session, const v1::RunRequest& request,
                                std::vector<HostMatrix>& downloads) {
  const std::unique_ptr<Stream> stream = session.OpenStream("Run");
  stream->WriteLast(request.SerializeAsCord());
  RunOutputs outputs;
  v1::Job latest;
  while (const std::optional<absl::Cord> bytes = stream->Read()) {
    ASSIGN_OR_RETURN(v1::RunResponse response, Parse<v1::RunResponse>(*bytes));
    for (v1::ResultTile& tile : *response.mutable_tiles()) RETURN_IF_ERROR(outputs.Add(tile));
    if (!response.has_job()) continue;
    latest = std::move(*response.mutable_job());
    session.Report({Progress::Phase::kCompute, latest.progress(), latest.stage()});
  }
  RETURN_IF_ERROR(stream->Finish());
  if (!latest.done()) return absl::DataLossError("the server ended the call before the job");
  ASSIGN_OR_RETURN(downloads, outputs.Take(ExpectedDownloads(request.job(), latest)));
  return latest;
}

}  // namespace

absl::Status InOneGeneration(const Matrix& matrix,
                             absl::FunctionRef<absl::Status(Generation)> read) {
  SessionState& session = *Access::ResidentOf(matrix).session;
  if (!session.durable() || matrix.shape().elements() * SizeOf(matrix.type()) <= kTileBytes) {
    return read(std::nullopt);
  }
  v1::GetMatrixRequest request;
  request.mutable_matrix()->set_id(matrix.id());
  for (int tries = 1;; ++tries) {
    ASSIGN_OR_RETURN(const v1::Matrix now, session.CallPatiently<v1::Matrix>("GetMatrix", request));
    absl::Status status = read(now.generation());
    if (!absl::IsAborted(status) || tries == kMaxGenerations) return status;
  }
}

absl::Status Download(const Matrix& matrix, MutableHostView out, ProgressMeter& meter,
                      Generation generation) {
  const Resident& resident = Access::ResidentOf(matrix);
  const Rect window = Access::WindowOf(matrix);
  if (Access::IsTransposed(matrix)) out = out.Transposed();
  if (window.empty()) return FetchWindow(resident, window, out, 0, generation);

  const int connections = resident.session->ConnectionsFor(out.bytes());
  if (connections > 1) KeepFreedBuffers();
  const Tiling parts(
      out.shape,
      std::min(CeilDiv(out.shape.elements(), connections), kMaxWindowBytes / SizeOf(out.type)),
      out.order());
  std::atomic<Index> next = 0;
  return ForEachConnection(connections, [&](int connection, const std::atomic<bool>& failed) {
    for (Index index = next++; index < parts.size() && !failed; index = next++) {
      const Rect part = parts[index];
      const Rect stored = {window.row + part.row, window.col + part.col, part.rows, part.cols};
      RETURN_IF_ERROR(FetchWindow(resident, stored, out.Window(part), connection, generation));
      if (Access::IsConjugated(matrix)) ConjugateInPlace(out.Window(part));
      meter.Add(part.shape().elements());
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<v1::Job> RunJob(SessionState& session, v1::SubmitRequest job,
                               std::vector<HostMatrix>& downloads) {
  v1::RunRequest request;
  *request.mutable_job() = std::move(job);
  request.set_order(v1::ELEMENT_ORDER_COLUMN_MAJOR);
  // Another job may safely run twice. One that gives a name may not.
  const bool names = NamesAnOutput(request.job());
  if (names) request.mutable_job()->set_request_id(NewRequestId());
  for (int failures = 1;; ++failures) {
    absl::StatusOr<v1::Job> ended = RunOnce(session, request, downloads);
    if (ended.ok() && names) session.Settle(ended->id());
    const bool may_pass = absl::IsUnavailable(ended.status()) || absl::IsAborted(ended.status());
    // The first attempt may only find that the connection was dropped during a suspension.
    const bool may_repeat = failures == 1 || (session.durable() && !names);
    if (!may_pass || !may_repeat || !session.PauseBeforeRetry(failures)) return ended;
  }
}

}  // namespace tilewise::internal
