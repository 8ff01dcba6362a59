#include "worker/linalg/householder/range.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "core/errors/cause.h"
#include "core/status_macros.h"
#include "worker/linalg/finite.h"
#include "worker/linalg/householder/local.h"

namespace tilewise {
namespace {

// Room for what T·Vᴴ·C may exceed a column's norm by.
constexpr double kHeadroom = 4096;

}  // namespace

absl::StatusOr<double> ScaleIntoRange(Context& ctx, const DistView& a) {
  ASSIGN_OR_RETURN(const double largest,
                   LargestFinite(ctx, Operand{a}, "the matrix", "QR needs finite entries"));
  const double factor = Dispatch(a.type(), [&]<Scalar T>() {
    using Limits = std::numeric_limits<Real<T>>;
    const double growth = kHeadroom * std::sqrt(static_cast<double>(a.shape().rows));
    // No further down than needed, or small columns beside a huge one would vanish.
    if (largest > Limits::max() / growth) return std::ldexp(1.0, -std::ilogb(growth) - 1);
    const double lift = std::ldexp(1.0, 2 * Limits::digits);
    return largest > 0 && largest < Limits::min() * lift ? lift : 1.0;
  });
  ctx.stream().Scale(factor, a.local);
  return factor;
}

absl::Status UnscaleR(Context& ctx, double factor, const DistView& factored) {
  if (factor == 1) return absl::OkStatus();
  CopyTrapezoid(ctx, Trapezoid::kUpperOnly, factored.local, factored, 1 / factor);
  const auto complain = [&](Rect entry) {
    return absl::OutOfRangeError(
        absl::StrCat("the norm of column ", entry.col, " (counting from 0) overflows ",
                     Name(factored.type()), ", so R cannot be stored; scale the matrix down"));
  };
  return LargestFinite(ctx, factored, complain).status();
}

absl::StatusOr<double> ScaleTowardsOne(Context& ctx, const ConstDistView& a, double reach) {
  const auto complain = [](Rect) { return LinearAlgebraError("the matrix is not finite"); };
  ASSIGN_OR_RETURN(const double largest, LargestFinite(ctx, a, complain));
  const int most = Dispatch(a.type(), [&]<Scalar T>() {
    return static_cast<int>(reach * std::numeric_limits<Real<T>>::max_exponent);
  });
  return largest == 0 ? 1 : std::ldexp(1.0, std::clamp(-std::ilogb(largest), -most, most));
}

bool SquaresInRange(std::span<const double> norms, ScalarType type) {
  const CholeskyLimits limits(type);
  return std::ranges::all_of(norms, [&](double norm) {
    return norm == 0 || (norm * norm >= limits.min_square && norm * norm <= limits.max_square);
  });
}

}  // namespace tilewise
