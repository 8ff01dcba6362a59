// HostSvd by LAPACK.
#pragma once

#include "absl/status/status.h"
#include "worker/device/host_svd.h"

namespace tilewise {

// Divide and conquer (gesdd), and QR iteration in the rare case that it does not converge.
absl::Status LapackSvd(const SquareSvd& problem);

// QR iteration (gesvd) alone, which is several times slower.
absl::Status LapackSvdByIteration(const SquareSvd& problem);

}  // namespace tilewise
