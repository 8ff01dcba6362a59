// Uploads and downloads.
#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "server/gateway.h"

namespace tilewise::server {
namespace {

constexpr size_t kMaxMissingTiles = 65'536;

absl::Status CheckUploading(const Matrix& matrix) {
  RETURN_IF_ERROR(matrix.error);
  if (matrix.state == v1::MATRIX_STATE_UPLOADING) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "matrix ", matrix.id, " is not being uploaded: it is committed or a job's output"));
}

Rect WindowOf(const v1::DownloadTilesRequest& request, Shape shape) {
  return request.has_window() ? FromProto(request.window()) : Whole(shape);
}

}  // namespace

Gateway::UploadTarget Gateway::AdoptUpload(Matrix& matrix) {
  return {Adopt(matrix, /*upload_streams=*/1), matrix.upload};
}

absl::StatusOr<Gateway::UploadTarget> Gateway::Reserve(const v1::CreateMatrixRequest& request,
                                                       UserCall& call) {
  Change change(*this, call.owner(), request.session_id());
  RETURN_IF_ERROR(AwaitChange(change.lock, call, [] { return true; }));
  ASSIGN_OR_RETURN(const MatrixSpec spec, FromProto(request.spec(), *shape_));
  if (spec.history_slots > 0) {
    return absl::InvalidArgumentError("an L-BFGS history cannot be uploaded; use lbfgs_create");
  }
  ASSIGN_OR_RETURN(Naming naming, ParseNaming(request));
  if (request.vector()) RETURN_IF_ERROR(CheckVector(spec.shape));
  const int64_t bytes = shape_->BytesPerRank(spec);
  const std::string what =
      absl::StrCat("a ", ToString(spec.shape), " ", Name(spec.type), " matrix");
  RETURN_IF_ERROR(AwaitQuota(change.lock, call, request.session_id(), bytes, what));
  RETURN_IF_ERROR(catalogue_.CheckQuota(call.user(), 1, bytes, what));
  RETURN_IF_ERROR(sessions_.Check(call.owner(), request.session_id()));
  Matrix created{.owner = call.owner(),
                 .spec = spec,
                 .bytes = bytes,
                 .state = v1::MATRIX_STATE_UPLOADING,
                 .naming = std::move(naming),
                 .vector = request.vector(),
                 .session_id = request.session_id()};
  RETURN_IF_ERROR(CheckOpen());
  if (store_) return CreateStored(std::move(created), request.scratch());
  RETURN_IF_ERROR(admission_.Check(bytes, what));

  const Admission::Ticket ticket = admission_.Enqueue(bytes);
  admission_.Hold(bytes);
  absl::Status status = AwaitChange(
      change.lock, call, [&] { return scheduler_.pool() && admission_.TryStart(ticket); });
  admission_.Unhold(bytes);
  if (!status.ok()) {
    admission_.Withdraw(ticket);
    return status;
  }
  status = sessions_.Check(call.owner(), request.session_id());
  status.Update(catalogue_.CheckQuota(call.user(), 1, bytes, what));
  status.Update(CheckQuota(call.user(), bytes, what));
  if (!status.ok()) {
    admission_.Release(bytes);
    return status;
  }
  created.reserved = created.on_ranks = true;
  created.upload = std::make_shared<Upload>(spec.shape);
  return AdoptUpload(catalogue_.Add(std::move(created)));
}

absl::StatusOr<v1::Matrix> Gateway::CreateMatrix(const v1::CreateMatrixRequest& request,
                                                 UserCall& call) {
  ASSIGN_OR_RETURN(const UploadTarget target, Reserve(request, call));
  const Resident& resident = target.matrix;
  MatrixFile* const file = target.upload->file();
  absl::Status status = file ? file->Create() : absl::OkStatus();
  if (status.ok() && resident.pool) {
    const auto keep = [pin = resident.pin](const absl::Status&) {};
    status = resident.pool->Allocate(resident.id, resident.spec, keep)->Wait(call).status();
    if (file && absl::IsDataLoss(status)) status = absl::OkStatus();
  }
  if (call.Ended()) status = CallEnded();  // nobody would learn the id
  const Change change(*this);
  ASSIGN_OR_RETURN(Matrix* const matrix, catalogue_.Find(call.owner(), resident.id));
  status.Update(Recorded());
  if (status.ok()) return Describe(*matrix);
  catalogue_.Remove(*matrix);
  return status;
}

absl::StatusOr<Gateway::UploadTarget> Gateway::OpenUpload(const std::string& owner, uint64_t id) {
  const Lock lock(mutex_);
  ASSIGN_OR_RETURN(Matrix* const matrix, catalogue_.Find(owner, id));
  RETURN_IF_ERROR(CheckUploading(*matrix));
  ++matrix->pins;
  return AdoptUpload(*matrix);
}

