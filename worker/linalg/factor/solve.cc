#include "worker/linalg/factor/solve.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/factor/blocking.h"
#include "core/status_macros.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/factor/cholesky.h"
#include "worker/linalg/factor/condition.h"
#include "worker/linalg/factor/lu_condition.h"
#include "worker/linalg/factor/scaling.h"
#include "worker/linalg/finite.h"
#include "worker/linalg/product/gemm.h"

namespace tilewise {
namespace {

constexpr int kMaxCorrections = 10;

// Why a system was not solved. Equal on all ranks.
using Refusal = std::optional<std::string>;

std::string NumericallySingular(Index pivot, double condition, double rcond) {
  return absl::StrFormat(
      "A is numerically singular at pivot %d (counting from 0): %s; lower rcond to solve it all "
      "the same",
      pivot, DescribeCondition(condition, rcond));
}

std::string Unstable(double growth) {
  return absl::StrFormat(
      "partial pivoting is unstable on A: elements grew by about %.2g, and no accurate solution "
      "was found; solve it by least squares, which uses QR",
      growth);
}

absl::Status RequireFiniteInput(Context& ctx, const Operand& input, std::string_view name) {
  return RequireFinite(ctx, input, name, "a system must be finite");
}

absl::Status RequireFiniteSolution(Context& ctx, const DistView& x) {
  return RequireFinite(ctx, {x}, "the solution", "it overflows, so scale B down");
}

// With S = diag(rows)·A·diag(cols), solves S·Y = diag(rows)·B, and then X = diag(cols)·Y.
class ScaledSystem {
 public:
  ScaledSystem(Context& ctx, const Operand& a, const Operand& b, double rcond, const DistView& x)
      : ctx_(ctx), a_(a), b_(b), rcond_(rcond), x_(x), n_(a.shape().rows) {}

  absl::Status Run() {
    const Distribution where = FactorsOf(ctx_.pool(), a_.distribution(), Layout::kWide);
    ASSIGN_OR_RETURN(s_, ctx_.Allocate(x_.type(), where));
    ASSIGN_OR_RETURN(const Scratch lu, ctx_.Allocate(x_.type(), where));
    ASSIGN_OR_RETURN(const Scratch pivots, ctx_.Allocate(ScalarType::kFloat64, Shape{n_, 1}));
    factors_ = {lu.view(), pivots.local()};

    ASSIGN_OR_RETURN(const Refusal refusal, Attempt(Side::kLeft));
    if (!refusal) return absl::OkStatus();
    // A huge column with zeros in it misleads a scaling that starts with the rows.
    if (!scaling_.even()) {
      ASSIGN_OR_RETURN(const Refusal again, Attempt(Side::kRight));
      if (!again) return absl::OkStatus();
    }
    return ctx_.Agree(absl::InvalidArgumentError(*refusal));
  }

  const Scaling& scaling() const { return scaling_; }

 private:
  absl::StatusOr<Refusal> Attempt(Side scaled_first) {
    RETURN_IF_ERROR(Copy(ctx_, a_, s_.view()));
    ASSIGN_OR_RETURN(scaling_, Equilibrate(ctx_, scaled_first, s_.view()));
    ctx_.stream().Copy(Op::kNone, s_.local(), factors_.lu.local);
    RETURN_IF_ERROR(Lu(ctx_, factors_));

    ASSIGN_OR_RETURN(const std::vector<Coefficient> pivots, DownloadDiagonal(ctx_, factors_.lu));
    const auto smallest =
        std::ranges::min_element(pivots, {}, [](Coefficient pivot) { return std::abs(pivot); });
    const Index column = smallest - pivots.begin();
    if (*smallest == 0.0) {
      return Explain(absl::StrFormat("A is singular: pivot %d (counting from 0) is 0", column));
    }
    if (rcond_ > 0) {
      ASSIGN_OR_RETURN(const double condition, EstimateCondition(ctx_, s_.view(), factors_));
      if (1 / condition < rcond_) return Explain(NumericallySingular(column, condition, rcond_));
    }
    return x_.shape().empty() ? Refusal() : SolveAndRefine();
  }

  // The largest element of the factors, where S's are at most about 1. Infinite after an overflow.
  absl::StatusOr<double> Growth() const {
    const absl::StatusOr<double> largest =
        LargestFinite(ctx_, factors_.lu, [](Rect) { return absl::OutOfRangeError(""); });
    return absl::IsOutOfRange(largest.status()) ? std::numeric_limits<double>::infinity() : largest;
  }

  // Factors whose elements have grown beyond the precision say nothing about A.
  absl::StatusOr<Refusal> Explain(std::string finding) const {
    ASSIGN_OR_RETURN(const double growth, Growth());
    return Refusal(growth * Epsilon(x_.type()) > 1 ? Unstable(growth) : std::move(finding));
  }

