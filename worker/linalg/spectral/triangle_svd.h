// The SVD of the triangle that a QR factorization leaves. Collective, and the errors are agreed.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/spectral/svd_choice.h"
#include "worker/device/host_svd.h"
#include "worker/linalg/context.h"

namespace tilewise {

struct SvdSolver {
  SvdStrategy strategy;
  HostSvd host_svd = nullptr;  // for SvdMethod::kDirect
};

// R = U·diag(s)·Vᴴ
struct TriangleSvd {
  std::vector<double> s;  // descending, and equal on all ranks
  // In the TriangleLayout, if the vectors are wanted.
  Scratch u;
  Scratch v;
};

// R is finite, and on top of `factored`, which has a column. Costs TriangleSvdCost.
absl::StatusOr<TriangleSvd> DecomposeTriangle(Context& ctx, const SvdSolver& solver,
                                              const Operand& factored, bool vectors);

// to = `from`, cut or padded with zeros.
absl::Status PlaceOnTop(Context& ctx, const Operand& from, const DistView& to);

// An error if the type cannot hold this singular value.
absl::Status RequireRepresentable(Context& ctx, double value, ScalarType type);

}  // namespace tilewise
