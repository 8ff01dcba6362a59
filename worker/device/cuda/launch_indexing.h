// Launches the kernels of index_kernels.h. Those that sort return CUB's errors.
#pragma once

#include <cuda_runtime_api.h>

#include "core/distribution.h"
#include "worker/device/index_arguments.h"

namespace tilewise::gpu {

void Enumerate(cudaStream_t stream, const indexing::Selection& slice, const GlobalIndices& indices,
               View to);
// `first` holds −1.
void FindOutside(cudaStream_t stream, const indexing::Selection& list, View first);
void Locate(cudaStream_t stream, const indexing::Selection& selection, const Axis& axis,
            View owners, View locals);
void Gather(cudaStream_t stream, const Strided& from, const indexing::Chosen& chosen, View to);
void Search(cudaStream_t stream, const indexing::Searching& how, const Strided& sorted,
            Index length, const Strided& values, View to);

void Scan(cudaStream_t stream, const indexing::Scanning& how, const Strided& from, ConstView before,
          View to, View work);
void FindNonzero(cudaStream_t stream, ConstView from, Index first, View positions, View count,
                 View work);

cudaError_t Sort(cudaStream_t stream, const indexing::Sorting& how, const Strided& from,
                 View values, View positions, View work);
cudaError_t Scatter(cudaStream_t stream, const Strided& values, const indexing::Chosen& chosen,
                    bool accumulate, View to, View work);

}  // namespace tilewise::gpu
