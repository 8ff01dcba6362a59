#include "worker/linalg/factor/systems/general.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/errors/cause.h"
#include "core/factor/blocking.h"
#include "core/status_macros.h"
#include "worker/device/probe_terms.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/factor/condition.h"
#include "worker/linalg/factor/systems/estimate.h"
#include "worker/linalg/factor/systems/finite.h"
#include "worker/linalg/factor/systems/qr_factors.h"
#include "worker/linalg/finite.h"
#include "worker/linalg/product/gemm.h"

namespace tilewise {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int kMaxCorrections = 10;
// Factors with larger elements, where S's are at most about 1, do not show that S is singular.
constexpr double kMaxGrowth = 16;

// Why some factors did not solve a system. Equal on all ranks.
struct Refusal {
  explicit operator bool() const { return !message.empty(); }

  std::string message;
  bool inaccurate = false;
};

// What a solve shows. Equal on all ranks.
struct Outcome {
  // ‖r‖ / (ε·‖y‖), which is LAPACK's ratio because |S| has a norm of about 1. Infinite if something
  // is not finite.
  double error = kInfinity;
  bool far_from_singular = false;
};

std::vector<double> Reciprocals(std::vector<double> values) {
  for (double& value : values) value = 1 / value;
  return values;
}

// With S = diag(rows)·A·diag(cols), solves S·Y = diag(rows)·B, and then X = diag(cols)·Y.
class ScaledSystem {
 public:
  ScaledSystem(Context& ctx, const GeneralSystem& system, const DistView& x)
      : ctx_(ctx), system_(system), x_(x), n_(x.shape().rows), rcond_(system.rcond) {}

  absl::StatusOr<GeneralReport> Run() {
    const Distribution where = FactorsOf(ctx_.pool(), system_.a.distribution());
    ASSIGN_OR_RETURN(s_, ctx_.Allocate(x_.type(), where));
    RETURN_IF_ERROR(Scale(Side::kLeft));
    if (system_.factors) {
      ASSIGN_OR_RETURN(const Refusal refusal, TryGivenFactors());
      if (!refusal) return report_;
    }
    ASSIGN_OR_RETURN(factors_, ctx_.Allocate(x_.type(), where));
    ASSIGN_OR_RETURN(const Refusal refusal, TryLuAndQr());
    if (!refusal) return report_;
    // A huge column with zeros in it misleads a scaling that starts with the rows.
    if (!scaling().even()) {
      RETURN_IF_ERROR(Scale(Side::kRight));
      ASSIGN_OR_RETURN(const Refusal again, TryLuAndQr());
      if (!again) return report_;
    }
    return ctx_.Agree(LinearAlgebraError(refusal.message));
  }

 private:
  const Scaling& scaling() const { return report_.scaling; }
  double order() const { return static_cast<double>(n_); }
  // The error that a stable LU leaves, and a limit that also has room for the rounding of the
  // residual itself.
  double goal() const { return std::max(8.0, std::sqrt(order())); }
  double limit() const { return std::max(30.0, order() / 4); }
  // Of the progress.
  double ShareOfFactoring() const {
    const auto sides = static_cast<double>(x_.shape().cols);
    return order() / (order() + (system_.b ? 6 : 3) * sides);
  }

  absl::Status Scale(Side first) {
    return ctx_.Stage("scale", 0, 0, [&]() -> absl::Status {
      RETURN_IF_ERROR(Copy(ctx_, system_.a, s_.view()));
      ASSIGN_OR_RETURN(report_.scaling, Equilibrate(ctx_, first, s_.view()));
      return absl::OkStatus();
    });
  }

  // They are those of A, and S⁻¹ = diag(cols)⁻¹·A⁻¹·diag(rows)⁻¹.
  absl::StatusOr<Refusal> TryGivenFactors() {
    const std::vector<double> rows = Reciprocals(scaling().rows);
    const std::vector<double> cols = Reciprocals(scaling().cols);
    return Try(system_.factors->lu.matrix, 0, limit(), [&](Op op, const DistView& b) {
      RETURN_IF_ERROR(ScaleRows(ctx_, op == Op::kNone ? rows : cols, b));
      RETURN_IF_ERROR(Divide(ctx_, *system_.factors, op, b));
      return ScaleRows(ctx_, op == Op::kNone ? cols : rows, b);
    });
  }

