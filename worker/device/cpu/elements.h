// Element-wise kernels on the host.
#pragma once

#include "worker/device/kernels.h"

namespace tilewise {

class CpuElements final : public ElementKernels {
 public:
  using ElementKernels::ElementKernels;

  void Fill(Coefficient value, View to) override;
  void Axpby(Coefficient alpha, Op op, ConstView from, Coefficient beta, View to) override;
  void Conjugate(View view) override;
  void CopyRuns(ConstView from, View to, std::span<const Run> rows, std::span<const Run> cols,
                bool accumulate) override;
};

}  // namespace tilewise
