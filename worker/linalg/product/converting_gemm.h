// Products of operands whose types are not the floating type of the result.
#pragma once

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"

namespace tilewise {

// An operand in some type. It is a copy, with the same distribution, only if the type is another.
struct Converted {
  static absl::StatusOr<Converted> To(Context& ctx, ScalarType type, const Operand& operand);

  Scratch copy;
  Operand operand;
};

// C = α·A·B + C, window by window. C's type holds A's and B's. A product of bool or int64 is exact,
// wraps as NumPy's does, and takes no α. Collective. ChooseConvertingGemm gives the cost.
absl::Status ConvertingGemm(Context& ctx, Coefficient alpha, const Operand& a, const Operand& b,
                            const DistView& c);

}  // namespace tilewise
