#include "worker/linalg/factor/systems/definite.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "core/errors/cause.h"
#include "core/factor/blocking.h"
#include "core/status_macros.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/factor/cholesky.h"
#include "worker/linalg/factor/condition.h"
#include "worker/linalg/factor/scaling.h"
#include "worker/linalg/factor/systems/finite.h"

namespace tilewise {
namespace {

// B = A⁻¹·B
absl::Status Divide(Context& ctx, const TriangularOperand& l, const DistView& b) {
  RETURN_IF_ERROR(ctx.Stage("", 0, 0.5, [&] { return Trsm(ctx, Side::kLeft, l, b); }));
  return ctx.Stage("", 0.5, 1, [&] { return TrsmAdjoint(ctx, Side::kLeft, l, b); });
}

// Solves for a few probes beside B, and returns whether they rule out a condition number above
// 1/rcond. That is the one of S = D⁻¹·A·D⁻¹, whose diagonal is 1 and whose norm is so at most n.
// `roots` are at least D's entries.
absl::StatusOr<bool> SolveWithProbes(Context& ctx, const TriangularOperand& l,
                                     std::span<const double> roots, const Operand& b, double rcond,
                                     const DistView& x) {
  const auto [n, count] = x.shape();
  ASSIGN_OR_RETURN(const Scratch sides,
                   ctx.Allocate(x.type(), SidesLike(x.distribution, count + kProbes)));
  const DistView given = sides.view().Sub({0, 0, n, count});
  const DistView probes = sides.view().Sub({0, count, n, kProbes});
  RETURN_IF_ERROR(Copy(ctx, b, given));
  FillProbes(ctx, probes);
  RETURN_IF_ERROR(ScaleRows(ctx, roots, probes));
  RETURN_IF_ERROR(Divide(ctx, l, sides.view()));
  RETURN_IF_ERROR(Copy(ctx, {given}, x));
  RETURN_IF_ERROR(ScaleRows(ctx, roots, probes));
  ASSIGN_OR_RETURN(const std::vector<double> lengths, ColumnNorms(ctx, probes));
  return IsFarFromSingular(static_cast<double>(n), lengths, {}, rcond);
}

absl::Status Solve(Context& ctx, const TriangularOperand& l, std::span<const double> roots,
                   const Operand& b, double rcond, const DistView& x) {
  if (rcond == 0) {
    RETURN_IF_ERROR(Copy(ctx, b, x));
    RETURN_IF_ERROR(Divide(ctx, l, x));
    return RequireFiniteSolution(ctx, x);
  }
  ASSIGN_OR_RETURN(const bool regular, SolveWithProbes(ctx, l, roots, b, rcond, x));
  if (!regular) {
    RETURN_IF_ERROR(ctx.Stage("estimate condition", 1, 1, [&]() -> absl::Status {
      // L with rows of length 1 is the factor of S.
      ASSIGN_OR_RETURN(const Conditioning found, EstimateCondition(ctx, l, std::sqrt(rcond)));
      if (found.flaw == Conditioning::Flaw::kNone) return absl::OkStatus();
      return ctx.Agree(LinearAlgebraError(
          NumericallySingular(found.column, found.condition * found.condition, rcond)));
    }));
  }
  return RequireFiniteSolution(ctx, x);
}

}  // namespace

absl::Status SolvePositiveDefinite(Context& ctx, const HermitianOperand& a, const Operand& b,
                                   double rcond, const DistView& x) {
  const auto [n, count] = x.shape();
  if (n == 0) return absl::OkStatus();
  RETURN_IF_ERROR(RequireFiniteInput(ctx, b, "B"));
  ASSIGN_OR_RETURN(const std::vector<Coefficient> diagonal, DownloadDiagonal(ctx, a.matrix.matrix));
  std::vector<double> roots(n);
  std::ranges::transform(diagonal, roots.begin(),
                         [](Coefficient entry) { return std::sqrt(entry.real()); });
  ASSIGN_OR_RETURN(const Scratch l,
                   ctx.Allocate(x.type(), FactorsOf(ctx.pool(), a.matrix.distribution())));
  const double share = static_cast<double>(n) / static_cast<double>(n + 6 * count);
  RETURN_IF_ERROR(ctx.Stage("factor", 0, share, [&] { return Cholesky(ctx, a, l.view()); }));
  return ctx.Stage("solve", share, 1,
                   [&] { return Solve(ctx, {{l.view()}, Uplo::kLower}, roots, b, rcond, x); });
}

absl::Status SolveWithCholesky(Context& ctx, const Operand& l, const Operand& b, double rcond,
                               const DistView& x) {
  if (l.shape().empty()) return absl::OkStatus();
  RETURN_IF_ERROR(RequireFiniteInput(ctx, b, "B"));
  ASSIGN_OR_RETURN(const std::vector<double> sums, RowSums(ctx, l));
  if (!std::ranges::all_of(sums, [](double sum) { return std::isfinite(sum); })) {
    RETURN_IF_ERROR(RequireFiniteInput(ctx, l, "L"));
  }
  ASSIGN_OR_RETURN(const bool is_lower, OnlyZeros(ctx, l, Uplo::kUpper));
  if (!is_lower) {
    return ctx.Agree(absl::InvalidArgumentError(
        "L has entries above its diagonal; give the lower triangular factor, or the adjoint of an "
        "upper one"));
  }
  const TriangularOperand lower{l, Uplo::kLower};
  RETURN_IF_ERROR(RequireRegular(ctx, lower, /*rcond=*/0));
  return Solve(ctx, lower, sums, b, rcond, x);
}

}  // namespace tilewise
