#include "worker/linalg/verify/judgement.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/householder/blocking.h"
#include "core/status_macros.h"

namespace tilewise::verify {
namespace {

// No row of finite numbers overflows on a probe of this scale.
constexpr double kSafeScale = 0x1p-40;
// For the few roundings that do not depend on the length of a sum.
constexpr double kLeastLimit = 32;

absl::Status RequireVerifiable(Context& ctx, const Input& input) {
  ASSIGN_OR_RETURN(const Vector probe, Probe(ctx, input.matrix.distribution().cols, kSafeScale));
  ASSIGN_OR_RETURN(const Vector sums, Times(ctx, 1, input.matrix, probe));
  ASSIGN_OR_RETURN(const Worst worst, WorstEntry(ctx, sums));
  if (std::isfinite(worst.ratio)) return absl::OkStatus();
  return ctx.Agree(absl::InvalidArgumentError(
      absl::StrCat(input.name, " has NaN or infinity in row ", worst.index,
                   " (counting from 0), so the result cannot be verified; leave verify out")));
}

}  // namespace

// Products are rounded once to `roundoff`, and summed in the type's own precision. A complex
// product rounds more often, and Entry::Size understates both of its factors.
Tolerance::Tolerance(ScalarType type, double roundoff, Index terms)
    : roundoff(roundoff),
      limit((IsComplex(type) ? 3 : 1) *
            (kLeastLimit + static_cast<double>(terms) * Epsilon(type) / roundoff)) {}

Tolerance QrTolerance(Context& ctx, ScalarType type, double roundoff, Shape shape) {
  Index length = std::max(shape.rows, shape.cols);
  if (RealType(type) == ScalarType::kFloat32)
    length = std::min(length, LongestPlainSum(ctx.pool()));
  return {type, roundoff, 2 * (length + std::min(shape.rows, shape.cols))};
}

absl::StatusOr<double> Judge(Context& ctx, const Tolerance& tolerance,
                             const std::vector<Input>& inputs,
                             absl::FunctionRef<absl::StatusOr<Finding>(double)> measure) {
  ASSIGN_OR_RETURN(Finding found, measure(1));
  if (!std::isfinite(found.ratio)) {
    for (const Input& input : inputs) RETURN_IF_ERROR(RequireVerifiable(ctx, input));
    ASSIGN_OR_RETURN(found, measure(kSafeScale));
  }
  const double residual = found.ratio / tolerance.roundoff;
  if (residual <= tolerance.limit) return residual;
  const bool finite = std::isfinite(found.ratio);
  return ctx.Agree(absl::InternalError(absl::StrFormat(
      "verification failed: the residual is %s in %s and the limit is %.0f; %s",
      finite ? absl::StrFormat("%.3g", residual) : "NaN", found.place, tolerance.limit,
      finite ? "rounding does not explain that, so run it again and suspect the pool's hardware"
             : "the input is finite, so the result has overflowed or is damaged")));
}

}  // namespace tilewise::verify
