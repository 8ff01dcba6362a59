// ArrayKernels::Reduce on the CPU.
#pragma once

#include "worker/device/array_kernels.h"

namespace tilewise {

void ReduceOnCpu(LineReduction how, const Elements& terms, View to);

}  // namespace tilewise
