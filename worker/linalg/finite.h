// Finds NaN and infinity in a distributed matrix.
#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Collective. The largest magnitude of a real or imaginary part or, agreed, the error that
// `complain` gives for an entry that is not finite. Its workspace is one float64.
absl::StatusOr<double> LargestFinite(Context& ctx, const ConstDistView& a,
                                     absl::FunctionRef<absl::Status(Rect)> complain);

// The same with NotFiniteError.
absl::StatusOr<double> LargestFinite(Context& ctx, const Operand& a, std::string_view name,
                                     std::string_view advice);

// "A has NaN or infinity at row 3, column 4 (counting from 0); " and the advice.
absl::Status NotFiniteError(std::string_view name, Rect entry, std::string_view advice);

}  // namespace tilewise
