// ArrayKernels on the CPU. Its larger kernels have a source file each.
#pragma once

#include "worker/device/array_kernels.h"

namespace tilewise {

class CpuArrays final : public ArrayKernels {
 public:
  void Random(uint64_t seed, RandomDistribution distribution, const Positions& positions,
              View to) override;
  void KeepBand(Band band, const Positions& positions, ConstView from, View to) override;
  void Reduce(LineReduction how, ConstView a, ConstView b, View to) override;

 private:
  void RunEvaluate(const Formula& formula, const Strided& a, const Strided& b, View to) override;
};

}  // namespace tilewise
