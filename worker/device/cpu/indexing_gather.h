// IndexKernels::Gather on the CPU, which does not conjugate.
#pragma once

#include "worker/device/index_arguments.h"

namespace tilewise::indexing {

void GatherOnCpu(const Strided& from, const Chosen& chosen, View to);

}  // namespace tilewise::indexing
