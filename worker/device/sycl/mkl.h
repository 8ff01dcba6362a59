// The routines of oneMKL's LAPACK that the kernels use. Only mkl.cc reads its large headers.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "worker/device/sycl/stream.h"

namespace tilewise::on_sycl {

// "oneMKL 2025.3.0"
std::string MklVersion();

// getrf. `rows` is one int64 column, which counts from 1.
void FactorLu(SyclStream& stream, View a, View rows, Workspace& workspace);

// syevd or heevd, on the lower triangle. SyclStream::TakeBreakdown says whether it converged.
absl::StatusOr<int64_t> EigenWorkspaceBytes(SyclStream& stream, View a, bool vectors);
void SolveEigenproblem(SyclStream& stream, View a, bool vectors, View w, View workspace);

}  // namespace tilewise::on_sycl
