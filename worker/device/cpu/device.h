// The host's cores and memory as a Device, with OpenBLAS for its kernels.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "worker/device/cpu/host.h"
#include "worker/device/device.h"

namespace tilewise {

// For the default kernels of another device's stream.
std::unique_ptr<Stream> NewCpuStream();

// Such as "OpenBLAS 0.3.30 (Haswell kernels)".
std::string CpuLibrary();

// For every CPU stream of the process.
void SetCpuThreads(int threads);

// `threads` applies to the whole process. `max_blas_size` is at least 1 and fits in 32 bits.
std::unique_ptr<Device> OpenCpuDevice(const HostResources& host, int threads, int64_t memory_limit,
                                      Index max_blas_size);

}  // namespace tilewise
