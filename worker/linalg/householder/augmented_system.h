// The system that both kinds of least squares are, for a tall M = Q·R:
//
//   α·Y + M·W = F      With G = 0, W minimizes ‖M·W − F‖ and α·Y is the residual.
//   Mᴴ·Y      = G      With F = 0, Y is the shortest solution of Mᴴ·Y = G.
#pragma once

#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "worker/linalg/factor/triangular.h"
#include "worker/linalg/householder/apply_q.h"

namespace tilewise {

// The R on top of a factorization's vectors.
TriangularOperand UpperFactor(const Reflectors& factorization);

// F and G, or Y and W.
struct AugmentedPair {
  DistView top;     // a row for each of M's rows
  DistView bottom;  // a row for each of M's columns
};

// Collective. It owns nothing.
class AugmentedSystem {
 public:
  enum class Answer { kY, kW };

  AugmentedSystem(Context& ctx, const Reflectors& factorization,
                  std::span<const double> column_norms);

  // A power of two near the size of M. It keeps Y and W about as large as one another, so that no
  // intermediate overflows.
  double alpha() const { return alpha_; }

  // Replaces F and G with Y and W.
  absl::Status Solve(const AugmentedPair& pair, bool top_is_zero) const;

  // Corrects each column of `solution` until its `answer` stops improving. `load` writes F and G.
  absl::Status Refine(const ConstDistView& m,
                      absl::FunctionRef<absl::Status(const AugmentedPair&)> load, Answer answer,
                      const AugmentedPair& solution) const;

 private:
  Context& ctx_;
  const Reflectors q_;
  double alpha_;
};

}  // namespace tilewise
