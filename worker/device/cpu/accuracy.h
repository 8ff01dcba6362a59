// Kernels for norms, condition estimates and iterative refinement on the host.
#pragma once

#include "worker/device/accuracy_kernels.h"
#include "worker/device/cpu/probes.h"

namespace tilewise {

class CpuAccuracy final : public AccuracyKernels {
 public:
  using AccuracyKernels::AccuracyKernels;

  void SumSquares(ConstView a, View sums) override;
  void DivideColumns(ConstView divisors, View a) override;
  void DoubledProduct(Op op, ConstView a, ConstView x, View terms) override;
  verify::ProbeKernels& probes() override { return probes_; }

 private:
  verify::CpuProbes probes_{stream()};
};

}  // namespace tilewise
