// Queues element-wise kernels on the current GPU. No view is empty. cudaGetLastError tells whether
// the launch failed.
#pragma once

#include <cuda_runtime_api.h>

#include <span>

#include "core/distribution.h"
#include "core/view.h"

namespace tilewise::gpu {

// to = α·f(from) + β·to, where f transposes, conjugates, does both or does neither.
struct Update {
  Coefficient alpha = 1;
  Coefficient beta = 0;
  bool transpose = false;
  bool conjugate = false;
};

void Fill(cudaStream_t stream, Coefficient value, View to);
void Axpby(cudaStream_t stream, Update update, ConstView from, View to);
void CopyRuns(cudaStream_t stream, ConstView from, View to, std::span<const Run> rows,
              std::span<const Run> cols, bool accumulate);

}  // namespace tilewise::gpu
