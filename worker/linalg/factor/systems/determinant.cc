#include "worker/linalg/factor/systems/determinant.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>
#include <vector>

#include "core/factor/blocking.h"
#include "core/status_macros.h"
#include "worker/device/lapack.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/factor/lu.h"
#include "worker/linalg/factor/systems/qr_factors.h"
#include "worker/linalg/verify/verify.h"

namespace tilewise {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
// A column of U may be so many times n as long as that of A. Random ones stay below n.
constexpr double kMaxGrowth = 16;

bool IsNan(double value) { return std::isnan(value); }

double SignOf(std::vector<Index> order) {
  double sign = 1;
  for (Index i = 0; i < std::ssize(order); ++i) {
    for (; order[i] != i; sign = -sign) std::swap(order[i], order[order[i]]);
  }
  return sign;
}

Coefficient TimesPowerOfTwo(Coefficient value, Index exponent) {
  return {std::scalbln(value.real(), exponent), std::scalbln(value.imag(), exponent)};
}

// Divides by a power of two that leaves the larger part in [1, 2), and returns its exponent.
Index Normalize(Coefficient& value) {
  const Index exponent = std::ilogb(std::max(std::abs(value.real()), std::abs(value.imag())));
  value = TimesPowerOfTwo(value, -exponent);
  return exponent;
}

// The exponents are added apart, so that only the result can overflow.
Determinant FiniteProduct(Coefficient sign, const std::vector<Coefficient>& pivots) {
  Coefficient product = sign;
  Index exponent = 0;
  for (Coefficient pivot : pivots) {
    if (pivot == 0.0) return {0, 0, -kInfinity};
    exponent += Normalize(pivot);
    product *= pivot;
    exponent += Normalize(product);
  }
  const double size = std::abs(product);
  return {TimesPowerOfTwo(product, exponent), product / size,
          std::log(size) + static_cast<double>(exponent) * std::numbers::ln2};
}

// For an A that is not finite, whose determinant is then infinite or NaN.
Determinant NonFiniteProduct(Coefficient sign, const std::vector<Coefficient>& pivots,
                             ScalarType type) {
  double logarithm = 0;
  for (const Coefficient pivot : pivots) {
    logarithm += std::log(std::abs(pivot));
    sign *= IsComplex(type) ? pivot / std::abs(pivot) : pivot.real() < 0 ? -1 : 1;
  }
  if (logarithm != kInfinity) logarithm = kNan;
  return {sign * std::exp(logarithm), sign, logarithm};
}

// Whether LU can be trusted. Overwrites L.
absl::StatusOr<bool> GrewLittle(Context& ctx, const std::vector<double>& norms,
                                const DistView& lu) {
  ctx.stream().lapack().CopyTrapezoid(Trapezoid::kUpper, lu.distribution, lu.rank, 1, lu.local,
                                      lu.local);
  ASSIGN_OR_RETURN(const std::vector<double> grown, ColumnNorms(ctx, lu));
  const double limit = kMaxGrowth * static_cast<double>(norms.size());
  return std::ranges::equal(grown, norms,
                            [&](double after, double before) { return after / limit <= before; });
}

// The determinant of a reflector I − τ·v·vᴴ is −τ/conj(τ), unless τ is 0.
absl::StatusOr<Determinant> ByQr(Context& ctx, const Operand& a, const DistView& factors,
                                 bool verified) {
  RETURN_IF_ERROR(Copy(ctx, a, factors));
  SquareQr qr;
  RETURN_IF_ERROR(ctx.Stage("factor by QR", 0, 1, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(qr, SquareQr::Factor(ctx, factors));
    return absl::OkStatus();
  }));
  ASSIGN_OR_RETURN(const std::vector<Coefficient> taus, Download(ctx, qr.tau.local()));
  Coefficient sign = 1;
  for (const Coefficient tau : taus) {
    if (tau != 0.0) sign *= -tau / std::conj(tau);
  }
  ASSIGN_OR_RETURN(const std::vector<Coefficient> pivots, DownloadDiagonal(ctx, factors));
  Determinant found = FiniteProduct(sign, pivots);
  found.by_qr = true;
  if (!verified) return found;
  ASSIGN_OR_RETURN(const Scratch r, ctx.Allocate(a.type(), factors.distribution));
  RETURN_IF_ERROR(ExtractR(ctx, {factors}, r.view()));
  ASSIGN_OR_RETURN(found.residual,
                   verify::QrFactors(ctx, Epsilon(a.type()), a, qr.q, {qr.tau.view()}, {r.view()}));
  return found;
}

}  // namespace

absl::StatusOr<Determinant> DeterminantOf(Context& ctx, const Operand& a, bool verified) {
  if (a.shape().empty())
    return Determinant{.residual = verified ? std::optional(0.0) : std::nullopt};
  ASSIGN_OR_RETURN(const Scratch factors,
                   ctx.Allocate(a.type(), FactorsOf(ctx.pool(), a.distribution())));
  RETURN_IF_ERROR(Copy(ctx, a, factors.view()));
  ASSIGN_OR_RETURN(const std::vector<double> norms, ColumnNorms(ctx, factors.view()));
  const bool finite = std::ranges::none_of(norms, IsNan);
  ASSIGN_OR_RETURN(const LuFactors lu, Lu(ctx, factors.view()));
  ASSIGN_OR_RETURN(const std::vector<Coefficient> pivots, DownloadDiagonal(ctx, factors.view()));
  absl::StatusOr<double> residual = 0.0;
  if (verified) residual = verify::LuFactorization(ctx, Epsilon(a.type()), a, lu);
  // Factors that have overflowed fail that test, but QR then takes over.
  if (!residual.ok() &&
      (!finite || !absl::IsInternal(residual.status()) || !Context::IsAgreed(residual.status()))) {
    return residual.status();
  }
  if (!finite) return NonFiniteProduct(SignOf(lu.order), pivots, a.type());
  ASSIGN_OR_RETURN(const bool stable, GrewLittle(ctx, norms, factors.view()));
  if (!stable) return ByQr(ctx, a, factors.view(), verified);
  RETURN_IF_ERROR(residual.status());
  Determinant found = FiniteProduct(SignOf(lu.order), pivots);
  if (verified) found.residual = *residual;
  return found;
}

}  // namespace tilewise
