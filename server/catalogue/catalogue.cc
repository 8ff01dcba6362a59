#include "server/catalogue/catalogue.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/wire.h"

namespace tilewise::server {
namespace {

constexpr auto kOwnerlessLifetime = std::chrono::hours(1);
constexpr auto kIdleUploadLifetime = std::chrono::minutes(1);

}  // namespace

Matrix& Catalogue::Add(Matrix added) {
  const uint64_t id = next_id_++;
  Matrix& matrix = matrices_.emplace_hint(matrices_.end(), id, std::move(added))->second;
  matrix.id = id;
  matrix.pins = 1;
  matrix.create_time = TimestampIn();
  Changed(matrix);
  if (matrix.visibility == Visibility::kLingering) {
    holdings_[matrix.owner].lingering_bytes += matrix.bytes;
  }
  if (matrix.listed()) {
    ++listed_;
    holdings_[matrix.owner].ids.insert(id);
    Hold(matrix);
    if (matrix.session_id != 0) owned_.emplace(matrix.session_id, id);
    ResetExpiry(matrix);
  }
  return matrix;
}

absl::StatusOr<Matrix*> Catalogue::Find(const std::string& owner, uint64_t id) {
  const auto found = matrices_.find(id);
  if (found != matrices_.end() && found->second.listed() && found->second.owner == owner) {
    return &found->second;
  }
  return absl::NotFoundError(
      absl::StrCat("there is no matrix ", id,
                   ": it was deleted, it expired, its session ended or it never was"));
}

absl::StatusOr<Matrix*> Catalogue::Find(const std::string& owner, const std::string& name) {
  const auto& names = HoldingsOf(owner).names;
  if (const auto found = names.find(name); found != names.end()) return found->second;
  return absl::NotFoundError(absl::StrCat("there is no matrix named ", Quote(name)));
}

absl::StatusOr<Matrix*> Catalogue::Find(const std::string& owner, const v1::MatrixRef& ref) {
  if (ref.has_id()) return Find(owner, ref.id());
  if (ref.has_name()) return Find(owner, ref.name());
  return absl::InvalidArgumentError("the matrix is missing; give its id or its name");
}

v1::ListMatricesResponse Catalogue::List(const std::string& owner, Page page,
                                         bool include_unnamed) const {
  v1::ListMatricesResponse response;
  const std::set<uint64_t>& ids = include_unnamed ? HoldingsOf(owner).ids : HoldingsOf(owner).named;
  for (auto next = ids.upper_bound(page.after); next != ids.end(); ++next) {
    const Matrix& matrix = matrices_.at(*next);
    if (response.matrices_size() == page.size) {
      response.set_next_page_token(absl::StrCat(response.matrices().rbegin()->id()));
      break;
    }
    *response.add_matrices() = Describe(matrix);
  }
  return response;
}

absl::Status Catalogue::CheckQuota(const User& user, int64_t matrices, int64_t bytes,
                                   std::string_view what) const {
  const Holdings& held = HoldingsOf(user.name);
  if (matrices > kMaxPerOwner - std::ssize(held.ids)) {
    return absl::ResourceExhaustedError(
        absl::StrCat(what, " would pass the limit of ", kMaxPerOwner, " matrices; delete some"));
  }
  const int64_t quota = user.quota;
  if (bytes <= quota - held.bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(what, " needs ", bytes, " bytes per rank but ",
                                                   user.name, " holds ", held.bytes,
                                                   " of a quota of ", quota, "; delete matrices"));
}

void Catalogue::MarkReady(Matrix& matrix) {
  matrix.state = v1::MATRIX_STATE_READY;
  matrix.upload.reset();
  Changed(matrix);
  TakeName(matrix);
}

void Catalogue::MarkFailed(Matrix& matrix, absl::Status error) {
  if (matrix.failed()) return;
  if (matrix.listed()) Unhold(matrix);
  matrix.state = v1::MATRIX_STATE_FAILED;
  matrix.error = std::move(error);
  Changed(matrix);
  matrix.upload.reset();
  if (!HasName(matrix)) {
    matrix.naming = {};
    ResetExpiry(matrix);
  }
  Collect(matrix);
}

void Catalogue::GiveName(Matrix& matrix, Naming naming) {
  DropName(matrix);
  matrix.naming = std::move(naming);
  if (matrix.state == v1::MATRIX_STATE_READY) TakeName(matrix);
}

void Catalogue::Rename(Matrix& matrix, std::string name) {
  const Clock::time_point expiry = matrix.expiry;
  const google::protobuf::Timestamp expire_time = matrix.expire_time;
  GiveName(matrix, {std::move(name), matrix.naming.ttl});
  KeepExpiry(matrix, expiry, expire_time);
}

void Catalogue::CountUploadStreams(Matrix& matrix, int change) {
  matrix.upload_streams += change;
  if (matrix.state == v1::MATRIX_STATE_UPLOADING) ResetExpiry(matrix);
}

void Catalogue::Remove(Matrix& matrix) {
  if (!matrix.listed()) return;
  matrix.visibility = Visibility::kHidden;
  --listed_;
  holdings_[matrix.owner].ids.erase(matrix.id);
  if (!matrix.failed()) {
    Unhold(matrix);
    matrix.visibility = Visibility::kLingering;
    holdings_[matrix.owner].lingering_bytes += matrix.bytes;
  }
  DropName(matrix);
  owned_.erase({matrix.session_id, matrix.id});
  ResetExpiry(matrix);
  Collect(matrix);
}

void Catalogue::Unpin(Matrix& matrix) {
  --matrix.pins;
  Collect(matrix);
}

absl::Status Catalogue::AddHold(uint64_t session_id, v1::Matrix& described) {
  const Matrix& matrix = matrices_.at(described.id());
  if (session_id == 0 || !HasName(matrix)) return absl::OkStatus();
  if (HoldingsOf(matrix.owner).session_holds >= kMaxPerOwner) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the limit of ", kMaxPerOwner, " holds on named matrices is reached; release some"));
  }
  described.set_hold_id(next_id_);
  Restore(SessionHold{next_id_, matrix.owner, session_id, matrix.id});
  if (tracking_) changed_holds_.push_back(described.hold_id());
  return absl::OkStatus();
}

