#include "worker/linalg/verify/given_factors.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/householder/blocking.h"
#include "core/status_macros.h"
#include "worker/device/probe_terms.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/factor/condition.h"
#include "worker/linalg/product/gemm.h"
#include "worker/linalg/verify/judgement.h"

namespace tilewise::verify {
namespace {

using Values = std::vector<Coefficient>;

// Rounding in a very large single-precision factorization must not excuse a whole wrong column.
constexpr double kLargestDistance = 0.25;

double QrError(Context& ctx, ScalarType type, Shape shape) {
  return QrTolerance(ctx, type, Epsilon(type), shape).limit * Epsilon(type);
}

// Factors may have come through a text file, or have been widened from single precision.
double TauTolerance(Context& ctx, const Values& tau, ScalarType type, Index rows) {
  const auto single = [](Coefficient value) {
    return value == Coefficient(std::complex<float>(value));
  };
  if (std::ranges::all_of(tau, single)) {
    type = IsComplex(type) ? ScalarType::kComplex64 : ScalarType::kFloat32;
  }
  return std::max(std::sqrt(Epsilon(type)), QrError(ctx, type, {rows, 1}));
}

absl::StatusOr<Values> DownloadBlockDiagonals(Context& ctx, ConstView block_factors) {
  const auto [width, k] = block_factors.shape();
  ASSIGN_OR_RETURN(const Scratch row, ctx.Allocate(block_factors.type, Shape{1, k}));
  for (Index first = 0; first < k; first += width) {
    const ConstView t = block_factors.Cols(first, std::min(width, k - first));
    ctx.stream().Copy(Op::kNone, {t.data, t.type, 1, t.cols, t.ld + 1},
                      row.local().Cols(first, t.cols));
  }
  return Download(ctx, row.local());
}

// H = I − τ·v·vᴴ is unitary if |τ|²·‖v‖² = 2·Re τ.
absl::Status JudgeReflector(Index index, Coefficient tau, double square, double tolerance) {
  const double left = std::norm(tau) * square;
  const double right = 2 * tau.real();
  if (tau == 0.0 || std::abs(left / right - 1) <= tolerance) return absl::OkStatus();
  if (!std::isfinite(left)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "reflector %d (counting from 0) or its tau holds NaN or infinity, or overflows", index));
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "tau does not belong to these reflectors: for reflector %d (counting from 0), |τ|²·‖v‖² is "
      "%.10g but 2·Re τ is %.10g; take both from one QR factorization",
      index, left, right));
}

}  // namespace

absl::Status RequireMatchingTau(Context& ctx, ConstView tau, ConstView squares, Index rows) {
  ASSIGN_OR_RETURN(const Values values, Download(ctx, tau));
  ASSIGN_OR_RETURN(const Sizes sizes, DownloadMagnitudes(ctx, squares));
  const double tolerance = TauTolerance(ctx, values, tau.type, rows);
  absl::Status verdict;
  for (Index i = 0; i < tau.rows && verdict.ok(); ++i) {
    verdict = JudgeReflector(i, values[i], sizes[i], tolerance);
  }
  return ctx.Agree(verdict);
}

absl::Status RequireMatchingBlockFactors(Context& ctx, const Reflectors& q, ConstView tau) {
  if (tau.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Values values, Download(ctx, tau));
  ASSIGN_OR_RETURN(const Values diagonals, DownloadBlockDiagonals(ctx, q.block_factors));
  // The last reflector of a square matrix has no entries, and one with τ = 0 may have any.
  const Index m = q.vectors.shape().rows;
  Index last = std::clamp<Index>(m - 2, 0, tau.rows - 1);
  while (last > 0 && values[last] == 0.0) --last;
  const Factor below = q.vectors.Sub({last + 1, last, m - last - 1, 1});
  ASSIGN_OR_RETURN(const Sizes norm, RowNorms(ctx, below.Transposed()));

  const double tolerance = TauTolerance(ctx, values, tau.type, m);
  absl::Status verdict = JudgeReflector(last, values[last], 1 + norm[0] * norm[0], tolerance);
  for (Index i = 0; i < tau.rows && verdict.ok(); ++i) {
    if (const double gap = std::abs(diagonals[i] - values[i]); !(gap <= tolerance)) {
      verdict = absl::InvalidArgumentError(absl::StrFormat(
          "block_factors does not belong to these reflectors: it is off by %.2g from their tau in "
          "column %d (counting from 0); leave it out, or take all three from one QR factorization",
          gap, i));
    }
  }
  return ctx.Agree(verdict);
}

// ‖Q·R·p − A·p‖, where p is a probe divided by the norms of R's columns. The products with A and Q
// are BLAS's, because they take most of the time of a solve that reuses its factorization.
absl::Status RequireFactorizationOf(Context& ctx, const Operand& a, const Reflectors& q) {
  if (a.shape().empty()) return absl::OkStatus();
  const ScalarType type = a.type();
  const Index n = a.shape().cols;
  const Operand r = q.vectors.Sub({0, 0, n, n});
  ASSIGN_OR_RETURN(Sizes entries,
                   RowNorms(ctx, Factor(r, Uplo::kUpper, Diagonal::kStored).Transposed()));
  for (Index j = 0; j < n; ++j) {
    entries[j] = ProbeEntry(j) / Saturated(std::max(entries[j], SmallestNormal(type)));
  }
  ASSIGN_OR_RETURN(const Scratch p,
                   ctx.Allocate(type, ctx.pool().Distribute({n, 1}, Layout::kReplicated)));
  RETURN_IF_ERROR(Upload(ctx, entries, p.local()));

  ASSIGN_OR_RETURN(const Scratch image, ctx.Allocate(type, FirstColumn(q.vectors.distribution())));
  const DistView top = image.view().Sub({0, 0, n, 1});
  ctx.stream().Fill(0, image.local());
  RETURN_IF_ERROR(Copy(ctx, {p.view()}, top));
  RETURN_IF_ERROR(Trmm(ctx, Side::kLeft, {r, Uplo::kUpper}, top));
  RETURN_IF_ERROR(ExpandByQ(ctx, q, Side::kLeft, image.view()));
  RETURN_IF_ERROR(Gemm(ctx, -1, a, {p.view()}, 1, image.view()));
  ASSIGN_OR_RETURN(const Sizes norms, ColumnNorms(ctx, image.view()));

  const double distance = norms.front();
  const double limit = std::min(kLargestDistance, QrError(ctx, type, a.shape()) * std::sqrt(n));
  if (distance <= limit) return ctx.Agree(absl::OkStatus());
  if (!std::isfinite(distance)) {
    RETURN_IF_ERROR(RequireFinite(ctx, a, "A", "least squares needs finite entries"));
    RETURN_IF_ERROR(
        RequireFinite(ctx, q.vectors, "the factorization", "least squares needs finite entries"));
  }
  return ctx.Agree(absl::InvalidArgumentError(absl::StrFormat(
      "the factorization is not that of A: Q·R is off by about %.2g times the norm of a column, "
      "and rounding in %s explains %.2g; factor A itself at that precision, or leave the "
      "factorization out",
      std::fmin(distance, INFINITY), Name(type), limit)));
}

}  // namespace tilewise::verify