  absl::StatusOr<Refusal> TryLuAndQr() {
    const DistView& factors = factors_.view();
    const double share = ShareOfFactoring();
    LuFactors lu;
    report_.by_qr = false;
    RETURN_IF_ERROR(ctx_.Stage("factor", 0, share, [&]() -> absl::Status {
      ctx_.stream().Copy(Op::kNone, s_.local(), factors.local);
      ASSIGN_OR_RETURN(lu, Lu(ctx_, factors));
      return absl::OkStatus();
    }));
    // An inverse is not refined, so it must be near the goal at once.
    ASSIGN_OR_RETURN(Refusal refusal,
                     Try(factors, share, system_.b ? limit() : 2 * goal(),
                         [&](Op op, const DistView& b) { return Divide(ctx_, lu, op, b); }));
    if (!refusal) return refusal;
    if (!refusal.inaccurate) {
      ASSIGN_OR_RETURN(const double growth, Growth());
      if (growth <= kMaxGrowth) return refusal;
    }

    SquareQr qr;
    report_.by_qr = true;
    RETURN_IF_ERROR(ctx_.Stage("factor by QR", 0, share, [&]() -> absl::Status {
      ctx_.stream().Copy(Op::kNone, s_.local(), factors.local);
      ASSIGN_OR_RETURN(qr, SquareQr::Factor(ctx_, factors));
      return absl::OkStatus();
    }));
    return Try(factors, share, limit(),
               [&](Op op, const DistView& b) { return qr.Divide(ctx_, op, b); });
  }

  // The largest element of the factors. Infinite after an overflow.
  absl::StatusOr<double> Growth() const {
    const absl::StatusOr<double> largest =
        LargestFinite(ctx_, factors_.view(), [](Rect) { return absl::OutOfRangeError(""); });
    return absl::IsOutOfRange(largest.status()) ? kInfinity : largest;
  }

  // Writes X, and judges it. `factors` have their pivots on the diagonal.
  absl::StatusOr<Refusal> Try(const ConstDistView& factors, double progress, double most_error,
                              Divider divide) {
    ASSIGN_OR_RETURN(const std::vector<Coefficient> pivots, DownloadDiagonal(ctx_, factors));
    const auto smallest = std::ranges::min_element(pivots, {}, [](Coefficient pivot) {
      return std::abs(pivot.real()) + std::abs(pivot.imag());
    });
    const Index column = smallest - pivots.begin();
    if (*smallest == 0.0) {
      // Other factors may miss that zero by rounding, so they have to show that A is regular.
      if (rcond_ == 0) rcond_ = kUsualRcond * Epsilon(x_.type());
      return Refusal{absl::StrFormat("A is singular: pivot %d (counting from 0) is 0", column)};
    }
    Outcome outcome;
    RETURN_IF_ERROR(ctx_.Stage("solve", progress, 1, [&]() -> absl::Status {
      ASSIGN_OR_RETURN(outcome, system_.b ? SolveAndRefine(divide) : Invert(divide));
      return absl::OkStatus();
    }));
    if (std::isfinite(outcome.error) && outcome.error > most_error) {
      return Refusal{absl::StrFormat("no accurate solution was found: the residual is %.2g times "
                                     "what rounding explains",
                                     outcome.error / most_error),
                     /*inaccurate=*/true};
    }
    if (rcond_ > 0 && !outcome.far_from_singular) {
      double condition = 0;
      RETURN_IF_ERROR(ctx_.Stage("estimate condition", 1, 1, [&]() -> absl::Status {
        ASSIGN_OR_RETURN(condition, EstimateCondition(ctx_, s_.view(), divide));
        return absl::OkStatus();
      }));
      if (1 / condition < rcond_) return Refusal{NumericallySingular(column, condition, rcond_)};
    }
    if (std::isfinite(outcome.error)) return Refusal();
    return Refusal{system_.b ? "the solution overflows; scale B down" : "the inverse overflows"};
  }

  // A few probes are solved for beside B.
  absl::StatusOr<Outcome> SolveAndRefine(Divider divide) const {
    const Index count = x_.shape().cols;
    const Index probes = rcond_ > 0 ? kProbes : 0;
    if (count + probes == 0) return Outcome{.error = 0};
    const Distribution where = SidesLike(x_.distribution, count + probes);
    ASSIGN_OR_RETURN(const Scratch b, ctx_.Allocate(x_.type(), where));
    ASSIGN_OR_RETURN(const Scratch y, ctx_.Allocate(x_.type(), where));
    ASSIGN_OR_RETURN(const Scratch residual, ctx_.Allocate(x_.type(), where));
    const Rect given = Whole(x_.shape());
    RETURN_IF_ERROR(Copy(ctx_, *system_.b, b.view().Sub(given)));
    RETURN_IF_ERROR(ScaleRows(ctx_, scaling().rows, b.view().Sub(given)));
    if (probes > 0) FillProbes(ctx_, b.view().Sub({0, count, n_, probes}));
    ctx_.stream().Fill(0, y.local());
    ctx_.stream().Copy(Op::kNone, b.local(), residual.local());

    Outcome outcome;
    for (int corrections = 0; corrections <= kMaxCorrections; ++corrections) {
      // Y += S⁻¹·R and R = B − S·Y
      const double begun = corrections > 0 ? 1 : 0;
      RETURN_IF_ERROR(ctx_.Stage("", begun / 2, (1 + begun) / 2,
                                 [&] { return divide(Op::kNone, residual.view()); }));
      ctx_.stream().Axpby(1, Op::kNone, residual.local(), 1, y.local());
      ctx_.stream().Copy(Op::kNone, b.local(), residual.local());
      RETURN_IF_ERROR(ctx_.Stage("", (1 + begun) / 2, 1, [&] {
        return Gemm(ctx_, -1, {s_.view()}, {y.view()}, 1, residual.view());
      }));
      ASSIGN_OR_RETURN(const std::vector<double> errors, ColumnNorms(ctx_, residual.view()));
      ASSIGN_OR_RETURN(const std::vector<double> sizes, ColumnNorms(ctx_, y.view()));
      const double before = outcome.error;
      outcome = {BackwardError(errors, sizes),
                 ShowRegularity(std::span(errors).last(probes), std::span(sizes).last(probes))};
      // After an uneven scaling, only a correction makes the error as small in A's own norms.
      const bool done = outcome.error <= goal() && (corrections > 0 || scaling().even());
      if (done || !(outcome.error < before / 2)) break;
    }
    RETURN_IF_ERROR(ScaleRows(ctx_, scaling().cols, y.view().Sub(given)));
    RETURN_IF_ERROR(Copy(ctx_, {y.view().Sub(given)}, x_));
    return outcome;
  }