  absl::StatusOr<Refusal> SolveAndRefine() const {
    const Distribution where = RightSidesOf(ctx_.pool(), s_.view().distribution, x_.distribution);
    ASSIGN_OR_RETURN(const Scratch b, ctx_.Allocate(x_.type(), where));
    ASSIGN_OR_RETURN(const Scratch y, ctx_.Allocate(x_.type(), where));
    ASSIGN_OR_RETURN(const Scratch residual, ctx_.Allocate(x_.type(), where));
    RETURN_IF_ERROR(Copy(ctx_, b_, b.view()));
    RETURN_IF_ERROR(ScaleRows(ctx_, scaling_.rows, b.view()));
    ctx_.stream().Fill(0, y.local());
    ctx_.stream().Copy(Op::kNone, b.local(), residual.local());

    // In units of ε. Refinement aims at what a stable LU gives, and the limit also leaves room for
    // the rounding of the residual itself.
    const auto n = static_cast<double>(n_);
    const double goal = std::max(8.0, std::sqrt(n));
    const double limit = std::max(30.0, n / 4);
    double error = std::numeric_limits<double>::infinity();
    for (int corrections = 0; corrections <= kMaxCorrections; ++corrections) {
      // Y += S⁻¹·R and R = B − S·Y
      Permute(ctx_, factors_, residual.view());
      RETURN_IF_ERROR(Substitute(ctx_, factors_, Op::kNone, residual.view()));
      ctx_.stream().Axpby(1, Op::kNone, residual.local(), 1, y.local());
      ctx_.stream().Copy(Op::kNone, b.local(), residual.local());
      RETURN_IF_ERROR(Gemm(ctx_, -1, {s_.view()}, {y.view()}, 1, residual.view()));
      const double before = error;
      ASSIGN_OR_RETURN(error, BackwardError(residual.view(), y.view()));
      if (error <= goal || !(error < before / 2)) break;
    }
    if (std::isinf(error)) return Explain("the solution overflows; scale B down");
    if (error > limit) {
      ASSIGN_OR_RETURN(const double growth, Growth());
      return Refusal(Unstable(growth));
    }
    RETURN_IF_ERROR(ScaleRows(ctx_, scaling_.cols, y.view()));
    RETURN_IF_ERROR(Copy(ctx_, {y.view()}, x_));
    return Refusal();
  }

  // The largest ‖r‖ / (ε·‖y‖) of any column, which is LAPACK's ratio because |S| has a norm of
  // about 1. Infinite if a column is not finite.
  absl::StatusOr<double> BackwardError(const DistView& residual, const DistView& y) const {
    ASSIGN_OR_RETURN(const std::vector<double> errors, ColumnNorms(ctx_, residual));
    ASSIGN_OR_RETURN(const std::vector<double> sizes, ColumnNorms(ctx_, y));
    // Below the smallest normal number, rounding errors no longer shrink.
    const double underflow =
        Dispatch(y.type(), []<Scalar T>() { return double{std::numeric_limits<Real<T>>::min()}; });
    double largest = 0;
    for (size_t j = 0; j < errors.size(); ++j) {
      const double error = errors[j] / (sizes[j] + static_cast<double>(n_) * underflow);
      if (std::isnan(error)) return std::numeric_limits<double>::infinity();
      largest = std::max(largest, error / Epsilon(y.type()));
    }
    return largest;
  }

  Context& ctx_;
  const Operand a_;
  const Operand b_;
  const double rcond_;
  const DistView x_;
  const Index n_;
  Scratch s_;
  Scaling scaling_;
  LuFactors factors_;
};

}  // namespace

absl::Status SolvePositiveDefinite(Context& ctx, const HermitianOperand& a, const Operand& b,
                                   double rcond, const DistView& x) {
  if (a.matrix.shape().empty()) return absl::OkStatus();
  RETURN_IF_ERROR(RequireFiniteInput(ctx, b, "B"));
  ASSIGN_OR_RETURN(
      const Scratch l,
      ctx.Allocate(x.type(), FactorsOf(ctx.pool(), a.matrix.distribution(), Layout::kGrid)));
  RETURN_IF_ERROR(Cholesky(ctx, a, l.view()));
  const TriangularOperand lower{{l.view()}, Uplo::kLower};
  if (rcond > 0) {
    // L with rows of length 1 is the factor of A scaled to a unit diagonal.
    ASSIGN_OR_RETURN(const Conditioning found, EstimateCondition(ctx, lower, std::sqrt(rcond)));
    if (found.flaw != Conditioning::Flaw::kNone) {
      return ctx.Agree(absl::InvalidArgumentError(
          NumericallySingular(found.column, found.condition * found.condition, rcond)));
    }
  }
  RETURN_IF_ERROR(Copy(ctx, b, x));
  RETURN_IF_ERROR(Trsm(ctx, Side::kLeft, lower, x));
  RETURN_IF_ERROR(Trsm(ctx, Side::kLeft, {{l.view(), Op::kAdjoint}, Uplo::kUpper}, x));
  return RequireFiniteSolution(ctx, x);
}

absl::StatusOr<Scaling> SolveGeneral(Context& ctx, const Operand& a, const Operand& b, double rcond,
                                     const DistView& x) {
  if (a.shape().empty()) return Scaling();
  RETURN_IF_ERROR(RequireFiniteInput(ctx, a, "A"));
  RETURN_IF_ERROR(RequireFiniteInput(ctx, b, "B"));
  ScaledSystem system(ctx, a, b, rcond, x);
  RETURN_IF_ERROR(system.Run());
  RETURN_IF_ERROR(RequireFiniteSolution(ctx, x));
  return system.scaling();
}

}  // namespace tilewise
