// The QR kernels on OpenBLAS and its LAPACK.
#pragma once

#include <memory>

#include "worker/device/lapack.h"
#include "worker/device/stream.h"

namespace tilewise {

// `stream` owns the result.
std::unique_ptr<LapackKernels> NewCpuLapack(Stream& stream);

}  // namespace tilewise