void Catalogue::EndHold(const SessionHold& hold) {
  owned_.erase({hold.session_id, hold.id});
  --holdings_[hold.owner].session_holds;
  if (tracking_) changed_holds_.push_back(hold.id);
  if (Matrix* const matrix = Record(hold.matrix_id)) {
    --matrix->session_holds;
    RemoveUnlessKept(*matrix);
  }
}

void Catalogue::RemoveUnlessKept(Matrix& matrix) {
  if (matrix.naming.name.empty() && matrix.session_id == 0 && matrix.session_holds == 0) {
    Remove(matrix);
  }
}

void Catalogue::Release(const std::string& owner, uint64_t session_id, uint64_t id) {
  if (const SessionHold* hold = FindHold(id)) {
    if (hold->owner == owner && hold->session_id == session_id) {
      EndHold(session_holds_.extract(id).mapped());
    }
    return;
  }
  Matrix* const matrix = Record(id);
  if (matrix == nullptr || matrix->session_id != session_id || matrix->owner != owner) return;
  owned_.erase({session_id, id});
  matrix->session_id = 0;
  Changed(*matrix);
  matrix->state == v1::MATRIX_STATE_UPLOADING ? Remove(*matrix) : RemoveUnlessKept(*matrix);
}

void Catalogue::ReleaseAll(const std::string& owner, uint64_t session_id) {
  while (true) {
    const auto next = owned_.lower_bound({session_id, 0});
    if (next == owned_.end() || next->first != session_id) return;
    Release(owner, session_id, owned_.extract(next).value().second);
  }
}

void Catalogue::Postpone(Clock::duration time) {
  for (const auto& [expiry, id] : std::exchange(expiries_, {})) {
    Matrix& matrix = matrices_.at(id);
    if (!HasName(matrix)) {
      matrix.expiry += time;
      matrix.expire_time = TimestampIn(matrix.expiry - Clock::now());
    }
    expiries_.emplace(matrix.expiry, id);
  }
}

void Catalogue::RemoveExpired(Clock::time_point now) {
  while (!expiries_.empty() && expiries_.begin()->first <= now) {
    Remove(matrices_.at(expiries_.begin()->second));
  }
}

