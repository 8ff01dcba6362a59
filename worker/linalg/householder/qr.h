// The distributed QR factorization. Collective.
#pragma once

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"

namespace tilewise {

// The most careful method that any panel needed.
enum class QrMethod { kCholeskyQr, kCholeskyQr2, kShiftedCholeskyQr, kTsqr };

std::string_view Name(QrMethod method);  // "cholesky-qr2"

// A = Q·R in place, for any layout and window: R on and above the diagonal, and the reflectors of
// LAPACK's geqrf below it. With k = min(m, n), every rank gets all of `tau` (k×1) and of
// `block_factors` (BlockFactorsShape). NaN or infinity in A, or an R that overflows, is an agreed
// error. If A has only zeros more than `band` rows below its diagonal, they are skipped. Costs
// QrCost.
absl::StatusOr<QrMethod> Qr(Context& ctx, const DistView& a, View tau, View block_factors,
                            std::optional<Index> band = std::nullopt);

// r = the first rows of `factored`, with zeros below the diagonal. Costs what Copy does.
absl::Status ExtractR(Context& ctx, const Operand& factored, const DistView& r);

}  // namespace tilewise
