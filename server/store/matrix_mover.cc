#include "server/store/matrix_mover.h"

#include <cstdio>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "server/transfer/transfer.h"

namespace tilewise::server {
namespace {

absl::Status ReadFile(MatrixFile& file, const Resident& matrix) {
  const OwnCall call;
  const auto nothing = [](const absl::Status&) {};
  RETURN_IF_ERROR(
      matrix.pool->data().Allocate(matrix.id, matrix.spec, nothing)->Wait(call).status());
  const auto upload = std::make_shared<Upload>(matrix.spec.shape);
  TileWriter writer(call);
  absl::Status status =
      file.Read([&](const SharedTile& tile) { return writer.Write(matrix, upload, tile); });
  status.Update(writer.Flush());
  RETURN_IF_ERROR(status);
  return upload->Seal(call).ok() ? absl::OkStatus() : file.Damaged("tiles are missing");
}

absl::Status WriteFile(MatrixFile& file, const Resident& matrix, TransferSlots& slots) {
  RETURN_IF_ERROR(file.Create());
  OwnCall call;
  SharedTile tile;
  absl::Status written;
  const absl::Status read =
      ReadTiles(matrix, Whole(matrix.spec.shape), Order::kColumnMajor, slots, call, tile, [&] {
        written = file.Append(tile);
        return written.ok();
      });
  return written.ok() ? read : written;
}

}  // namespace

absl::Status MatrixMover::Save(Lock& lock, Matrix& matrix, const std::shared_ptr<Pool>& pool,
                               bool write_back) {
  parts_.sync.changed.wait(lock, [&] { return !matrix.storage.being_written; });
  if (matrix.saved()) return absl::OkStatus();
  RETURN_IF_ERROR(parts_.residency.CheckPool(pool));
  matrix.storage.being_written = true;
  matrix.storage.file = FileState::kPartial;
  MatrixFile file(folder_, matrix.id, matrix.spec, write_back);
  const Resident resident{pool, matrix.id, matrix.spec};
  lock.unlock();
  absl::Status status = WriteFile(file, resident, slots_);
  if (!status.ok()) std::remove(MatrixFile::PathOf(folder_, resident.id).c_str());
  lock.lock();
  matrix.storage.being_written = false;
  parts_.sync.changed.notify_all();
  // After a loss the matrix is of a new generation, which the file is not.
  RETURN_IF_ERROR(parts_.residency.CheckPool(pool));
  RETURN_IF_ERROR(status);
  matrix.storage.file = FileState::kComplete;
  lineage_.OnSaved(matrix);
  parts_.catalogue.Changed(matrix);
  return absl::OkStatus();
}

absl::Status MatrixMover::Load(Lock& lock, Matrix& matrix, const std::shared_ptr<Pool>& pool) {
  if (matrix.storage.failed_loads >= kMaxPoolLosses) {
    return absl::InternalError(absl::StrCat("the pool was lost ",
                                            std::exchange(matrix.storage.failed_loads, 0),
                                            " times while it took matrix ", matrix.id));
  }
  MatrixFile file(folder_, matrix.id, matrix.spec);
  const Resident resident{pool, matrix.id, matrix.spec};
  lock.unlock();
  absl::Status status = ReadFile(file, resident);
  lock.lock();
  matrix.storage.failed_loads =
      parts_.residency.CheckPool(pool).ok() ? 0 : matrix.storage.failed_loads + 1;
  RETURN_IF_ERROR(parts_.residency.CheckPool(pool));
  // Also after a failure, so that evicting it frees the shards.
  parts_.catalogue.Place(matrix, Placement::kOnRanks);
  matrix.storage.damaged =
      absl::IsDataLoss(status);  // the next use tries again: it may have been put back
  return status;
}

absl::Status MatrixMover::Sync(Lock& lock, Matrix& matrix) {
  if (matrix.storage.synced) return absl::OkStatus();
  const MatrixFile file(folder_, matrix.id, matrix.spec);
  lock.unlock();
  absl::Status status = file.Sync();
  lock.lock();
  matrix.storage.synced = status.ok();
  return status;
}

}  // namespace tilewise::server
