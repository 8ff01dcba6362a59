// The local kernels of Cholesky and LU: Stream::factors().
#pragma once

namespace tilewise {

class FactorKernels {
 public:
  virtual ~FactorKernels() = default;
};

}  // namespace tilewise