void Catalogue::LoseAll(std::string_view cause) {
  // Unlisted matrices are pinned or held, so failing one erases nothing.
  for (auto& [id, matrix] : matrices_) {
    Evict(matrix);
    matrix.memory.was_freed = false;
    if (matrix.saved() || (matrix.upload && matrix.has_file())) continue;
    if (matrix.storage.recipe != 0) {
      ++matrix.generation;
      Changed(matrix);
      continue;
    }
    if (matrix.state == v1::MATRIX_STATE_PENDING && !matrix.computed()) continue;
    const std::string label = HasName(matrix) ? Quote(matrix.naming.name) : absl::StrCat(id);
    MarkFailed(matrix,
               absl::DataLossError(absl::StrCat("matrix ", label, " was lost with the pool (",
                                                cause, "); upload or compute it again")));
  }
  freed_.clear();
}

const Catalogue::Holdings& Catalogue::HoldingsOf(const std::string& owner) const {
  static const Holdings& none = *new Holdings;
  const auto found = holdings_.find(owner);
  return found == holdings_.end() ? none : found->second;
}

void Catalogue::Hold(const Matrix& matrix) {
  admission_.Hold(matrix.bytes);
  holdings_[matrix.owner].bytes += matrix.bytes;
}

void Catalogue::Unhold(const Matrix& matrix) {
  admission_.Unhold(matrix.bytes);
  holdings_[matrix.owner].bytes -= matrix.bytes;
}

bool Catalogue::HasName(const Matrix& matrix) const {
  return HoldingsOf(matrix.owner).named.contains(matrix.id);
}

void Catalogue::TakeName(Matrix& matrix) {
  if (!matrix.naming.name.empty()) {
    Holdings& held = holdings_[matrix.owner];
    if (const auto found = held.names.find(matrix.naming.name); found != held.names.end()) {
      Matrix& previous = *found->second;
      DropName(previous);
      ResetExpiry(previous);
      RemoveUnlessKept(previous);
    }
    held.names[matrix.naming.name] = &matrix;
    held.named.insert(matrix.id);
  }
  ResetExpiry(matrix);
}

void Catalogue::DropName(Matrix& matrix) {
  Holdings& held = holdings_[matrix.owner];
  if (held.named.erase(matrix.id) > 0) held.names.erase(matrix.naming.name);
  matrix.naming = {};
  Changed(matrix);
}

void Catalogue::ResetExpiry(Matrix& matrix) {
  expiries_.erase({std::exchange(matrix.expiry, kNever), matrix.id});
  if (!matrix.listed() || matrix.state == v1::MATRIX_STATE_PENDING) return;
  std::optional<Clock::duration> lifetime;
  if (HasName(matrix)) {
    lifetime = matrix.naming.ttl;
  } else if (matrix.session_id != 0 || matrix.session_holds > 0) {
    return;
  } else if (matrix.state != v1::MATRIX_STATE_UPLOADING) {
    lifetime = kOwnerlessLifetime;
  } else if (matrix.upload_streams == 0) {
    lifetime = kIdleUploadLifetime;
  }
  if (!lifetime) return;
  matrix.expiry = Clock::now() + *lifetime;
  matrix.expire_time = TimestampIn(*lifetime);
  expiries_.emplace(matrix.expiry, matrix.id);
}

void Catalogue::KeepExpiry(Matrix& matrix, Clock::time_point expiry,
                           const google::protobuf::Timestamp& expire_time) {
  if (!HasName(matrix) || matrix.expiry == kNever) return;
  expiries_.erase({std::exchange(matrix.expiry, expiry), matrix.id});
  matrix.expire_time = expire_time;
  expiries_.emplace(expiry, matrix.id);
}

void Catalogue::Collect(Matrix& matrix) {
  if (matrix.pins > 0 || (matrix.listed() && !matrix.failed())) return;
  Evict(matrix);
  if (std::exchange(matrix.memory.admitted, false)) admission_.Release(matrix.bytes);
  if (matrix.visibility == Visibility::kLingering) {
    matrix.visibility = Visibility::kHidden;
    holdings_[matrix.owner].lingering_bytes -= matrix.bytes;
  }
  if (matrix.listed() || matrix.recipe_holds > 0) return;
  const auto erased = matrices_.extract(matrix.id);
  if (tracking_) erased_.push_back(std::move(erased.mapped()));
}

