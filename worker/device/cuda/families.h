// The kernel families of a CUDA stream, one source file each. The stream owns them.
#pragma once

#include <memory>

#include "worker/device/cuda/stream.h"
#include "worker/device/kernels.h"

namespace tilewise {

std::unique_ptr<TransferKernels> NewCudaTransfers(CudaStream& stream);
std::unique_ptr<ElementKernels> NewCudaElements(CudaStream& stream);
std::unique_ptr<CyclicKernels> NewCudaCyclic(CudaStream& stream);
std::unique_ptr<BlasKernels> NewCudaBlas(CudaStream& stream);
std::unique_ptr<AccuracyKernels> NewCudaAccuracy(CudaStream& stream);
std::unique_ptr<LapackKernels> NewCudaLapack(CudaStream& stream);
std::unique_ptr<ArrayKernels> NewCudaArrays(CudaStream& stream);
std::unique_ptr<FactorKernels> NewCudaFactors(CudaStream& stream);
std::unique_ptr<IndexKernels> NewCudaIndexing(CudaStream& stream);
std::unique_ptr<SpectralKernels> NewCudaSpectral(CudaStream& stream);
// Null where the profile has no exact products.
std::unique_ptr<TensorKernels> NewCudaTensor(CudaStream& stream);

}  // namespace tilewise
