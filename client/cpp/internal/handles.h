// The state behind Matrix and the other public handles.
#pragma once

#include <atomic>
#include <memory>

#include "client/cpp/internal/session_state.h"
#include "client/cpp/session.h"

namespace tilewise::internal {

// A matrix, shared by its handles and views. The service frees it after the last of them, unless it
// has a name or another session uses it.
struct Resident {
  // With an id of 0, it is the output of a step that has been recorded but not sent.
  Resident(SessionState& session, const MatrixInfo& info, uint64_t job_id, size_t step,
           uint64_t hold_id = 0);
  Resident(const Resident&) = delete;
  Resident& operator=(const Resident&) = delete;
  ~Resident();

  // Sends its step, if that has not happened. Returns its refusal.
  absl::Status Send() const;
  void Accept(uint64_t new_id, uint64_t new_job_id, size_t new_step, uint64_t hold_id = 0);

  SessionState* const session;
  const ScalarType type;
  const Shape shape;
  const bool vector;
  // While this is set, the fields below belong to the Recorder. Afterwards they never change.
  std::atomic<bool> unsent;
  absl::Status refusal;
  uint64_t id = 0;
  // What to release: the hold on a matrix that was found by name, and otherwise the matrix.
  uint64_t claim = 0;
  // The job that makes it, or 0.
  uint64_t job_id = 0;
  size_t step = 0;
  int output = 0;
};

struct Access {
  static Session MakeSession(std::shared_ptr<SessionState> state) {
    return Session(std::move(state));
  }
  static Job MakeJob(std::shared_ptr<SessionState> state, JobInfo info) {
    return {std::move(state), std::move(info)};
  }
  // The handle keeps the matrix's session open.
  static Matrix MakeMatrix(std::shared_ptr<const Resident> resident, std::string name = "");
  static Matrix MakeMatrix(const std::shared_ptr<SessionState>& state, const MatrixInfo& info,
                           uint64_t job_id = 0, size_t step = 0, uint64_t hold_id = 0) {
    return MakeMatrix(std::make_shared<Resident>(*state, info, job_id, step, hold_id), info.name);
  }
  static Matrix ViewOf(const Matrix& matrix) { return matrix.View(); }

  static const std::shared_ptr<SessionState>& State(const Session& session) {
    return session.state_;
  }
  static const Resident& ResidentOf(const Matrix& matrix) { return *matrix.resident_; }
  static Session SessionOf(const Matrix& matrix) {
    return Session(matrix.resident_->session->shared_from_this());
  }
  static Rect WindowOf(const Matrix& matrix) { return matrix.window_; }
  static bool IsTransposed(const Matrix& matrix) { return matrix.transposed_; }
  static bool IsConjugated(const Matrix& matrix) { return matrix.conjugated_; }
};

struct Found {
  Matrix handle;
  MatrixSpec spec;
};

// The matrix or history that has the name now. The handle keeps it when another takes the name.
absl::StatusOr<Found> Find(const std::shared_ptr<SessionState>& session, const std::string& name);

absl::StatusOr<JobInfo> GetJob(SessionState& session, uint64_t job_id);

// Returns the job once it is done, whether or not it succeeded, and reports its progress meanwhile.
absl::StatusOr<JobInfo> WaitForJob(SessionState& session, uint64_t job_id, absl::Duration timeout);

}  // namespace tilewise::internal