void Catalogue::Place(Matrix& matrix, Placement placement) {
  if (std::exchange(matrix.memory.placement, placement) == Placement::kAbsent) {
    bytes_in_memory_ += matrix.bytes;
  }
  in_memory_.erase(std::exchange(matrix.memory.last_use, ++uses_));
  in_memory_.emplace_hint(in_memory_.end(), uses_, &matrix);
}

void Catalogue::Evict(Matrix& matrix) {
  if (matrix.on_ranks()) {
    matrix.memory.was_freed = true;
    freed_.push_back(matrix.id);
  }
  if (std::exchange(matrix.memory.placement, Placement::kAbsent) == Placement::kAbsent) return;
  bytes_in_memory_ -= matrix.bytes;
  in_memory_.erase(matrix.memory.last_use);
}

void Catalogue::DropRecipeHold(Matrix& matrix) {
  --matrix.recipe_holds;
  Collect(matrix);
}

void Catalogue::Changed(const Matrix& matrix) {
  if (tracking_) changed_.push_back(matrix.id);
}

Matrix* Catalogue::Record(uint64_t id) {
  const auto found = matrices_.find(id);
  return found == matrices_.end() ? nullptr : &found->second;
}

void Catalogue::Restore(Matrix restored, bool has_name) {
  const uint64_t id = restored.id;
  next_id_ = std::max(next_id_, id + 1);
  Matrix& matrix = matrices_.emplace_hint(matrices_.end(), id, std::move(restored))->second;
  matrix.pins = 1;
  if (!matrix.listed()) return;
  ++listed_;
  holdings_[matrix.owner].ids.insert(id);
  if (matrix.session_id != 0) owned_.emplace(matrix.session_id, id);
  const google::protobuf::Timestamp expire_time = matrix.expire_time;
  has_name ? TakeName(matrix) : ResetExpiry(matrix);
  // A time to live runs on while the service is down.
  KeepExpiry(matrix, TimePointOf(expire_time), expire_time);
}

void Catalogue::Restore(const SessionHold& hold) {
  next_id_ = std::max(next_id_, hold.id + 1);
  session_holds_[hold.id] = hold;
  owned_.emplace(hold.session_id, hold.id);
  ++holdings_[hold.owner].session_holds;
  if (Matrix* const matrix = Record(hold.matrix_id)) {
    ++matrix->session_holds;
    if (!HasName(*matrix)) ResetExpiry(*matrix);
  }
}

const SessionHold* Catalogue::FindHold(uint64_t id) const {
  const auto found = session_holds_.find(id);
  return found == session_holds_.end() ? nullptr : &found->second;
}

void Catalogue::Measure(const PoolShape& pool) {
  for (auto& [id, matrix] : matrices_) {
    matrix.bytes = pool.BytesPerRank(matrix.spec);
    if (matrix.listed() && !matrix.failed()) Hold(matrix);
    if (matrix.visibility == Visibility::kLingering) {
      holdings_[matrix.owner].lingering_bytes += matrix.bytes;
    }
  }
}

v1::Matrix Describe(const Matrix& matrix) {
  v1::Matrix message;
  message.set_id(matrix.id);
  message.set_name(matrix.naming.name);
  *message.mutable_spec() = ToProto(matrix.spec);
  message.set_state(matrix.storage.damaged ? v1::MATRIX_STATE_FAILED : matrix.state);
  message.set_vector(matrix.vector);
  message.set_scratch(matrix.scratch);
  message.set_generation(matrix.generation);
  *message.mutable_create_time() = matrix.create_time;
  if (matrix.expiry != kNever) *message.mutable_expire_time() = matrix.expire_time;
  return message;
}

absl::Status CheckReadable(const Matrix& matrix) {
  if (matrix.state != v1::MATRIX_STATE_UPLOADING) return matrix.error;
  return absl::FailedPreconditionError(
      absl::StrCat("matrix ", matrix.id, " is still being uploaded; commit it first"));
}

}  // namespace tilewise::server
