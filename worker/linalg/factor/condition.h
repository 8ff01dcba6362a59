// Tells whether a triangular matrix is singular in floating point, and where. Collective.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/linalg/factor/triangular.h"

namespace tilewise {

// Of U, which is an upper triangle as it is or a lower one transposed. Equal on all ranks.
struct Conditioning {
  enum class Flaw { kNone, kNotFinite, kZeroPivot, kIllConditioned };

  Flaw flaw = Flaw::kNone;
  // The first column of U that has the flaw, or that depends on those before it.
  Index column = 0;
  // The 2-norm condition number of U with its columns scaled to length 1, estimated from below.
  double condition = 1;
  std::vector<double> column_norms;
  // The 2-norm of that scaled matrix, likewise.
  double norm = 1;
};

// The estimates of a norm, and of that of an inverse, are hardly ever low by a larger factor.
inline constexpr double kMostUnderestimate = 4;

// A is ill-conditioned if 1/condition is below `rcond`. Costs ConditionCost, with a copy of U.
absl::StatusOr<Conditioning> EstimateCondition(Context& ctx, const TriangularOperand& a,
                                               double rcond);

// An agreed error that names the column if A is flawed. With `rcond` 0 it only looks for a zero
// pivot, and needs no copy.
absl::Status RequireRegular(Context& ctx, const TriangularOperand& a, double rcond);

// Fills kProbes columns with normal numbers, which are the same on every pool.
void FillProbes(Context& ctx, const DistView& z);

// Whether a solve of S·Y = Z for such columns rules out a condition number above 1/rcond, so that
// no estimate is needed. `norm` is at least ‖S‖. The others are the norms of the columns of Y and
// of Z − S·Y, which may be left out after a stable solve.
bool IsFarFromSingular(double norm, std::span<const double> lengths,
                       std::span<const double> residuals, double rcond);

// In ε. Rounding leaves the Gram matrix of dependent columns a few ε from singular.
inline constexpr double kUsualRcond = 8;

// An agreed error if `a` holds NaN or infinity: it names the place in `name`, and gives `advice`.
absl::Status RequireFinite(Context& ctx, const Operand& a, std::string_view name,
                           std::string_view advice);

// The whole message for a square system.
std::string NumericallySingular(Index pivot, double condition, double rcond);

// "the scaled condition number is about 3e+17, above 1/rcond = 4.5e+15"
std::string DescribeCondition(double condition, double rcond);

}  // namespace tilewise
