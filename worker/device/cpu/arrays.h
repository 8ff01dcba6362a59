// ArrayKernels on the CPU. Its kernels have a source file each.
#pragma once

#include "worker/device/array_kernels.h"

namespace tilewise {

class CpuArrays final : public ArrayKernels {
 public:
  void Random(uint64_t seed, RandomLaw law, const Positions& positions, View to) override;
};

}  // namespace tilewise
