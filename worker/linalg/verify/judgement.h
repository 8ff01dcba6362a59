// Turns what probes find into a residual or an error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "worker/linalg/verify/vectors.h"

namespace tilewise::verify {

// Equal on all ranks.
struct Finding {
  double ratio = 0;   // of an error to the size that rounding is relative to
  std::string place;  // such as "row 3"
};

struct Input {
  std::string_view name;
  Factor matrix;
};

struct Tolerance {
  // For a result of `type` whose error may grow as that of a sum of so many terms.
  Tolerance(ScalarType type, double roundoff, Index terms);

  double roundoff;
  double limit;  // in units of the roundoff
};

// For QR of an m×n matrix or of its adjoint, whose long sums are compensated in single precision.
// A column passes through several, so that equal terms reach half an ε for each.
Tolerance QrTolerance(Context& ctx, ScalarType type, double roundoff, Shape shape);

// Collective. `measure` takes a scale for its probes, and is called again with a smaller one if
// they overflow. `inputs` are only read then.
absl::StatusOr<double> Judge(Context& ctx, const Tolerance& tolerance,
                             const std::vector<Input>& inputs,
                             absl::FunctionRef<absl::StatusOr<Finding>(double)> measure);

}  // namespace tilewise::verify
