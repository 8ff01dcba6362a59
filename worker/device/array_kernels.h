// The local kernels that create, combine and reduce elements: Stream::arrays().
#pragma once

namespace tilewise {

class ArrayKernels {
 public:
  virtual ~ArrayKernels() = default;
};

}  // namespace tilewise
