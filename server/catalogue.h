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
#include "server/admission.h"
#include "server/fields.h"
#include "server/users.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

class Upload;

struct Matrix {
  uint64_t id = 0;
  std::string owner;
  MatrixSpec spec;
  int64_t bytes = 0;  // of its largest shard
  v1::MatrixState state = v1::MATRIX_STATE_PENDING;
  Naming naming;  // it takes the name when it becomes ready
  bool vector = false;
  uint64_t session_id = 0;
  bool listed = true;  // clients can see it; otherwise it lasts only while it is pinned

  bool reserved = false;  // admission counts its bytes as in use
  bool on_ranks = false;  // the ranks have been told to make it
  int pins = 0;           // the steps and transfers that need it
  absl::Status error;     // why it failed
  std::shared_ptr<Upload> upload;
  int upload_streams = 0;
  Clock::time_point expiry = kNever;
  google::protobuf::Timestamp create_time;
  google::protobuf::Timestamp expire_time;  // `expiry` by the wall clock

  bool failed() const { return state == v1::MATRIX_STATE_FAILED; }
};

// Owns the records. A pointer to one stays valid while the matrix is listed or pinned. Keeps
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
  // RESOURCE_EXHAUSTED if so many more would pass the user's limits. `what` starts the message.
  absl::Status CheckQuota(const User& user, int64_t matrices, int64_t bytes,
                          std::string_view what) const;

  void MarkReady(Matrix& matrix);
  void MarkFailed(Matrix& matrix, absl::Status error);
  void Rename(Matrix& matrix, Naming naming);
  void CountUploadStreams(Matrix& matrix, int change);
  // Hides the matrix. Its memory goes with its last pin.
  void Remove(Matrix& matrix);
  void Unpin(Matrix& matrix);

  // Ends a session's hold on a matrix, which stays only if it has a name or is about to. With
  // session 0, it applies to a matrix that has no session.
  void Release(const std::string& owner, uint64_t session_id, uint64_t id);
  void ReleaseAll(const std::string& owner, uint64_t session_id);
  void RemoveExpired(Clock::time_point now);
  // The ranks are gone, and with them every element.
  void LoseAll(std::string_view cause);

  // The ids that the ranks should now free.
  std::vector<uint64_t> TakeFreed() { return std::exchange(freed_, {}); }

 private:
  // One owner's listed matrices.
  struct Holdings {
    std::set<uint64_t> ids;
    std::set<uint64_t> named;
    absl::flat_hash_map<std::string, Matrix*> names;
    int64_t bytes = 0;
  };

  const Holdings& HoldingsOf(const std::string& owner) const;
  void Hold(const Matrix& matrix);
  void Unhold(const Matrix& matrix);
  bool HasName(const Matrix& matrix) const;
  void TakeName(Matrix& matrix);
  void DropName(Matrix& matrix);
  void ResetExpiry(Matrix& matrix);
  void Collect(Matrix& matrix);

  Admission& admission_;
  uint64_t next_id_ = FirstId();
  int64_t listed_ = 0;
  std::map<uint64_t, Matrix> matrices_;
  std::map<std::string, Holdings> holdings_;
  std::set<std::pair<uint64_t, uint64_t>> owned_;  // session, matrix
  std::set<std::pair<Clock::time_point, uint64_t>> expiries_;
  std::vector<uint64_t> freed_;
};

v1::Matrix Describe(const Matrix& matrix);

// OK if the matrix has its elements or is waiting for a step to make them.
absl::Status CheckReadable(const Matrix& matrix);

}  // namespace tilewise::server
