#include "server/catalogue.h"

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
  if (matrix.listed) {
    ++listed_;
    admission_.Hold(matrix.bytes);
    if (matrix.session_id != 0) owned_.emplace(matrix.session_id, id);
    ResetExpiry(matrix);
  }
  return matrix;
}

absl::StatusOr<Matrix*> Catalogue::Find(uint64_t id) {
  const auto found = matrices_.find(id);
  if (found != matrices_.end() && found->second.listed) return &found->second;
  return absl::NotFoundError(
      absl::StrCat("there is no matrix ", id,
                   ": it was deleted, it expired, its session ended or it never was"));
}

absl::StatusOr<Matrix*> Catalogue::Find(const std::string& name) {
  if (const auto found = names_.find(name); found != names_.end()) return found->second;
  return absl::NotFoundError(absl::StrCat("there is no matrix named ", Quote(name)));
}

absl::StatusOr<Matrix*> Catalogue::Find(const v1::MatrixRef& ref) {
  if (ref.has_id()) return Find(ref.id());
  if (ref.has_name()) return Find(ref.name());
  return absl::InvalidArgumentError("the matrix is missing; give its id or its name");
}

v1::ListMatricesResponse Catalogue::List(Page page, bool include_unnamed) const {
  v1::ListMatricesResponse response;
  for (auto next = matrices_.upper_bound(page.after); next != matrices_.end(); ++next) {
    const Matrix& matrix = next->second;
    if (!matrix.listed || !(include_unnamed || HasName(matrix))) continue;
    if (response.matrices_size() == page.size) {
      response.set_next_page_token(absl::StrCat(response.matrices().rbegin()->id()));
      break;
    }
    *response.add_matrices() = Describe(matrix);
  }
  return response;
}

void Catalogue::MarkReady(Matrix& matrix) {
  matrix.state = v1::MATRIX_STATE_READY;
  matrix.upload.reset();
  TakeName(matrix);
}

void Catalogue::MarkFailed(Matrix& matrix, absl::Status error) {
  if (matrix.failed()) return;
  if (matrix.listed) admission_.Unhold(matrix.bytes);
  matrix.state = v1::MATRIX_STATE_FAILED;
  matrix.error = std::move(error);
  matrix.upload.reset();
  if (!HasName(matrix)) {
    matrix.naming = {};
    ResetExpiry(matrix);
  }
  Collect(matrix);
}

void Catalogue::Rename(Matrix& matrix, Naming naming) {
  DropName(matrix);
  matrix.naming = std::move(naming);
  if (matrix.state == v1::MATRIX_STATE_READY) TakeName(matrix);
}

void Catalogue::CountUploadStreams(Matrix& matrix, int change) {
  matrix.upload_streams += change;
  if (matrix.state == v1::MATRIX_STATE_UPLOADING) ResetExpiry(matrix);
}

void Catalogue::Remove(Matrix& matrix) {
  if (!matrix.listed) return;
  matrix.listed = false;
  --listed_;
  if (!matrix.failed()) admission_.Unhold(matrix.bytes);
  DropName(matrix);
  owned_.erase({matrix.session_id, matrix.id});
  ResetExpiry(matrix);
  Collect(matrix);
}

void Catalogue::Unpin(Matrix& matrix) {
  --matrix.pins;
  Collect(matrix);
}

void Catalogue::Release(uint64_t session_id, uint64_t id) {
  const auto found = matrices_.find(id);
  if (found == matrices_.end() || found->second.session_id != session_id) return;
  Matrix& matrix = found->second;
  owned_.erase({session_id, id});
  matrix.session_id = 0;
  if (matrix.naming.name.empty() || matrix.state == v1::MATRIX_STATE_UPLOADING) Remove(matrix);
}

void Catalogue::ReleaseAll(uint64_t session_id) {
  auto next = owned_.lower_bound({session_id, 0});
  while (next != owned_.end() && next->first == session_id) Release(session_id, (next++)->second);
}

void Catalogue::RemoveExpired(Clock::time_point now) {
  while (!expiries_.empty() && expiries_.begin()->first <= now) {
    Remove(matrices_.at(expiries_.begin()->second));
  }
}

void Catalogue::LoseAll(std::string_view cause) {
  // Unlisted matrices are pinned, so failing one erases nothing.
  for (auto& [id, matrix] : matrices_) {
    matrix.on_ranks = false;
    if (std::exchange(matrix.reserved, false)) admission_.Release(matrix.bytes);
    if (matrix.state == v1::MATRIX_STATE_PENDING) continue;
    const std::string label = HasName(matrix) ? Quote(matrix.naming.name) : absl::StrCat(id);
    MarkFailed(matrix,
               absl::DataLossError(absl::StrCat("matrix ", label, " was lost with the pool (",
                                                cause, "); upload or compute it again")));
  }
  freed_.clear();
}

bool Catalogue::HasName(const Matrix& matrix) const {
  const auto found = names_.find(matrix.naming.name);
  return found != names_.end() && found->second == &matrix;
}

void Catalogue::TakeName(Matrix& matrix) {
  if (!matrix.naming.name.empty()) {
    if (const auto found = names_.find(matrix.naming.name); found != names_.end()) {
      Matrix& previous = *found->second;
      DropName(previous);
      previous.session_id == 0 ? Remove(previous) : ResetExpiry(previous);
    }
    names_[matrix.naming.name] = &matrix;
  }
  ResetExpiry(matrix);
}

void Catalogue::DropName(Matrix& matrix) {
  if (HasName(matrix)) names_.erase(matrix.naming.name);
  matrix.naming = {};
}

void Catalogue::ResetExpiry(Matrix& matrix) {
  expiries_.erase({std::exchange(matrix.expiry, kNever), matrix.id});
  if (!matrix.listed || matrix.state == v1::MATRIX_STATE_PENDING) return;
  std::optional<Clock::duration> lifetime;
  if (HasName(matrix)) {
    lifetime = matrix.naming.ttl;
  } else if (matrix.session_id == 0 && matrix.state != v1::MATRIX_STATE_UPLOADING) {
    lifetime = kOwnerlessLifetime;
  } else if (matrix.session_id == 0 && matrix.upload_streams == 0) {
    lifetime = kIdleUploadLifetime;
  }
  if (!lifetime) return;
  matrix.expiry = Clock::now() + *lifetime;
  matrix.expire_time = TimestampIn(*lifetime);
  expiries_.emplace(matrix.expiry, matrix.id);
}

void Catalogue::Collect(Matrix& matrix) {
  if (matrix.pins > 0 || (matrix.listed && !matrix.failed())) return;
  if (std::exchange(matrix.on_ranks, false)) freed_.push_back(matrix.id);
  if (std::exchange(matrix.reserved, false)) admission_.Release(matrix.bytes);
  if (!matrix.listed) matrices_.erase(matrices_.find(matrix.id));
}

v1::Matrix Describe(const Matrix& matrix) {
  v1::Matrix message;
  message.set_id(matrix.id);
  message.set_name(matrix.naming.name);
  *message.mutable_spec() = ToProto(matrix.spec);
  message.set_state(matrix.state);
  message.set_vector(matrix.vector);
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
