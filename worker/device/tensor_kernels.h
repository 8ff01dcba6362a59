// The local kernels of products in integers and in TensorFloat-32: Stream::tensor().
#pragma once

namespace tilewise {

class TensorKernels {
 public:
  virtual ~TensorKernels() = default;
};

}  // namespace tilewise
