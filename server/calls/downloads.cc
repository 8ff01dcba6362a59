#include "server/calls/downloads.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise::server {
namespace {

Rect WindowOf(const v1::DownloadTilesRequest& request, Shape shape) {
  return request.has_window() ? FromProto(request.window()) : Whole(shape);
}

absl::StatusOr<Resident> OpenDownload(Gateway& gateway, const v1::DownloadTilesRequest& request,
                                      v1::Matrix& description, UserCall& call) {
  Gateway::Change state(gateway);
  ASSIGN_OR_RETURN(Matrix* const matrix, state->catalogue.Find(call.owner(), request.matrix()));
  RETURN_IF_ERROR(CheckReadable(*matrix));
  if (matrix->is_history()) {
    return absl::InvalidArgumentError(
        absl::StrCat("matrix ", matrix->id, " is a history, which cannot be downloaded"));
  }
  const Shape shape = matrix->spec.shape;
  if (const Rect window = WindowOf(request, shape); !Contains(shape, window)) {
    return absl::OutOfRangeError(absl::StrCat("the window ", ToString(window), " lies outside the ",
                                              ToString(shape), " matrix"));
  }
  ++matrix->pins;
  absl::Cleanup unpin = [&] { state->catalogue.Unpin(*matrix); };
  RETURN_IF_ERROR(state.AwaitResult(call, *matrix));
  RETURN_IF_ERROR(state.Await(call, [] { return true; }));
  RETURN_IF_ERROR(matrix->error);
  if (!WindowOf(request, shape).empty()) RETURN_IF_ERROR(state.AwaitMemory(call, {matrix}, 0));
  std::move(unpin).Cancel();
  description = Describe(*matrix);
  return state.Adopt(*matrix);
}

// The same matrix, on the ranks of the current pool.
absl::StatusOr<Resident> Regain(Gateway& gateway, const Resident& lost, const Call& call) {
  Gateway::Change state(gateway);
  Matrix& matrix = *state->catalogue.Record(lost.id);
  RETURN_IF_ERROR(state.AwaitMemory(call, {&matrix}, 0));
  ++matrix.pins;
  return state.Adopt(matrix);
}

absl::Status CheckGeneration(const Resident& matrix, uint64_t generation) {
  if (generation == matrix.generation) return absl::OkStatus();
  return absl::AbortedError(
      absl::StrCat("matrix ", matrix.id, " was recomputed after a fault and is now of generation ",
                   matrix.generation, ", not ", generation, "; start the download again"));
}

}  // namespace

absl::Status SendTiles(Gateway& gateway, Resident matrix, Rect window, Order order, Call& call,
                       SharedTile& tile, std::optional<uint64_t> generation,
                       absl::FunctionRef<bool(uint64_t generation)> send) {
  for (int64_t sent = 0;;) {
    if (generation) RETURN_IF_ERROR(CheckGeneration(matrix, *generation));
    if (matrix.pool) {
      const auto count_and_send = [&] {
        ++sent;
        generation = matrix.generation;
        return send(matrix.generation);
      };
      absl::Status status = ReadTiles(matrix, window, order, gateway.transfer_slots(), call, tile,
                                      count_and_send, /*skipped=*/sent);
      if (!absl::IsDataLoss(status) || !matrix.pool->loss()) return status;
    }
    ASSIGN_OR_RETURN(matrix, Regain(gateway, matrix, call));
  }
}

absl::Status DownloadTiles(Gateway& gateway, const v1::DownloadTilesRequest& request,
                           Writer<internal::SharedDownload> write, UserCall& call) {
  ASSIGN_OR_RETURN(const Order order, FromProto(request.order()));
  internal::SharedDownload response;
  ASSIGN_OR_RETURN(const Resident matrix,
                   OpenDownload(gateway, request, *response.mutable_matrix(), call));
  const Rect window = WindowOf(request, matrix.spec.shape);
  if (window.empty()) return write(response, /*last=*/true) ? absl::OkStatus() : CallEnded();
  const auto asked = request.has_generation() ? std::optional(request.generation()) : std::nullopt;
  SharedTile& tile = *response.mutable_tile();
  return SendTiles(gateway, matrix, window, order, call, tile, asked, [&](uint64_t generation) {
    if (response.has_matrix()) response.mutable_matrix()->set_generation(generation);
    call.user().bytes_downloaded += std::ssize(response.tile().data());
    const bool open = write(response, /*last=*/false);
    response.clear_matrix();
    return open;
  });
}

absl::Status DownloadToMemory(Gateway& gateway, const v1::LocalDownload& request,
                              ClientMemory& memory, NextTile next, UserCall& call) {
  v1::DownloadTilesRequest whole;
  whole.mutable_matrix()->set_id(request.matrix_id());
  v1::Matrix description;
  ASSIGN_OR_RETURN(const Resident matrix, OpenDownload(gateway, whole, description, call));
  if (request.has_generation()) RETURN_IF_ERROR(CheckGeneration(matrix, request.generation()));
  while (true) {
    ASSIGN_OR_RETURN(const v1::LocalTile tile, next());
    if (!tile.has_rect()) return absl::OkStatus();
    const absl::StatusOr<int64_t> bytes = memory.Get(matrix, tile, call);
    if (absl::IsDataLoss(bytes.status())) {  // the next call finds whether the matrix has survived
      return absl::UnavailableError(bytes.status().message());
    }
    RETURN_IF_ERROR(bytes.status());
    call.user().bytes_downloaded += *bytes;
  }
}

}  // namespace tilewise::server
