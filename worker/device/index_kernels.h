// The local kernels that choose, move and order elements: Stream::indexing().
#pragma once

#include "worker/device/stream.h"

namespace tilewise {

class IndexKernels {
 public:
  explicit IndexKernels(Stream& stream) : stream_(stream) {}
  virtual ~IndexKernels() = default;

 protected:
  Stream& stream() const { return stream_; }

 private:
  Stream& stream_;
};

}  // namespace tilewise
