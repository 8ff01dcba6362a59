// IndexKernels::Sort on the CPU.
#pragma once

#include "worker/device/index_arguments.h"

namespace tilewise::indexing {

void SortOnCpu(const Sorting& how, const Strided& from, View values, View positions, View work);

}  // namespace tilewise::indexing
