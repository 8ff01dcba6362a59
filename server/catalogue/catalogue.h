// The matrices on the pool: their names, owners, states and lifetimes.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/distribution.h"
#include "server/auth/users.h"
#include "server/base/fields.h"
#include "server/catalogue/matrix.h"
#include "server/memory/admission.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

// A session's claim to one version of a named matrix.
struct SessionHold {
  uint64_t id = 0;  // no matrix has it
  std::string owner;
  uint64_t session_id = 0;
  uint64_t matrix_id = 0;
};

// Owns the records. A pointer to one stays valid while the matrix is listed, pinned or held. Keeps
// admission's sums in step with them. Each owner has its own names, and finds no other's ids. Not
// thread-safe.
class Catalogue {
 public:
  static constexpr int64_t kMaxPerOwner = 1'000'000;

  explicit Catalogue(Admission& admission) : admission_(admission) {}

  // Assigns the id. The matrix starts with one pin, which is the caller's.
  Matrix& Add(Matrix matrix);
  absl::StatusOr<Matrix*> Find(const std::string& owner, uint64_t id);
  absl::StatusOr<Matrix*> Find(const std::string& owner, const std::string& name);
  absl::StatusOr<Matrix*> Find(const std::string& owner, const v1::MatrixRef& ref);
  v1::ListMatricesResponse List(const std::string& owner, Page page, bool include_unnamed) const;
  int64_t size() const { return listed_; }
  int64_t size(const std::string& owner) const { return std::ssize(HoldingsOf(owner).ids); }
  // The bytes per rank of the owner's matrices, those still to be computed included.
  int64_t bytes(const std::string& owner) const { return HoldingsOf(owner).bytes; }
  // The same of those that were deleted, or never listed, and are still in use.
  int64_t lingering_bytes(const std::string& owner) const {
    return HoldingsOf(owner).lingering_bytes;
  }
  // RESOURCE_EXHAUSTED if so many more would pass the user's limits. `what` starts the message.
  absl::Status CheckQuota(const User& user, int64_t matrices, int64_t bytes,
                          std::string_view what) const;

  void MarkReady(Matrix& matrix);
  void MarkFailed(Matrix& matrix, absl::Status error);
  // Both take the place of any name that the matrix has. The second keeps its expiry.
  void GiveName(Matrix& matrix, Naming naming);
  void Rename(Matrix& matrix, std::string name);
  void CountUploadStreams(Matrix& matrix, int change);
  // Hides the matrix. Its memory goes with its last pin.
  void Remove(Matrix& matrix);
  void Unpin(Matrix& matrix);

  // Lets a session keep the matrix that has a name now, and sets `described.hold_id`. Does nothing
  // with session 0, or to a matrix without a name.
  absl::Status AddHold(uint64_t session_id, v1::Matrix& described);
  // Ends a session's hold, or its ownership of a matrix. The matrix stays only if it has a name, is
  // about to, or another session keeps it. Session 0 owns the matrices that have no session.
  void Release(const std::string& owner, uint64_t session_id, uint64_t id);
  void ReleaseAll(const std::string& owner, uint64_t session_id);
  // Gives the matrices that have neither a name nor a session so much more time.
  void Postpone(Clock::duration time);
  void RemoveExpired(Clock::time_point now);
  // The ranks are gone, and with them every matrix that has neither a file nor a recipe.
  void LoseAll(std::string_view cause);

  // Counts the matrix as in the ranks' memory, and as the one that was used last.
  void Place(Matrix& matrix, Placement placement);
  // Frees the shards and keeps the record.
  void Evict(Matrix& matrix);
  // Least recently used first.
  const std::map<uint64_t, Matrix*>& in_memory() const { return in_memory_; }
  int64_t bytes_in_memory() const { return bytes_in_memory_; }
  // The ids that the ranks should now free.
  std::vector<uint64_t> TakeFreed() { return std::exchange(freed_, {}); }

  // The rest is for the state directory. `Record` also finds a matrix that is not listed.
  Matrix* Record(uint64_t id);
  std::map<uint64_t, Matrix>& records() { return matrices_; }
  bool HasName(const Matrix& matrix) const;
  // Like `Add`, for a matrix that an earlier gateway had. It has no size until `Measure`.
  void Restore(Matrix matrix, bool has_name);
  void Restore(const SessionHold& hold);
  const SessionHold* FindHold(uint64_t id) const;
  // Call it once, before any `Add`.
  void Measure(const PoolShape& pool);
  void DropRecipeHold(Matrix& matrix);
  void TrackChanges() { tracking_ = true; }
  void Changed(const Matrix& matrix);
  std::vector<uint64_t> TakeChanged() { return std::exchange(changed_, {}); }
  std::vector<uint64_t> TakeChangedHolds() { return std::exchange(changed_holds_, {}); }
  std::vector<Matrix> TakeErased() { return std::exchange(erased_, {}); }

 private:
  // One owner's listed matrices.
  struct Holdings {
    std::set<uint64_t> ids;
    std::set<uint64_t> named;
    absl::flat_hash_map<std::string, Matrix*> names;
    int64_t bytes = 0;
    int64_t lingering_bytes = 0;
    int64_t session_holds = 0;
  };

  const Holdings& HoldingsOf(const std::string& owner) const;
  void Hold(const Matrix& matrix);
  void Unhold(const Matrix& matrix);
  void TakeName(Matrix& matrix);
  void DropName(Matrix& matrix);
  void EndHold(const SessionHold& hold);
  void RemoveUnlessKept(Matrix& matrix);
  void ResetExpiry(Matrix& matrix);
  // Takes back the fresh start that a time to live gets with its name.
  void KeepExpiry(Matrix& matrix, Clock::time_point expiry,
                  const google::protobuf::Timestamp& expire_time);
  void Collect(Matrix& matrix);

  Admission& admission_;
  uint64_t next_id_ = FirstId();
  int64_t listed_ = 0;
  std::map<uint64_t, Matrix> matrices_;
  std::map<std::string, Holdings> holdings_;
  std::set<std::pair<uint64_t, uint64_t>> owned_;  // a session, and a matrix or hold
  absl::flat_hash_map<uint64_t, SessionHold> session_holds_;
  std::set<std::pair<Clock::time_point, uint64_t>> expiries_;
  std::map<uint64_t, Matrix*> in_memory_;
  int64_t bytes_in_memory_ = 0;
  uint64_t uses_ = 0;
  std::vector<uint64_t> freed_;
  bool tracking_ = false;
  std::vector<uint64_t> changed_;
  std::vector<uint64_t> changed_holds_;
  std::vector<Matrix> erased_;
};

v1::Matrix Describe(const Matrix& matrix);

// OK if the matrix has its elements or is waiting for a step to make them.
absl::Status CheckReadable(const Matrix& matrix);

}  // namespace tilewise::server
