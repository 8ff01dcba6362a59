#include "server/memory/residency.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"

namespace tilewise::server {
namespace {

// How long memory that transfers hold is waited for.
constexpr auto kMaxWaitForRoom = std::chrono::seconds(60);

bool CanSpill(const Matrix& matrix) {
  return matrix.memory.users == 0 && !matrix.is_history() &&
         (matrix.state != v1::MATRIX_STATE_UPLOADING || matrix.has_file());
}

void PinForClaim(Matrix& matrix) {
  ++matrix.pins;
  ++matrix.memory.claims;
}

}  // namespace

absl::Status Lost(const Matrix& matrix) {
  if (matrix.failed()) return matrix.error;
  return absl::DataLossError(absl::StrCat(
      "matrix ", matrix.id, " was lost with the pool before it was saved; compute it again"));
}

Residency::Residency(GatewaySync& sync, Catalogue& catalogue, StepSender& sender, Store& store)
    : sync_(sync), catalogue_(catalogue), sender_(sender), store_(store), thread_([this] {
        Work();
      }) {}

void Residency::Stop() {
  {
    const Lock lock(sync_.mutex);
    stopping_ = true;
  }
  asked_.notify_all();
  sync_.changed.notify_all();
  if (thread_.joinable()) thread_.join();
}

absl::Status Residency::Check(int64_t bytes, std::string_view what) const {
  if (bytes <= limit_) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(what, " needs ", bytes,
                                                   " bytes per rank but a rank has ", limit_,
                                                   "; use a pool with more ranks or memory"));
}

Claim Residency::Pin(std::vector<Matrix*> matrices, int64_t bytes) {
  std::ranges::sort(matrices, {}, &Matrix::id);
  matrices.erase(std::ranges::unique(matrices).begin(), matrices.end());
  for (Matrix* matrix : matrices) PinForClaim(*matrix);
  return {std::move(matrices), bytes};
}

std::shared_ptr<Claim> Residency::Ask(std::vector<Matrix*> matrices, int64_t bytes) {
  auto claim = std::make_shared<Claim>(Pin(std::move(matrices), bytes));
  if (sender_.pool() && (bytes == 0 || Fits(bytes)) &&
      std::ranges::all_of(claim->matrices, &Matrix::on_ranks)) {
    Grant(*claim);
  } else {
    waiting_.push_back(claim);
    asked_.notify_one();
  }
  return claim;
}

void Residency::Grant(Claim& claim) {
  claim.pool = sender_.pool();
  claimed_ += claim.bytes;
  for (Matrix* matrix : claim.matrices) {
    ++matrix->memory.users;
    if (matrix->on_ranks()) catalogue_.Place(*matrix, Placement::kOnRanks);
  }
}

void Residency::AddOutput(Claim& claim, Matrix& output) {
  claim.matrices.push_back(&output);
  claim.bytes -= output.bytes;
  claimed_ -= output.bytes;
  PinForClaim(output);
  ++output.memory.users;
  catalogue_.Place(output, Placement::kOnRanks);
}

void Residency::Drop(Claim& claim) {
  if (std::exchange(claim.dropped, true)) return;
  if (claim.pool) claimed_ -= claim.bytes;
  for (Matrix* matrix : std::exchange(claim.matrices, {})) {
    if (claim.pool) --matrix->memory.users;
    --matrix->memory.claims;
    catalogue_.Unpin(*matrix);
  }
}

absl::Status Residency::CheckPool(const std::shared_ptr<Pool>& pool) const {
  if (pool == sender_.pool() && !stopping_) return absl::OkStatus();
  return absl::UnavailableError("the pool was lost");
}

void Residency::Work() {
  Lock lock(sync_.mutex);
  while (true) {
    asked_.wait(lock, [&] { return stopping_ || !waiting_.empty(); });
    sync_.changed.wait(lock, [&] { return stopping_ || sender_.pool(); });
    if (stopping_) return;
    const std::shared_ptr<Claim> claim = waiting_.front();
    if (claim->dropped) {
      waiting_.pop_front();
      continue;
    }
    pool_ = sender_.pool();
    Claim own = Pin(claim->matrices, claim->bytes);  // the asker may give up meanwhile
    absl::Status status = store_.Recompute(lock, own.matrices, pool_);
    if (status.ok()) status = Fill(lock, own);
    if (CheckPool(pool_).ok()) {
      waiting_.pop_front();
      if (status.ok() && !claim->dropped) std::swap(*claim, own);
      claim->error = status;
    }
    Drop(own);
    pool_.reset();
    sync_.settle();
  }
}