  // A product with a few probes tells the norm of I − S·Y, which would cost as much as Y itself.
  absl::StatusOr<Outcome> Invert(Divider divide) const {
    SetIdentity(ctx_, x_);
    RETURN_IF_ERROR(divide(Op::kNone, x_));
    const Distribution where = ctx_.pool().Distribute({n_, kProbes}, Layout::kReplicated);
    ASSIGN_OR_RETURN(const Scratch residual, ctx_.Allocate(x_.type(), where));
    ASSIGN_OR_RETURN(const Scratch solved, ctx_.Allocate(x_.type(), where));
    FillProbes(ctx_, residual.view());
    RETURN_IF_ERROR(ctx_.Stage("", 1, 1, [&] {
      RETURN_IF_ERROR(Gemm(ctx_, 1, {x_}, {residual.view()}, 0, solved.view()));
      return Gemm(ctx_, -1, {s_.view()}, {solved.view()}, 1, residual.view());
    }));
    ASSIGN_OR_RETURN(const std::vector<double> errors, ColumnNorms(ctx_, residual.view()));
    ASSIGN_OR_RETURN(const std::vector<double> sizes, ColumnNorms(ctx_, solved.view()));
    ASSIGN_OR_RETURN(const std::vector<double> columns, ColumnNorms(ctx_, x_));
    double norm = 0;
    for (const double length : columns) norm = std::hypot(norm, length);
    RETURN_IF_ERROR(ScaleLines(ctx_, scaling().cols, scaling().rows, x_));
    return Outcome{BackwardError(errors, std::vector<double>(kProbes, norm)),
                   ShowRegularity(errors, sizes)};
  }

  // The largest of any column.
  double BackwardError(std::span<const double> errors, std::span<const double> sizes) const {
    // Below the smallest normal number, rounding errors no longer shrink.
    const double underflow = order() * verify::SmallestNormal(x_.type());
    double largest = 0;
    for (size_t j = 0; j < errors.size(); ++j) {
      const double error = errors[j] / (sizes[j] + underflow);
      if (std::isnan(error)) return kInfinity;
      largest = std::max(largest, error / Epsilon(x_.type()));
    }
    return largest;
  }

  // Whether the probes' residuals and solutions do. S's rows, or its columns, add up to at most 2.
  bool ShowRegularity(std::span<const double> errors, std::span<const double> sizes) const {
    return IsFarFromSingular(2 * std::sqrt(order()), sizes, errors, rcond_);
  }

  Context& ctx_;
  const GeneralSystem& system_;
  const DistView x_;
  const Index n_;
  double rcond_;
  Scratch s_;
  Scratch factors_;
  GeneralReport report_;
};

}  // namespace

absl::StatusOr<GeneralReport> SolveGeneral(Context& ctx, const GeneralSystem& system,
                                           const DistView& x) {
  if (system.a.shape().empty()) return GeneralReport();
  RETURN_IF_ERROR(RequireFiniteInput(ctx, system.a, "A"));
  if (system.b) RETURN_IF_ERROR(RequireFiniteInput(ctx, *system.b, "B"));
  ASSIGN_OR_RETURN(GeneralReport report, ScaledSystem(ctx, system, x).Run());
  RETURN_IF_ERROR(system.b ? RequireFiniteSolution(ctx, x)
                           : RequireFinite(ctx, {x}, "the inverse", "it overflows, so scale A up"));
  return report;
}

}  // namespace tilewise
