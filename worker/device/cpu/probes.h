// ProbeKernels on the host.
#pragma once

#include "worker/device/probe_kernels.h"

namespace tilewise::verify {

class CpuProbes final : public ProbeKernels {
 public:
  using ProbeKernels::ProbeKernels;

  void FillProbe(GlobalIndices indices, double scale, View x) override;
  void AddProduct(Coefficient alpha, const Piece& a, ConstView x, View y) override;
  void AddRowSquares(const Piece& a, ConstView x, View y) override;
  void FindWorst(ConstView y, View worst) override;
};

}  // namespace tilewise::verify
