// CUDA's runtime in HIP's terms. Each header of this folder stands in for NVIDIA's of the same
// name, and has only what worker/device/cuda and worker/comm/nccl use.
#pragma once

#include <hip/hip_runtime_api.h>

#include "worker/device/hip/last_error.h"

#define cudaDeviceGetStreamPriorityRange hipDeviceGetStreamPriorityRange
#define cudaError_t hipError_t
#define cudaErrorNoDevice hipErrorNoDevice
#define cudaErrorNotReady hipErrorNotReady
#define cudaEvent_t hipEvent_t
#define cudaEventCreate hipEventCreate
#define cudaEventDestroy hipEventDestroy
#define cudaEventElapsedTime hipEventElapsedTime
#define cudaEventQuery hipEventQuery
#define cudaEventRecord hipEventRecord
#define cudaEventSynchronize hipEventSynchronize
#define cudaFree hipFree
#define cudaFreeAsync hipFreeAsync
#define cudaGetDeviceCount hipGetDeviceCount
#define cudaGetDeviceProperties hipGetDeviceProperties
#define cudaGetErrorString hipGetErrorString
#define cudaHostRegister hipHostRegister
#define cudaHostRegisterDefault hipHostRegisterDefault
#define cudaHostUnregister hipHostUnregister
#define cudaMalloc hipMalloc
#define cudaMallocFromPoolAsync hipMallocFromPoolAsync
#define cudaMemAllocationTypePinned hipMemAllocationTypePinned
#define cudaMemcpy2DAsync hipMemcpy2DAsync
#define cudaMemcpyDefault hipMemcpyDefault
#define cudaMemGetInfo hipMemGetInfo
#define cudaMemLocationTypeDevice hipMemLocationTypeDevice
#define cudaMemPool_t hipMemPool_t
#define cudaMemPoolAttrReleaseThreshold hipMemPoolAttrReleaseThreshold
#define cudaMemPoolCreate hipMemPoolCreate
#define cudaMemPoolDestroy hipMemPoolDestroy
#define cudaMemPoolProps hipMemPoolProps
#define cudaMemPoolReuseAllowInternalDependencies hipMemPoolReuseAllowInternalDependencies
#define cudaMemPoolSetAttribute hipMemPoolSetAttribute
#define cudaMemPoolTrimTo hipMemPoolTrimTo
#define cudaStream_t hipStream_t
#define cudaStreamCreateWithPriority hipStreamCreateWithPriority
#define cudaStreamDestroy hipStreamDestroy
#define cudaStreamNonBlocking hipStreamNonBlocking
#define cudaStreamSynchronize hipStreamSynchronize
#define cudaStreamWaitEvent hipStreamWaitEvent
#define cudaSuccess hipSuccess

#define cudaDevAttrMultiProcessorCount hipDeviceAttributeMultiprocessorCount
#define cudaDeviceProp hipDeviceProp_t
#define cudaErrorMemoryAllocation hipErrorOutOfMemory
#define cudaEventWaitDefault 0
#define cudaFreeHost hipHostFree
#define cudaMallocHost(data, bytes) hipHostMalloc(data, bytes, hipHostMallocDefault)

// A kernel may take all the shared memory without asking.
#define cudaFuncSetAttribute(...)

// Callers leave it to cudaGetLastError to tell whether these failed.
#define cudaGetLastError ::tilewise::hip::TakeLastError
#define cudaDeviceGetAttribute(...) ::tilewise::hip::Note(hipDeviceGetAttribute(__VA_ARGS__))
#define cudaGetDevice(...) ::tilewise::hip::Note(hipGetDevice(__VA_ARGS__))
#define cudaLaunchCooperativeKernel(...) \
  ::tilewise::hip::Note(hipLaunchCooperativeKernel(__VA_ARGS__))
#define cudaMemcpyAsync(...) ::tilewise::hip::Note(hipMemcpyAsync(__VA_ARGS__))
#define cudaMemsetAsync(...) ::tilewise::hip::Note(hipMemsetAsync(__VA_ARGS__))
#define cudaSetDevice(...) ::tilewise::hip::Note(hipSetDevice(__VA_ARGS__))
