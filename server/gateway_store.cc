// What the calls do differently when there is a state directory.
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "server/gateway.h"
#include "server/store/store.h"

namespace tilewise::server {

absl::Status Gateway::OpenStore(const std::string& folder) {
  // Made before the lock, and so destroyed after it if loading fails.
  auto store = std::make_unique<Store>(
      GatewayParts{mutex_, changed_, catalogue_, admission_, scheduler_, [this] { Settle(); }},
      folder);
  const Change change(*this);
  scheduler_.set_keeper(store.get());
  const absl::StatusOr<std::vector<SessionRecord>> sessions = store->Load();
  RETURN_IF_ERROR(
      Prefixed(absl::StrCat("cannot use the state directory ", folder, ": "), sessions.status()));
  for (const SessionRecord& session : *sessions) sessions_.Restore(session);
  store_ = std::move(store);
  return absl::OkStatus();
}

void Gateway::Drain(Clock::duration timeout) {
  Lock lock(mutex_);
  if (!store_) return;
  stopping_ = true;
  changed_.wait_for(lock, timeout, [&] {
    store_->SaveAmbiguousResults(/*made_before=*/kNever);
    return scheduler_.unfinished() == 0 && !store_->saving();
  });
}

absl::Status Gateway::CheckOpen() const {
  return stopping_ ? absl::UnavailableError("the service is stopping") : absl::OkStatus();
}

absl::Status Gateway::Recorded() {
  Settle();
  return store_ ? store_->record_error() : absl::OkStatus();
}

absl::Status Gateway::RecordName(Lock& lock, const Matrix& matrix) {
  const bool synced = !matrix.scratch && !matrix.naming.name.empty();
  RETURN_IF_ERROR(Recorded());
  if (!synced) return absl::OkStatus();
  lock.unlock();
  absl::Status status = store_->journal().Sync();
  lock.lock();
  return status;
}

absl::Status Gateway::SaveForName(Lock& lock, Matrix& matrix, const Call& call) {
  // The pairs of a scratch history were never kept, so it stays scratch.
  if (!store_ || (matrix.spec.history_slots > 0 && matrix.scratch)) return absl::OkStatus();
  catalogue_.Changed(matrix);  // so that a full disk shows before the name moves
  RETURN_IF_ERROR(Recorded());
  if (matrix.saved) {
    RETURN_IF_ERROR(store_->SyncFile(lock, matrix));
  } else if (matrix.computed() || (matrix.upload && matrix.upload->sealed())) {
    const auto saving = store_->QueueSave(matrix, /*synced=*/true);
    RETURN_IF_ERROR(AwaitChange(lock, call, [&] { return saving->outcome.has_value(); }));
    RETURN_IF_ERROR(*saving->outcome);
  }
  matrix.scratch = false;
  return absl::OkStatus();
}

absl::StatusOr<Gateway::UploadTarget> Gateway::CreateStored(Matrix created, bool scratch) {
  RETURN_IF_ERROR(Recorded());
  Residency& residency = store_->residency();
  RETURN_IF_ERROR(residency.Check(
      created.bytes,
      absl::StrCat("a ", ToString(created.spec.shape), " ", Name(created.spec.type), " matrix")));
  // When memory is full it goes to its file alone, and comes to the ranks when it is first used.
  created.reserved = created.on_ranks = scheduler_.pool() && residency.Fits(created.bytes);
  created.has_file = !scratch || !created.on_ranks;
  created.scratch = scratch;
  if (created.reserved) admission_.Reserve(created.bytes);
  Matrix& matrix = catalogue_.Add(std::move(created));
  std::unique_ptr<MatrixFile> file;
  if (matrix.has_file) {
    file = std::make_unique<MatrixFile>(store_->matrix_folder(), matrix.id, matrix.spec,
                                        /*write_back=*/!scratch && !matrix.naming.name.empty());
  }
  matrix.upload = std::make_shared<Upload>(matrix.spec.shape, std::move(file));
  residency.Touch(matrix);
  return AdoptUpload(matrix);
}

absl::Status Gateway::AwaitResident(Lock& lock, Matrix& matrix, const Call& call) {
  while (store_ && !matrix.failed()) {
    const std::shared_ptr<Claim> claim = store_->residency().Ask({&matrix}, 0);
    const absl::Cleanup drop = [&] { store_->residency().Drop(*claim); };
    RETURN_IF_ERROR(AwaitChange(lock, call, [&] { return claim->answered(); }));
    RETURN_IF_ERROR(claim->error);
    if (claim->pool == scheduler_.pool()) break;
  }
  return matrix.error;
}

absl::StatusOr<Resident> Gateway::Regain(const Resident& lost, const Call& call) {
  Change change(*this);
  Matrix& matrix = *catalogue_.Record(lost.id);
  RETURN_IF_ERROR(AwaitResident(change.lock, matrix, call));
  ++matrix.pins;
  return Adopt(matrix);
}

absl::Status Gateway::SendTiles(Resident matrix, Rect window, Order order, Call& call,
                                SharedTile& tile, std::optional<uint64_t> generation,
                                absl::FunctionRef<bool(uint64_t generation)> send) {
  for (int64_t sent = 0;;) {
    if (generation.value_or(matrix.generation) != matrix.generation) {
      return absl::AbortedError(absl::StrCat(
          "matrix ", matrix.id, " was recomputed after a fault and is now of generation ",
          matrix.generation, ", not ", *generation, "; start the download again"));
    }
    if (matrix.pool) {
      const auto count_and_send = [&] {
        ++sent;
        generation = matrix.generation;
        return send(matrix.generation);
      };
      absl::Status status =
          ReadTiles(matrix, window, order, slots_, call, tile, count_and_send, /*skipped=*/sent);
      if (!absl::IsDataLoss(status) || !store_ || !matrix.pool->loss()) return status;
    }
    ASSIGN_OR_RETURN(matrix, Regain(matrix, call));
  }
}

}  // namespace tilewise::server
