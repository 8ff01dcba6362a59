#include "server/calls/uploads.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "server/calls/names.h"
#include "server/calls/quota.h"

namespace tilewise::server {
namespace {

constexpr size_t kMaxMissingTiles = 65'536;

absl::Status CheckUploading(const Matrix& matrix) {
  RETURN_IF_ERROR(matrix.error);
  if (matrix.state == v1::MATRIX_STATE_UPLOADING) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "matrix ", matrix.id, " is not being uploaded: it is committed or a job's output"));
}

struct UploadTarget {
  Resident matrix;
  std::shared_ptr<Upload> upload;
};

// Takes over one pin.
UploadTarget AdoptUpload(Gateway::Access& state, Matrix& matrix) {
  return {state.Adopt(matrix, /*upload_streams=*/1), matrix.upload};
}

// Waits for space, and then for memory. Returns whether the matrix is to go to the ranks; if not,
// it goes to its file alone, and comes to them when it is first used. After OK, `Admission` counts
// it.
absl::StatusOr<bool> AwaitRoom(Gateway::Access& state, int64_t bytes, std::string_view what,
                               const Call& call) {
  Admission& admission = state->admission;
  RETURN_IF_ERROR(admission.Check(bytes, what));
  RETURN_IF_ERROR(state->residency.Check(bytes, what));
  const Admission::Ticket ticket = admission.Enqueue(bytes);
  admission.Hold(bytes);
  const absl::Cleanup unhold = [&] { admission.Unhold(bytes); };
  if (absl::Status status = state.Await(call, [&] { return admission.TryStart(ticket); });
      !status.ok()) {
    admission.Withdraw(ticket);
    return status;
  }
  if (state->store->durable()) return state->sender.pool() && state->residency.Fits(bytes);
  absl::Status status = state.AwaitMemory(call, {}, bytes);
  if (status.ok()) return true;
  admission.Release(bytes);
  return status;
}

absl::StatusOr<UploadTarget> Reserve(Gateway& gateway, const v1::CreateMatrixRequest& request,
                                     UserCall& call) {
  Gateway::Change state(gateway, call.owner(), request.session_id());
  RETURN_IF_ERROR(state.Await(call, [] { return true; }));
  ASSIGN_OR_RETURN(const MatrixSpec spec, FromProto(request.spec(), *state->shape));
  if (spec.history_slots > 0) {
    return absl::InvalidArgumentError("a history cannot be uploaded; only a step makes one");
  }
  ASSIGN_OR_RETURN(Naming naming, ParseNaming(request));
  if (request.vector()) RETURN_IF_ERROR(CheckVector(spec.shape));
  const int64_t bytes = state->shape->BytesPerRank(spec);
  const std::string what =
      absl::StrCat("a ", ToString(spec.shape), " ", Name(spec.type), " matrix");
  const auto check_caller = [&] {
    RETURN_IF_ERROR(state->sessions.Check(call.owner(), request.session_id()));
    RETURN_IF_ERROR(state->catalogue.CheckQuota(call.user(), 1, bytes, what));
    RETURN_IF_ERROR(CheckQuota(state, call.user(), bytes, what));
    return state->CheckOpen();
  };
  RETURN_IF_ERROR(AwaitQuota(state, call, request.session_id(), bytes, what));
  RETURN_IF_ERROR(check_caller());
  RETURN_IF_ERROR(state.Record());
  ASSIGN_OR_RETURN(const bool to_ranks, AwaitRoom(state, bytes, what, call));
  if (absl::Status status = check_caller(); !status.ok()) {  // the wait may have changed that
    state->admission.Release(bytes);
    return status;
  }
  Matrix& matrix = state->catalogue.Add({.owner = call.owner(),
                                         .spec = spec,
                                         .bytes = bytes,
                                         .state = v1::MATRIX_STATE_UPLOADING,
                                         .naming = std::move(naming),
                                         .vector = request.vector(),
                                         .session_id = request.session_id(),
                                         .memory = {.admitted = true}});
  if (to_ranks) state->catalogue.Place(matrix, Placement::kOnRanks);
  matrix.upload =
      std::make_shared<Upload>(spec.shape, state->store->StartFile(matrix, request.scratch()));
  return AdoptUpload(state, matrix);
}

absl::StatusOr<UploadTarget> OpenUpload(Gateway& gateway, const std::string& owner, uint64_t id) {
  Gateway::Access state(gateway);
  ASSIGN_OR_RETURN(Matrix* const matrix, state->catalogue.Find(owner, id));
  RETURN_IF_ERROR(CheckUploading(*matrix));
  ++matrix->pins;
  return AdoptUpload(state, *matrix);
}

}  // namespace

