// All sizes are those of the pencil that is scaled to B's unit diagonal: Ã = D⁻¹·A·D⁻¹, likewise B̃,
// and Ṽ = D·V. Cholesky's errors do not depend on that scaling.
#include "worker/linalg/verify/eigenpairs.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "worker/device/probe_terms.h"
#include "worker/linalg/factor/condition.h"
#include "worker/linalg/verify/judgement.h"

namespace tilewise::verify {
namespace {

// A few steps of the power method come within a small factor of a 2-norm.
constexpr int kPowerSteps = 4;

using Product = absl::FunctionRef<absl::StatusOr<HostVector>(const HostVector&)>;

HostVector HostProbe(Index size, double scale) {
  HostVector p(size);
  for (Index i = 0; i < size; ++i) p[i] = scale * ProbeEntry(i);
  return p;
}

HostVector Divided(HostVector x, const Sizes& divisors) {
  for (size_t i = 0; i < x.size(); ++i) x[i] /= divisors[i];
  return x;
}

double LengthOf(const HostVector& x) {
  return std::accumulate(x.begin(), x.end(), 0.0, [](double sum, Coefficient entry) {
    return std::hypot(sum, std::abs(entry));
  });
}

absl::StatusOr<HostVector> TimesA(Context& ctx, const HermitianOperand& a, const HostVector& x) {
  HostVector sum(x.size());
  for (const Factor& part : HermitianParts(a)) {
    ASSIGN_OR_RETURN(const HostVector term, Times(ctx, part, x));
    for (size_t i = 0; i < sum.size(); ++i) sum[i] += term[i];
  }
  return sum;
}

absl::StatusOr<HostVector> TimesB(Context& ctx, const Pencil& pencil, const HostVector& x) {
  if (pencil.b) return TimesA(ctx, *pencil.b, x);
  if (!pencil.l) return x;
  const Factor l(*pencil.l, Uplo::kLower, Diagonal::kStored);
  ASSIGN_OR_RETURN(const HostVector half, Times(ctx, l.Adjoint(), x));
  return Times(ctx, l, half);
}

// ‖D⁻¹·M·D⁻¹‖₂ in units of `unit`, a lower bound on it that is not far off. The vectors have the
// length 1/√unit, so that neither they nor their images leave the range of a double.
absl::StatusOr<double> NormInUnits(Product times, const Sizes& d, double unit) {
  const double root = std::sqrt(unit);
  HostVector x = HostProbe(std::ssize(d), 1);
  double norm = 1;
  for (int step = 0; step < kPowerSteps; ++step) {
    const double length = LengthOf(x);
    for (Coefficient& entry : x) entry = length > 0 ? entry / length / root : 0;
    ASSIGN_OR_RETURN(x, times(Divided(x, d)));
    x = Divided(x, d);
    norm = std::fmax(norm, LengthOf(x) / root);
  }
  return norm;
}

// What rounding is relative to.
struct Scales {
  Sizes d;
  double condition = 1;  // of D⁻¹·L
  double a_unit = 1;     // about the largest entry of Ã
  double a_norm = 1;     // ‖Ã‖₂ in that unit
  double b_norm = 1;     // ‖B̃‖₂
  Sizes lengths;         // of Ṽ's columns
};

absl::StatusOr<Scales> ScalesOf(Context& ctx, const Pencil& pencil, const Operand& v) {
  Scales scales{.d = Sizes(v.shape().rows, 1)};
  Sizes& d = scales.d;
  if (pencil.l) {
    ASSIGN_OR_RETURN(const Conditioning found,
                     EstimateCondition(ctx, {*pencil.l, Uplo::kLower}, /*rcond=*/0));
    if (found.flaw == Conditioning::Flaw::kNone) d = found.column_norms;
    scales.condition = found.condition;
    const auto times_b = [&](const HostVector& x) { return TimesB(ctx, pencil, x); };
    ASSIGN_OR_RETURN(scales.b_norm, NormInUnits(times_b, d, 1));
  }

  Sizes reciprocals(d.size());
  std::ranges::transform(d, reciprocals.begin(), [](double size) { return 1 / size; });
  ASSIGN_OR_RETURN(const Sizes rows, RowNorms(ctx, HermitianParts(pencil.a).front(), reciprocals));
  // An entry of A or of Ã may have been rounded as if it were the smallest normal number.
  const double least = std::min(1.0, std::ranges::min(d));
  scales.a_unit = SmallestNormal(v.type()) / least / least;
  for (size_t i = 0; i < d.size(); ++i) scales.a_unit = std::max(scales.a_unit, rows[i] / d[i]);
  scales.a_unit = Saturated(scales.a_unit);
  const auto times_a = [&](const HostVector& x) { return TimesA(ctx, pencil.a, x); };
  ASSIGN_OR_RETURN(scales.a_norm, NormInUnits(times_a, d, scales.a_unit));

  ASSIGN_OR_RETURN(scales.lengths, RowNorms(ctx, Factor(v).Transposed(), d));
  for (double& length : scales.lengths) length = std::max(length, 1 / std::sqrt(scales.b_norm));
  return scales;
}

double Ratio(Coefficient error, double bound) {
  return RatioToBound({error.real(), error.imag()}, Saturated(bound));
}

// Each entry of (A·V − B·V·diag(w))ᴴ·p beside its bound. The reduction to L⁻¹·A·L⁻ᴴ explains an
// error of ε·‖Ã‖·‖B̃⁻¹‖ in that matrix.
absl::StatusOr<Sizes> EquationRatios(Context& ctx, const Pencil& pencil, const Scales& scales,
                                     const HostVector& w, const Factor& v, double scale) {
  const double root = std::sqrt(scales.a_unit);
  const HostVector p = Divided(HostProbe(std::ssize(scales.d), scale / root), scales.d);
  ASSIGN_OR_RETURN(HostVector left, TimesA(ctx, pencil.a, p));
  ASSIGN_OR_RETURN(left, Times(ctx, v.Adjoint(), left));
  ASSIGN_OR_RETURN(HostVector right, TimesB(ctx, pencil, p));
  ASSIGN_OR_RETURN(right, Times(ctx, v.Adjoint(), right));
  const double reduction = scales.condition * scales.condition / std::sqrt(scales.b_norm);
  Sizes ratios(w.size());
  for (size_t j = 0; j < w.size(); ++j) {
    const double value = std::abs(w[j]) / scales.a_unit;
    const double bound =
        scales.a_norm * reduction + (scales.a_norm + value * scales.b_norm) * scales.lengths[j];
    ratios[j] = Ratio((left[j] - w[j].real() * right[j]) / root, scale * bound);
  }
  return ratios;
}

// Each entry of (Vᴴ·B·V − I)·p beside its bound.
absl::StatusOr<Sizes> OrthogonalityRatios(Context& ctx, const Pencil& pencil, const Scales& scales,
                                          const Factor& v, double scale) {
  // A probe makes a few times the norm of a row.
  constexpr double kProbeGain = 2;
  const HostVector p = Divided(HostProbe(std::ssize(scales.lengths), scale), scales.lengths);
  ASSIGN_OR_RETURN(HostVector image, Times(ctx, v, p));
  ASSIGN_OR_RETURN(image, TimesB(ctx, pencil, image));
  ASSIGN_OR_RETURN(image, Times(ctx, v.Adjoint(), image));
  Sizes ratios(p.size());
  for (size_t j = 0; j < p.size(); ++j) {
    ratios[j] = Ratio(image[j] - p[j], kProbeGain * scale * scales.b_norm * scales.lengths[j]);
  }
  return ratios;
}

// How far each eigenvalue is below the one before, beside their size.
Sizes OrderRatios(const HostVector& w) {
  Sizes ratios(w.size());
  for (size_t j = 1; j < w.size(); ++j) {
    const double before = w[j - 1].real();
    const double value = w[j].real();
    if (value < before) ratios[j] = Ratio(before / 2 - value / 2, std::max(before, -value));
  }
  return ratios;
}

}  // namespace

absl::StatusOr<double> EigenpairsOf(Context& ctx, double roundoff, const Pencil& pencil,
                                    const Operand& w, const Operand& v) {
  if (v.shape().empty()) return 0.0;
  ASSIGN_OR_RETURN(const Scales scales, ScalesOf(ctx, pencil, v));
  ASSIGN_OR_RETURN(const HostVector values, Times(ctx, w, HostVector{1}));
  const auto measure = [&](double scale) -> absl::StatusOr<Finding> {
    Finding found;
    const auto consider = [&](const absl::StatusOr<Sizes>& ratios, std::string_view name) {
      RETURN_IF_ERROR(ratios.status());
      const auto mine = std::ranges::max_element(*ratios);
      ASSIGN_OR_RETURN(const Worst worst, AmongRanks(ctx, {*mine, mine - ratios->begin()}));
      if (worst.ratio > found.ratio) {
        found = {worst.ratio, absl::StrCat(name, " of eigenpair ", worst.index)};
      }
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(
        consider(EquationRatios(ctx, pencil, scales, values, v, scale), "the equation"));
    RETURN_IF_ERROR(
        consider(OrthogonalityRatios(ctx, pencil, scales, v, scale), "the orthogonality"));
    RETURN_IF_ERROR(consider(OrderRatios(values), "the position"));
    return found;
  };
  // The solver has refused input that is not finite.
  return Judge(ctx, {v.type(), roundoff, 2 * v.shape().rows}, {}, measure);
}

}  // namespace tilewise::verify
