// ArrayKernels::Random on the CPU.
#pragma once

#include "worker/device/array_kernels.h"

namespace tilewise {

void DrawOnCpu(uint64_t seed, RandomDistribution distribution, const Positions& positions, View to);

}  // namespace tilewise
