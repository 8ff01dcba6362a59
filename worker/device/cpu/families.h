// Kernel families of a CPU stream, which owns them.
#pragma once

#include <memory>

#include "worker/device/stream.h"

namespace tilewise {

std::unique_ptr<ArrayKernels> NewCpuArrays(Stream& stream);
std::unique_ptr<FactorKernels> NewCpuFactors(Stream& stream);
std::unique_ptr<IndexKernels> NewCpuIndexing(Stream& stream);
std::unique_ptr<SpectralKernels> NewCpuSpectral(Stream& stream);
std::unique_ptr<TensorKernels> NewCpuTensor(Stream& stream);

}  // namespace tilewise
