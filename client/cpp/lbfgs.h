// A handle on an L-BFGS history that lives on the pool.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "client/cpp/session.h"

namespace tilewise {

struct LbfgsOptions {
  // The most pairs that it keeps.
  int history = 16;
  ScalarType type = ScalarType::kFloat64;
  // A name, a time to live, and how its vectors are laid out and shown.
  MatrixOptions matrix;
};

struct LbfgsState {
  // The pairs that have been offered, accepted or not.
  int64_t version = 0;
  // The pairs that it holds.
  int pairs = 0;
};

struct LbfgsPushResult {
  bool accepted = false;
  LbfgsState state;
};

// The last pairs (s, y) of an optimization, which define the inverse Hessian approximation H.
// Vectors are converted to the history's type. An unnamed history is freed with its last handle.
// Push needs the handle to itself; the other calls are thread-safe.
class Lbfgs {
 public:
  // `shape` is that of each vector.
  static absl::StatusOr<Lbfgs> Create(const Session& session, Shape shape,
                                      const LbfgsOptions& options = {});
  static absl::StatusOr<Lbfgs> Open(const Session& session, const std::string& name);

  // The type and shape of its vectors, and the most pairs that it keeps.
  const MatrixSpec& spec() const { return spec_; }
  absl::StatusOr<LbfgsState> State() const;

  // Offers a pair and waits. It is skipped unless Re(sᴴy) > ε·‖s‖·‖y‖. Making the call again after
  // an error counts once. With `expected_version`, it is FAILED_PRECONDITION if another pair has
  // been offered since that version.
  absl::StatusOr<LbfgsPushResult> Push(const Operand& step, const Operand& gradient_change,
                                       std::optional<int64_t> expected_version = std::nullopt);

  // H·gradient, whose negative is a descent direction. H starts from γ·I, where γ is sᴴy / yᴴy of
  // the newest pair if unset. Solve submits the step and does not wait for it.
  Step SolveStep(const Operand& gradient, std::optional<double> gamma = std::nullopt) const;
  absl::StatusOr<Matrix> Solve(const Operand& gradient,
                               std::optional<double> gamma = std::nullopt) const;
  // H⁻¹·vector, likewise.
  Step MultiplyStep(const Operand& vector, std::optional<double> gamma = std::nullopt) const;
  absl::StatusOr<Matrix> Multiply(const Operand& vector,
                                  std::optional<double> gamma = std::nullopt) const;

 private:
  Lbfgs(Matrix entry, MatrixSpec spec) : entry_(std::move(entry)), spec_(spec) {}

  Operand Conformed(const Operand& vector) const;
  Step ApplyStep(const Operand& vector, bool hessian, std::optional<double> gamma) const;
  absl::StatusOr<LbfgsPushResult> PushAt(int64_t version, const Operand& s, const Operand& y);

  Matrix entry_;
  MatrixSpec spec_;
  // As this handle last saw it, so that a push whose answer was lost can be made again.
  int64_t version_ = 0;
};

}  // namespace tilewise
