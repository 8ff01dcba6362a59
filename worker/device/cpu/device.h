// The host's cores and memory as a Device, with OpenBLAS for its kernels.
#pragma once

#include <cstdint>
#include <memory>

#include "worker/device/cpu/host.h"
#include "worker/device/device.h"

namespace tilewise {

// For the default kernels of another device's stream.
std::unique_ptr<Stream> NewCpuStream();

// `threads` applies to the whole process. `max_blas_size` is at least 1 and fits in 32 bits.
std::unique_ptr<Device> OpenCpuDevice(const HostResources& host, int threads, int64_t memory_limit,
                                      Index max_blas_size);

}  // namespace tilewise
