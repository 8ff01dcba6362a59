#include "worker/linalg/verify/singular_triplets.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>

#include "core/status_macros.h"
#include "worker/device/probe_terms.h"
#include "worker/linalg/verify/judgement.h"

namespace tilewise::verify {
namespace {

// ‖Xᴴ·X·p − p‖ for each entry of p
absl::StatusOr<double> OrthogonalityError(Context& ctx, const Factor& x) {
  const Axis axis = x.distribution().cols;
  ASSIGN_OR_RETURN(Vector p, Probe(ctx, axis, 1));
  ASSIGN_OR_RETURN(p, Times(ctx, 1, x, p));
  ASSIGN_OR_RETURN(p, Times(ctx, 1, x.Adjoint(), p));
  RETURN_IF_ERROR(Accumulate(ctx, Probe(ctx, axis, -1), p));
  ASSIGN_OR_RETURN(const double norm, Norm(ctx, p));
  return norm / std::sqrt(static_cast<double>(axis.size));
}

// ‖A·V·p − U·diag(s)·p‖ likewise, for a square V.
absl::StatusOr<double> EquationError(Context& ctx, const Factor& a, const Sizes& s, const Factor& u,
                                     const Factor& v, double scale) {
  ASSIGN_OR_RETURN(Vector errors, Probe(ctx, v.distribution().cols, scale));
  ASSIGN_OR_RETURN(errors, Times(ctx, 1, v, errors));
  ASSIGN_OR_RETURN(errors, Times(ctx, 1, a, errors));
  ASSIGN_OR_RETURN(const Vector weighted, Probe(ctx, u.distribution().cols, scale, s));
  RETURN_IF_ERROR(Accumulate(ctx, Times(ctx, -1, u, weighted), errors));
  ASSIGN_OR_RETURN(const double norm, Norm(ctx, errors));
  return norm / scale / std::sqrt(static_cast<double>(s.size()));
}

double LengthInUnits(const Sizes& sizes, double unit) {
  double length = 0;
  for (const double size : sizes) length = std::hypot(length, size / unit);
  return length;
}

}  // namespace

absl::StatusOr<double> SingularTriplets(Context& ctx, double roundoff, const Operand& a,
                                        const Operand& s, const Operand& u, const Operand& vh) {
  if (a.shape().empty()) return 0.0;
  const auto [m, n] = a.shape();
  const Index k = std::min(m, n);
  ASSIGN_OR_RETURN(const HostVector stored, Times(ctx, s, HostVector{1}));
  Sizes values(k);
  std::ranges::transform(stored, values.begin(), [](Coefficient value) { return value.real(); });
  const double unit = std::max(values.front(), SmallestNormal(a.type()));
  const Factor tall = m < n ? Factor(a).Adjoint() : Factor(a);

  const auto measure = [&](double scale) -> absl::StatusOr<Finding> {
    constexpr std::string_view kPlaces[] = {"the order of s", "the norm of s", "Uᴴ·U − I",
                                            "Vᴴ·V − I", "A − U·diag(s)·Vᴴ"};
    Sizes ratios(std::size(kPlaces));
    for (Index i = 0; i < k; ++i) {
      if (!(values[i] >= (i + 1 < k ? values[i + 1] : 0))) ratios[0] = 1;
    }
    if (u.shape().empty()) {
      ASSIGN_OR_RETURN(const Sizes norms, RowNorms(ctx, tall.Transposed()));
      ratios[1] = std::abs(LengthInUnits(norms, unit) - LengthInUnits(values, unit)) /
                  std::sqrt(static_cast<double>(k));
    } else {
      ASSIGN_OR_RETURN(ratios[2], OrthogonalityError(ctx, u));
      ASSIGN_OR_RETURN(ratios[3], OrthogonalityError(ctx, Factor(vh).Adjoint()));
      const Factor left = u.Sub({0, 0, m, k});
      const Factor right = Factor(vh.Sub({0, 0, k, n})).Adjoint();
      ASSIGN_OR_RETURN(ratios[4], EquationError(ctx, tall, values, m < n ? right : left,
                                                m < n ? left : right, scale));
      ratios[4] /= unit;
    }
    std::ranges::replace_if(ratios, [](double ratio) { return std::isnan(ratio); }, INFINITY);
    const auto mine = std::ranges::max_element(ratios);
    ASSIGN_OR_RETURN(const Worst worst, AmongRanks(ctx, {*mine, mine - ratios.begin()}));
    return Finding{worst.ratio, std::string(kPlaces[worst.index])};
  };
  // The solver has refused input that is not finite.
  return Judge(ctx, QrTolerance(ctx, a.type(), roundoff, a.shape()), {}, measure);
}

}  // namespace tilewise::verify
