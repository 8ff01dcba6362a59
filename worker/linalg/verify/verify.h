// Tests results with probe vectors, in a few passes over their matrices, for any layouts and
// windows. Collective, and the errors are agreed.
//
// Each returns the residual in units of what one rounding explains, equal on all ranks. One that is
// above the operation's limit or NaN is INTERNAL, and input that is not finite INVALID_ARGUMENT.
// `roundoff` is the ε of the arithmetic that multiplied the elements: the type's, or a coarser one.
// PlanVerification counts their cost.
#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"
#include "worker/linalg/factor/lu.h"
#include "worker/linalg/factor/scaling.h"
#include "worker/linalg/factor/structure.h"
#include "worker/linalg/factor/triangular.h"
#include "worker/linalg/householder/apply_q.h"
#include "worker/linalg/householder/least_squares.h"

namespace tilewise::verify {

// result = α·A·B + β·C. α = 0 never reads A or B, and β = 0 never reads C.
absl::StatusOr<double> Product(Context& ctx, double roundoff, Coefficient alpha, const Operand& a,
                               const Operand& b, Coefficient beta, const Operand& c,
                               const Operand& result);

// A·X = α·B, or X·A = α·B from the right. α = 0 never reads A or B.
absl::StatusOr<double> TriangularSolution(Context& ctx, double roundoff, Side side,
                                          const TriangularOperand& a, Coefficient alpha,
                                          const Operand& b, const Operand& x);

// A·X = B, in the norms of the scaling under which it was solved.
absl::StatusOr<double> GeneralSolution(Context& ctx, double roundoff, const Operand& a,
                                       const Scaling& scaling, const Operand& b, const Operand& x);

// A·X = B, for a positive definite A.
absl::StatusOr<double> DefiniteSolution(Context& ctx, double roundoff, const HermitianOperand& a,
                                        const Operand& b, const Operand& x);

// L·Lᴴ·X = B
absl::StatusOr<double> FactoredSolution(Context& ctx, double roundoff, const Operand& l,
                                        const Operand& b, const Operand& x);

// A[order, :] = L·U, to the rounding of that product.
absl::StatusOr<double> LuFactorization(Context& ctx, double roundoff, const Operand& a,
                                       const LuFactors& factors);

// L·Lᴴ = A
absl::StatusOr<double> CholeskyFactor(Context& ctx, double roundoff, const HermitianOperand& a,
                                      const Operand& l);

// A = Q·R with a unitary Q, whose vectors have R on top and whose block factors have `tau` on their
// diagonals.
absl::StatusOr<double> QrFactors(Context& ctx, double roundoff, const Operand& a,
                                 const Reflectors& q, const Operand& tau, const Operand& r);

// X makes the gradient vanish. The norms of B − A·X only help to tell what rounding explains.
absl::StatusOr<double> LeastSquaresSolution(Context& ctx, double roundoff,
                                            const LeastSquaresProblem& problem,
                                            std::span<const double> residual_norms,
                                            const Operand& x);

}  // namespace tilewise::verify
