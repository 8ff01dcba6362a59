// A little device memory, through which the threads of one kernel talk.
#pragma once

#include "worker/device/cuda/launch_factors.h"
#include "worker/device/cuda/stream.h"

namespace tilewise {

// For kernels on one stream. It is allocated at its first use.
class Board {
 public:
  explicit Board(CudaStream& stream) : stream_(stream) {}

  // Null if that has failed the stream.
  void* get() {
    if (!memory_) {
      stream_.gpu().Select();
      void* memory = nullptr;
      stream_.Check("cudaMalloc", cudaMalloc(&memory, gpu::kBoardBytes));
      memory_.reset(memory);
    }
    return memory_.get();
  }

 private:
  CudaStream& stream_;
  Owned<void*, cudaFree> memory_;
};

}  // namespace tilewise
