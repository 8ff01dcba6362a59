// Reads and writes diagonals.
#pragma once

#include "absl/status/status.h"
#include "worker/device/array_kernels.h"
#include "worker/linalg/context.h"

namespace tilewise {

// aᵢᵢ = program(aᵢᵢ). Needs no communication and no workspace.
void UpdateDiagonal(Context& ctx, const Program& program, const DistView& a);

// The others are collective.

// The square `to` gets a row or a column on its diagonal, and zeros elsewhere.
absl::Status MakeDiagonal(Context& ctx, const Operand& vector, const DistView& to);

// to[i] = the i-th element of the diagonal `offset`. `to` is a whole matrix of one column.
absl::Status TakeDiagonal(Context& ctx, const Operand& a, Index offset, const DistView& to);

// `to` is 1×1.
absl::Status Trace(Context& ctx, const Operand& a, const DistView& to);

}  // namespace tilewise