absl::StatusOr<v1::UploadTilesResponse> Gateway::UploadTiles(Reader<internal::SharedUpload> read,
                                                             UserCall& call) {
  v1::UploadTilesResponse response;
  UploadTarget target;
  TileWriter writer(call);
  TransferSlot slot(slots_, call);
  RETURN_IF_ERROR(slot.Take());
  while (true) {
    if (internal::SharedUpload request; slot.WaitOnClient([&] { return read(request); })) {
      if (request.matrix_id() != 0 && request.matrix_id() != target.matrix.id) {
        ASSIGN_OR_RETURN(target, OpenUpload(call.owner(), request.matrix_id()));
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

absl::StatusOr<v1::GetMissingTilesResponse> Gateway::GetMissingTiles(
    const v1::GetMissingTilesRequest& request, UserCall& call) {
  ASSIGN_OR_RETURN(const UploadTarget target, OpenUpload(call.owner(), request.matrix_id()));
  std::vector<Rect> missing = target.upload->Missing(kMaxMissingTiles + 1);
  v1::GetMissingTilesResponse response;
  response.set_truncated(missing.size() > kMaxMissingTiles);
  if (response.truncated()) missing.pop_back();
  for (const Rect& gap : missing) *response.add_missing() = ToProto(gap);
  return response;
}

absl::StatusOr<v1::Matrix> Gateway::CommitMatrix(const v1::CommitMatrixRequest& request,
                                                 UserCall& call) {
  const absl::StatusOr<UploadTarget> target = OpenUpload(call.owner(), request.matrix_id());
  if (target.ok()) RETURN_IF_ERROR(target->upload->Seal(call));
  Change change(*this);
  ASSIGN_OR_RETURN(Matrix* const matrix, catalogue_.Find(call.owner(), request.matrix_id()));
  if (matrix->state != v1::MATRIX_STATE_READY) {
    RETURN_IF_ERROR(CheckUploading(*matrix));
    RETURN_IF_ERROR(target.status());
    matrix->saved |= target->upload->file() != nullptr;
    if (!matrix->scratch && !matrix->naming.name.empty()) {
      RETURN_IF_ERROR(SaveForName(change.lock, *matrix, call));
      RETURN_IF_ERROR(catalogue_.Find(call.owner(), request.matrix_id()).status());
      RETURN_IF_ERROR(matrix->error);
    }
    // Another commit may have come first meanwhile.
    if (matrix->state != v1::MATRIX_STATE_READY) catalogue_.MarkReady(*matrix);
  }
  v1::Matrix description = Describe(*matrix);
  RETURN_IF_ERROR(RecordName(change.lock, *matrix));
  return description;
}

absl::StatusOr<Resident> Gateway::OpenDownload(const v1::DownloadTilesRequest& request,
                                               v1::Matrix& description, UserCall& call) {
  Change change(*this);
  ASSIGN_OR_RETURN(Matrix* const matrix, catalogue_.Find(call.owner(), request.matrix()));
  RETURN_IF_ERROR(CheckReadable(*matrix));
  if (matrix->spec.history_slots > 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("matrix ", matrix->id, " is an L-BFGS history, which cannot be downloaded"));
  }
  const Shape shape = matrix->spec.shape;
  if (const Rect window = WindowOf(request, shape); !Contains(shape, window)) {
    return absl::OutOfRangeError(absl::StrCat("the window ", ToString(window), " lies outside the ",
                                              ToString(shape), " matrix"));
  }
  ++matrix->pins;
  absl::Status status =
      AwaitChange(change.lock, call, [&] { return matrix->state != v1::MATRIX_STATE_PENDING; });
  status.Update(matrix->error);
  if (status.ok() && !WindowOf(request, shape).empty()) {
    status = AwaitResident(change.lock, *matrix, call);
  }
  if (!status.ok()) {
    catalogue_.Unpin(*matrix);
    return status;
  }
  description = Describe(*matrix);
  return Adopt(*matrix);
}

absl::Status Gateway::DownloadTiles(const v1::DownloadTilesRequest& request,
                                    Writer<internal::SharedDownload> write, UserCall& call) {
  ASSIGN_OR_RETURN(const Order order, FromProto(request.order()));
  internal::SharedDownload response;
  ASSIGN_OR_RETURN(const Resident matrix, OpenDownload(request, *response.mutable_matrix(), call));
  const Rect window = WindowOf(request, matrix.spec.shape);
  if (window.empty()) return write(response, /*last=*/true) ? absl::OkStatus() : CallEnded();
  const auto asked = request.has_generation() ? std::optional(request.generation()) : std::nullopt;
  SharedTile& tile = *response.mutable_tile();
  return SendTiles(matrix, window, order, call, tile, asked, [&](uint64_t generation) {
    if (response.has_matrix()) response.mutable_matrix()->set_generation(generation);
    call.user().bytes_downloaded += std::ssize(response.tile().data());
    const bool open = write(response, /*last=*/false);
    response.clear_matrix();
    return open;
  });
}

}  // namespace tilewise::server
