// The vendor's LAPACK on one stream: cuSOLVER or rocSOLVER.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "worker/device/cuda/stream.h"

namespace tilewise {

// The routines read the lower triangle. `info` is in device memory, and gets what LAPACK returns.
class Solver {
 public:
  virtual ~Solver() = default;

  virtual absl::Status Potrf(View square, int* info) = 0;

  virtual absl::StatusOr<int64_t> SyevdBytes(View a, bool vectors, View w) = 0;
  // `workspace` has SyevdBytes. Synchronize the stream before the next call.
  virtual absl::Status Syevd(View a, bool vectors, View w, std::byte* workspace, int* info) = 0;
};

// The library starts at the first call, because most streams never need it.
std::unique_ptr<Solver> NewSolver(CudaStream& stream);

}  // namespace tilewise