absl::StatusOr<v1::Matrix> CreateMatrix(Gateway& gateway, const v1::CreateMatrixRequest& request,
                                        UserCall& call) {
  ASSIGN_OR_RETURN(const UploadTarget target, Reserve(gateway, request, call));
  const Resident& resident = target.matrix;
  MatrixFile* const file = target.upload->file();
  absl::Status status = file ? file->Create() : absl::OkStatus();
  if (status.ok() && resident.pool) {
    const auto keep = [pin = resident.pin](const absl::Status&) {};
    status = resident.pool->data().Allocate(resident.id, resident.spec, keep)->Wait(call).status();
    if (file && absl::IsDataLoss(status)) status = absl::OkStatus();
  }
  if (call.Ended()) status = CallEnded();  // nobody would learn the id
  Gateway::Change state(gateway);
  ASSIGN_OR_RETURN(Matrix* const matrix, state->catalogue.Find(call.owner(), resident.id));
  status.Update(state.Record());
  if (status.ok()) return Describe(*matrix);
  state->catalogue.Remove(*matrix);
  return status;
}

absl::StatusOr<v1::UploadTilesResponse> UploadTiles(Gateway& gateway,
                                                    Reader<internal::SharedUpload> read,
                                                    UserCall& call) {
  v1::UploadTilesResponse response;
  UploadTarget target;
  TileWriter writer(call);
  TransferSlot slot(gateway.transfer_slots(), call);
  RETURN_IF_ERROR(slot.Take());
  while (true) {
    if (internal::SharedUpload request; slot.WaitOnClient([&] { return read(request); })) {
      if (request.matrix_id() != 0 && request.matrix_id() != target.matrix.id) {
        ASSIGN_OR_RETURN(target, OpenUpload(gateway, call.owner(), request.matrix_id()));
      }
      if (!target.upload) return absl::InvalidArgumentError("the first message needs a matrix_id");
      if (!request.has_tile()) continue;
      const int64_t bytes = std::ssize(request.tile().data());
      RETURN_IF_ERROR(writer.Write(target.matrix, target.upload, request.tile()));
      response.set_tiles(response.tiles() + 1);
      response.set_bytes(response.bytes() + bytes);
      call.user().bytes_uploaded += bytes;
    } else {
      RETURN_IF_ERROR(writer.Flush());
      return response;
    }
    if (slot.ShouldYield()) {
      RETURN_IF_ERROR(writer.Flush());
      slot.Give();
      RETURN_IF_ERROR(slot.Take());
    }
  }
}

absl::Status UploadFromMemory(Gateway& gateway, const v1::LocalUpload& request,
                              ClientMemory& memory, NextTile next, UserCall& call) {
  ASSIGN_OR_RETURN(const UploadTarget target,
                   OpenUpload(gateway, call.owner(), request.matrix_id()));
  while (true) {
    ASSIGN_OR_RETURN(const v1::LocalTile tile, next());
    if (!tile.has_rect()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const int64_t bytes, memory.Put(target.matrix, target.upload, tile, call));
    call.user().bytes_uploaded += bytes;
  }
}

absl::StatusOr<v1::GetMissingTilesResponse> GetMissingTiles(
    Gateway& gateway, const v1::GetMissingTilesRequest& request, UserCall& call) {
  ASSIGN_OR_RETURN(const UploadTarget target,
                   OpenUpload(gateway, call.owner(), request.matrix_id()));
  std::vector<Rect> missing = target.upload->Missing(kMaxMissingTiles + 1);
  v1::GetMissingTilesResponse response;
  response.set_truncated(missing.size() > kMaxMissingTiles);
  if (response.truncated()) missing.pop_back();
  for (const Rect& gap : missing) *response.add_missing() = ToProto(gap);
  return response;
}

absl::StatusOr<v1::Matrix> CommitMatrix(Gateway& gateway, const v1::CommitMatrixRequest& request,
                                        UserCall& call) {
  const absl::StatusOr<UploadTarget> target =
      OpenUpload(gateway, call.owner(), request.matrix_id());
  if (target.ok()) RETURN_IF_ERROR(target->upload->Seal(call));
  Gateway::Change state(gateway);
  ASSIGN_OR_RETURN(Matrix* const matrix, state->catalogue.Find(call.owner(), request.matrix_id()));
  if (matrix->state != v1::MATRIX_STATE_READY) {
    RETURN_IF_ERROR(CheckUploading(*matrix));
    RETURN_IF_ERROR(target.status());
    if (target->upload->file() != nullptr) matrix->storage.file = FileState::kComplete;
    if (!matrix->scratch && !matrix->naming.name.empty()) {
      RETURN_IF_ERROR(SaveForName(state, *matrix, call));
      RETURN_IF_ERROR(state->catalogue.Find(call.owner(), request.matrix_id()).status());
      RETURN_IF_ERROR(matrix->error);
    }
    // Another commit may have come first meanwhile.
    if (matrix->state != v1::MATRIX_STATE_READY) state->catalogue.MarkReady(*matrix);
  }
  v1::Matrix description = Describe(*matrix);
  RETURN_IF_ERROR(RecordName(state, *matrix));
  return description;
}

}  // namespace tilewise::server
