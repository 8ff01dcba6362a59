// Random matrices that are the same on every pool and device.
#pragma once

#include <cstdint>

#include "worker/device/array_kernels.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Each element depends on the seed, the distribution, the type, and its row and column in `to`
// alone. Real and imaginary parts each follow the distribution. Needs no communication and no
// workspace.
void FillRandom(Context& ctx, uint64_t seed, RandomDistribution distribution, const DistView& to);

}  // namespace tilewise
