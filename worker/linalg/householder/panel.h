// Householder QR of one panel, by halves.
#pragma once

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"
#include "worker/linalg/householder/qr.h"

namespace tilewise {

// Collective. Factors a panel that is not wide, with its rows dealt to all ranks, in place as geqrf
// does. Every rank gets T, which must come filled with zeros.
absl::StatusOr<QrMethod> FactorPanel(Context& ctx, const DistView& panel, View t);

}  // namespace tilewise
