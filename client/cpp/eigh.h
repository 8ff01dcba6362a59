// Hermitian eigenproblems. Nothing here waits for a step but Wait.
#pragma once

#include <optional>

#include "client/cpp/session.h"

namespace tilewise {

// a·v = b·v·diag(w) and vᴴ·b·v = I, for k eigenpairs.
struct EighResult {
  // A real vector that ascends.
  Matrix w;
  // n×k.
  Matrix v;

  absl::StatusOr<StepReport> Wait() const { return w.Wait(); }
};

struct EighOptions {
  // The positions from `first` up to, but not including, `stop`. The lowest eigenvalue has 0.
  struct Subset {
    Index first = 0;
    Index stop = 0;
  };
  enum class Method { kFastest, kTwoStage, kDirect };

  // Hermitian and positive definite. I if this and `cholesky` are unset.
  std::optional<Operand> b;
  // In place of `b`: its factor from Cholesky, for many problems with one b.
  std::optional<Operand> cholesky;
  // All eigenpairs if unset.
  std::optional<Subset> subset;
  // The triangle of `a` and `b` to read. If unset, each must be Hermitian to rounding or a bare
  // triangle.
  std::optional<Uplo> triangle;
  // Tests the result on the pool; see StepReport::residual.
  bool verify = false;
  Method method = Method::kFastest;
};

absl::StatusOr<EighResult> Eigh(Caller caller, const Operand& a, const EighOptions& options = {});
// w alone.
absl::StatusOr<Matrix> Eigvalsh(Caller caller, const Operand& a, const EighOptions& options = {});

// The outputs are w and, unless `values_only`, v.
Step EighStep(const Operand& a, const EighOptions& options = {}, bool values_only = false);

}  // namespace tilewise
