#include "worker/linalg/factor/condition.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_format.h"
#include "core/errors/cause.h"
#include "core/status_macros.h"
#include "worker/device/lapack.h"
#include "worker/linalg/arrays/random.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/finite.h"

namespace tilewise {
namespace {

using Flaw = Conditioning::Flaw;

// U, with zeros below its diagonal. No element leaves its rank.
absl::StatusOr<Scratch> CopyAsUpper(Context& ctx, const TriangularOperand& a) {
  const ConstDistView& stored = a.matrix.matrix;
  const bool is_upper = (a.uplo == Uplo::kUpper) == (a.matrix.op == Op::kNone);
  const Op op = is_upper ? Op::kNone : Op::kTranspose;
  ASSIGN_OR_RETURN(Scratch upper, ctx.Allocate(stored.type(), stored.distribution.After(op)));
  ctx.stream().Copy(op, stored.local, upper.local());
  ctx.stream().lapack().CopyTrapezoid(Trapezoid::kUpper, upper.view().distribution, ctx.rank(), 1,
                                      upper.local(), upper.local());
  if (a.diag == Diag::kUnit) FillDiagonal(ctx, 1, upper.view());
  return upper;
}

// Power iteration on a few random vectors Z: S·Z, Sᴴ·S·Z, … and S⁻ᴴ·Z, S⁻¹·S⁻ᴴ·Z, … Each step's
// growth bounds ‖S‖ or ‖S⁻¹‖ from below. Nothing is normalized, so nothing waits for the device.
class Iterates {
 public:
  static constexpr Index kCount = 1 + kProductSteps + kInverseSteps;
  static constexpr Index kFirstProduct = 1;
  static constexpr Index kFirstInverse = 1 + kProductSteps;

  explicit Iterates(const DistView& all) : all_(all) {}

  DistView operator[](Index index) const {
    return all_.Sub({0, index * kProbes, all_.shape().rows, kProbes});
  }

  absl::Status Compute(Context& ctx, const ConstDistView& s) const {
    FillProbes(ctx, (*this)[0]);
    const TriangularOperand turns[] = {{{s}, Uplo::kUpper}, {{s, Op::kAdjoint}, Uplo::kLower}};
    for (Index i = 1; i < kCount; ++i) {
      const DistView next = (*this)[i];
      ctx.stream().Copy(Op::kNone, (*this)[Before(i)].local, next.local);
      RETURN_IF_ERROR(i < kFirstInverse
                          ? Trmm(ctx, Side::kLeft, turns[(i - kFirstProduct) % 2], next)
                          : Trsm(ctx, Side::kLeft, turns[(i - kFirstInverse + 1) % 2], next));
    }
    return absl::OkStatus();
  }

  // The largest growth in the steps [first, end). A step that overflows tells nothing, unless it
  // is the first.
  static double Growth(const std::vector<double>& norms, Index first, Index end) {
    double largest = 0;
    for (Index i = first; i < end; ++i) {
      for (Index probe = 0; probe < kProbes; ++probe) {
        const double growth = norms[i * kProbes + probe] / norms[Before(i) * kProbes + probe];
        if (!std::isfinite(growth) && i == first) return std::numeric_limits<double>::infinity();
        if (std::isfinite(growth)) largest = std::max(largest, growth);
      }
    }
    return largest;
  }

 private:
  static Index Before(Index index) { return index == kFirstInverse ? 0 : index - 1; }

