// Moves matrices between the ranks and their files.
#include <algorithm>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "server/store/matrix_file.h"
#include "server/store/residency.h"

namespace tilewise::server {
namespace {

// How long memory that transfers hold is waited for.
constexpr auto kMaxWaitForRoom = std::chrono::seconds(60);

// The store's own transfers end only with their pool.
class OwnCall : public Call {
 public:
  bool Ended() const override { return false; }
  void Abort() override {}
};

bool CanSpill(const Matrix& matrix) {
  return matrix.users == 0 && matrix.spec.history_slots == 0 &&
         (matrix.state != v1::MATRIX_STATE_UPLOADING || matrix.has_file);
}

absl::Status ReadFile(MatrixFile& file, const Resident& matrix) {
  const OwnCall call;
  const auto nothing = [](const absl::Status&) {};
  RETURN_IF_ERROR(matrix.pool->Allocate(matrix.id, matrix.spec, nothing)->Wait(call).status());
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

absl::Status Residency::MakeRoom(Lock& lock) {
  Clock::time_point deadline = Clock::now() + kMaxWaitForRoom;
  absl::Status unsaved;  // once the disk is full, only matrices that have a file can go
  while (CheckPool(pool_).ok() && !Fits(0)) {
    Matrix* victim = nullptr;
    bool in_use = false;
    // Running steps give their workspace back, which may be enough.
    const bool busy = parts_.scheduler.busy();
    for (auto next = by_use_.begin(); !busy && !victim && next != by_use_.end();) {
      Matrix* const matrix = parts_.catalogue.Record(next->second);
      if (matrix == nullptr || (!matrix->on_ranks && matrix->users == 0)) {
        next = by_use_.erase(next);
        continue;
      }
      ++next;
      if (CanSpill(*matrix) && (unsaved.ok() || matrix->saved)) victim = matrix;
      in_use |= matrix->on_ranks && matrix->users > 0;
    }
    if (victim != nullptr) {
      unsaved.Update(Spill(lock, *victim));
    } else if (!busy && !unsaved.ok()) {
      return Prefixed("memory is full, and ", unsaved);
    } else if (!busy && (!in_use || Clock::now() >= deadline)) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "the work needs ", parts_.admission.reserved() - parts_.admission.limit(),
          " more bytes per rank, which transfers and L-BFGS histories hold; delete some"));
    } else {
      parts_.changed.wait_for(lock, std::chrono::seconds(1));
    }
    if (busy || victim != nullptr) deadline = Clock::now() + kMaxWaitForRoom;
  }
  return CheckPool(pool_);
}

absl::Status Residency::Spill(Lock& lock, Matrix& matrix) {
  Claim claim = Pin({&matrix});
  claim.pool = pool_;
  ++matrix.users;
  const bool needed = !matrix.failed() && matrix.state != v1::MATRIX_STATE_UPLOADING;
  absl::Status status = needed ? Save(lock, matrix, pool_, /*write_back=*/false) : absl::OkStatus();
  // A step or a transfer may have taken the matrix up meanwhile, and then it stays.
  if (status.ok() && matrix.users == 1) parts_.catalogue.Evict(matrix);
  Drop(claim);
  parts_.settle();
  return status;
}

absl::Status Residency::Save(Lock& lock, Matrix& matrix, const std::shared_ptr<Pool>& pool,
                             bool write_back) {
  parts_.changed.wait(lock, [&] { return !matrix.being_written; });
  if (matrix.saved) return absl::OkStatus();
  RETURN_IF_ERROR(CheckPool(pool));
  matrix.being_written = matrix.has_file = true;
  MatrixFile file(folder_, matrix.id, matrix.spec, write_back);
  const Resident resident{pool, matrix.id, matrix.spec};
  lock.unlock();
  absl::Status status = WriteFile(file, resident, slots_);
  if (!status.ok()) std::remove(MatrixFile::PathOf(folder_, resident.id).c_str());
  lock.lock();
  matrix.being_written = false;
  parts_.changed.notify_all();
  // After a loss the matrix is of a new generation, which the file is not.
  RETURN_IF_ERROR(CheckPool(pool));
  RETURN_IF_ERROR(status);
  matrix.saved = true;
  lineage_.OnSaved(matrix);
  parts_.catalogue.Changed(matrix);
  return absl::OkStatus();
}

absl::Status Residency::Load(Lock& lock, Matrix& matrix) {
  if (matrix.failed_loads >= Scheduler::kMaxPoolLosses) {
    return absl::InternalError(absl::StrCat("the pool was lost ",
                                            std::exchange(matrix.failed_loads, 0),
                                            " times while it took matrix ", matrix.id));
  }
  MatrixFile file(folder_, matrix.id, matrix.spec);
  const Resident resident{pool_, matrix.id, matrix.spec};
  lock.unlock();
  absl::Status status = ReadFile(file, resident);
  lock.lock();
  matrix.failed_loads = CheckPool(pool_).ok() ? 0 : matrix.failed_loads + 1;
  RETURN_IF_ERROR(CheckPool(pool_));
  matrix.on_ranks = true;  // also after a failure, so that evicting it frees the shards
  matrix.damaged = absl::IsDataLoss(status);  // the next use tries again: it may have been put back
  return status;
}

}  // namespace tilewise::server