absl::Status Residency::Fill(Lock& lock, Claim& claim) {
  std::vector<Matrix*> absent;
  int64_t total = claim.bytes;
  for (Matrix* matrix : claim.matrices) {
    total += matrix->bytes;
    if (matrix->on_ranks()) continue;
    if (!matrix->saved()) return Lost(*matrix);
    absent.push_back(matrix);
  }
  RETURN_IF_ERROR(Check(total, "the work"));
  // Reserving past the limit makes other claims queue behind this one.
  Grant(claim);
  for (Matrix* matrix : absent) catalogue_.Place(*matrix, Placement::kReserved);
  absl::Status status = MakeRoom(lock);
  sync_.settle();  // sends the frees that made the room
  const auto was_freed = [](const Matrix* matrix) { return matrix->memory.was_freed; };
  // A free travels on the control stream, and must not arrive after the matrix has come back on a
  // data stream. Once every rank has answered a later group, it has arrived.
  if (status.ok() && std::ranges::any_of(absent, was_freed)) status = Run(lock, {}).status();
  for (Matrix* matrix : absent) {
    if (status.ok()) status = store_.ReadFile(lock, *matrix, pool_);
    if (!status.ok()) catalogue_.Evict(*matrix);
  }
  return status;
}

Matrix* Residency::ChooseVictim(bool needs_file, bool& in_use) {
  for (const auto& [last_use, matrix] : catalogue_.in_memory()) {
    if (!matrix->on_ranks()) continue;
    if (store_.durable() && CanSpill(*matrix) && (!needs_file || matrix->saved())) return matrix;
    in_use |= matrix->memory.users > 0;
  }
  return nullptr;
}

absl::Status Residency::MakeRoom(Lock& lock) {
  Clock::time_point deadline = Clock::now() + kMaxWaitForRoom;
  absl::Status unsaved;  // once the disk is full, only matrices that have a file can go
  while (CheckPool(pool_).ok() && !Fits(0)) {
    if (waiting_.front()->dropped) return absl::CancelledError("the memory is no longer wanted");
    // Running steps give their workspace back, which may be enough.
    const bool busy = sender_.busy();
    bool in_use = false;
    Matrix* const victim = busy ? nullptr : ChooseVictim(!unsaved.ok(), in_use);
    if (victim != nullptr) {
      unsaved.Update(Spill(lock, *victim));
    } else if (!busy && !unsaved.ok()) {
      return Prefixed("memory is full, and ", unsaved);
    } else if (!busy && (!in_use || Clock::now() >= deadline)) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the work needs ", used() - limit_,
                       " more bytes per rank, which transfers and histories hold; delete some"));
    } else {
      sync_.changed.wait_for(lock, std::chrono::seconds(1));
    }
    if (busy || victim != nullptr) deadline = Clock::now() + kMaxWaitForRoom;
  }
  return CheckPool(pool_);
}

absl::Status Residency::Spill(Lock& lock, Matrix& matrix) {
  Claim claim = Pin({&matrix});
  claim.pool = pool_;
  ++matrix.memory.users;
  const bool needed = !matrix.failed() && matrix.state != v1::MATRIX_STATE_UPLOADING;
  absl::Status status = needed ? store_.WriteFile(lock, matrix, pool_) : absl::OkStatus();
  // A step or a transfer may have taken the matrix up meanwhile, and then it stays.
  if (status.ok() && matrix.memory.users == 1) catalogue_.Evict(matrix);
  Drop(claim);
  sync_.settle();
  return status;
}

absl::StatusOr<internal::GroupDone> Residency::Run(Lock& lock,
                                                   const internal::GroupCommand& command) {
  const auto answer = std::make_shared<std::optional<internal::GroupDone>>();
  sync_.settle();  // sends the frees
  sender_.Send(command, /*to_first_rank_only=*/false,
               {.on_answer = [answer](internal::GroupDone done) { *answer = std::move(done); }});
  sync_.changed.wait(lock, [&] { return answer->has_value() || stopping_; });
  RETURN_IF_ERROR(CheckPool(pool_));
  for (const internal::StepDone& step : (*answer)->steps()) RETURN_IF_ERROR(ToStatus(step.error()));
  return std::move(**answer);
}

}  // namespace tilewise::server