  DistView all_;
};

// Row j of Y = S⁻ᴴ·Z depends only on S's first j + 1 columns, and is about as long as column j of
// S⁻¹. So the norm of Y's first rows tells where the inverse of S's leading part passes `limit`.
absl::StatusOr<Index> FirstDependentColumn(Context& ctx, ConstView y, double limit) {
  ASSIGN_OR_RETURN(const std::vector<double> sizes, DownloadMagnitudes(ctx, y));
  std::vector<double> leading(y.rows);
  double norm = 0;
  for (Index j = 0; j < y.rows; ++j) {
    for (Index probe = 0; probe < y.cols; ++probe)
      norm = std::hypot(norm, sizes[j + probe * y.rows]);
    leading[j] = norm / std::sqrt(y.cols);
  }
  // This estimate is the rougher of the two, and may stay below the limit.
  limit = std::fmin(limit, leading.back() / 2);
  // One column alone is never ill-conditioned.
  Index first = std::min<Index>(1, y.rows - 1);
  while (first < y.rows - 1 && leading[first] < limit) ++first;
  auto column = static_cast<double>(first);
  RETURN_IF_ERROR(ctx.MaxOverRanks(column));
  return static_cast<Index>(column);
}

}  // namespace

absl::StatusOr<Conditioning> EstimateCondition(Context& ctx, const TriangularOperand& a,
                                               double rcond) {
  const Index n = a.matrix.shape().rows;
  if (n == 0) return Conditioning();
  ASSIGN_OR_RETURN(const Scratch scaled, CopyAsUpper(ctx, a));
  const DistView& s = scaled.view();
  ASSIGN_OR_RETURN(std::vector<double> norms, ColumnNorms(ctx, s));
  const auto broken = std::ranges::find_if(norms, [](double norm) { return std::isnan(norm); });
  if (broken != norms.end()) return Conditioning{Flaw::kNotFinite, broken - norms.begin()};
  ASSIGN_OR_RETURN(const Index pivot, FirstZeroPivot(ctx, s));
  for (double& norm : norms)
    norm = norm > 0 ? std::min(norm, std::numeric_limits<double>::max()) : 1;
  RETURN_IF_ERROR(DivideColumns(ctx, norms, s));
  // A column before the zero pivot may be dependent too, so the estimate goes on without it.
  if (pivot >= 0) FillDiagonal(ctx, 1, s.Sub({pivot, pivot, n - pivot, n - pivot}));

  ASSIGN_OR_RETURN(const Scratch vectors,
                   ctx.Allocate(s.type(), ctx.pool().Distribute({n, kProbes * Iterates::kCount},
                                                                Layout::kReplicated)));
  const Iterates iterates(vectors.view());
  RETURN_IF_ERROR(iterates.Compute(ctx, s));
  ASSIGN_OR_RETURN(const std::vector<double> lengths, ColumnNorms(ctx, vectors.view()));
  const double norm = Iterates::Growth(lengths, Iterates::kFirstProduct, Iterates::kFirstInverse);
  const double inverse = Iterates::Growth(lengths, Iterates::kFirstInverse, Iterates::kCount);

  Conditioning found{
      .condition = std::max(1.0, norm * inverse), .column_norms = std::move(norms), .norm = norm};
  if (1 / found.condition < rcond) {
    found.flaw = Flaw::kIllConditioned;
    ASSIGN_OR_RETURN(
        found.column,
        FirstDependentColumn(ctx, iterates[Iterates::kFirstInverse].local, 1 / (rcond * norm)));
  }
  if (pivot < 0 || (found.flaw != Flaw::kNone && found.column < pivot)) return found;
  return Conditioning{Flaw::kZeroPivot, pivot};
}

absl::Status RequireRegular(Context& ctx, const TriangularOperand& a, double rcond) {
  Conditioning found;
  if (rcond > 0) {
    ASSIGN_OR_RETURN(found, EstimateCondition(ctx, a, rcond));
  } else if (a.diag == Diag::kNonUnit) {
    ASSIGN_OR_RETURN(found.column, FirstZeroPivot(ctx, a.matrix.matrix));
    if (found.column >= 0) found.flaw = Flaw::kZeroPivot;
  }
  const auto refuse = [&](const std::string& why) { return ctx.Agree(LinearAlgebraError(why)); };
  switch (found.flaw) {
    case Flaw::kNone:
      return ctx.Agree(absl::OkStatus());
    case Flaw::kNotFinite:
      return refuse(absl::StrFormat("%s %d (counting from 0) of A's triangle holds NaN or infinity",
                                    a.uplo == Uplo::kUpper ? "column" : "row", found.column));
    case Flaw::kZeroPivot:
      return refuse(absl::StrFormat(
          "A is singular: column %d (counting from 0) has 0 on the diagonal", found.column));
    case Flaw::kIllConditioned:
      return refuse(absl::StrFormat(
          "A is numerically singular from column %d (counting from 0) on: %s; lower rcond to solve "
          "it all the same",
          found.column, DescribeCondition(found.condition, rcond)));
  }
  __builtin_unreachable();
}

void FillProbes(Context& ctx, const DistView& z) {
  FillRandom(ctx, /*seed=*/0, RandomDistribution::kNormal, z);
}

// With u the last left singular vector of S, |uᴴ·z| ≤ σₘᵢₙ·‖y‖ + ‖z − S·y‖. And uᴴ·z is a normal
// number, so all of four are below kLeastShare less than once in 10¹² times.
bool IsFarFromSingular(double norm, std::span<const double> lengths,
                       std::span<const double> residuals, double rcond) {
  constexpr double kLeastShare = 1e-3;
  static_assert(kProbes >= 4);
  for (size_t i = 0; i < lengths.size(); ++i) {
    const double residual = residuals.empty() ? 0 : residuals[i];
    if (!(rcond * norm * lengths[i] + residual < kLeastShare)) return false;
  }
  return true;
}

absl::Status RequireFinite(Context& ctx, const Operand& a, std::string_view name,
                           std::string_view advice) {
  return LargestFinite(ctx, a, name, advice).status();
}

std::string NumericallySingular(Index pivot, double condition, double rcond) {
  return absl::StrFormat(
      "A is numerically singular at pivot %d (counting from 0): %s; lower rcond to solve it all "
      "the same",
      pivot, DescribeCondition(condition, rcond));
}

std::string DescribeCondition(double condition, double rcond) {
  return absl::StrFormat("the scaled condition number is about %.2g, above 1/rcond = %.2g",
                         condition, 1 / rcond);
}

}  // namespace tilewise
