// The local kernels of the Hermitian eigensolver: Stream::spectral().
#pragma once

#include "worker/device/stream.h"

namespace tilewise {

class SpectralKernels {
 public:
  explicit SpectralKernels(Stream& stream) : stream_(stream) {}
  virtual ~SpectralKernels() = default;

 protected:
  Stream& stream() const { return stream_; }

 private:
  Stream& stream_;
};

}  // namespace tilewise
