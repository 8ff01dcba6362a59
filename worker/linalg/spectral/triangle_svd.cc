#include "worker/linalg/spectral/triangle_svd.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/host/host_copy.h"
#include "core/status_macros.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/householder/basis.h"
#include "worker/linalg/householder/qr.h"
#include "worker/linalg/product/gemm.h"
#include "worker/linalg/spectral/eigh.h"
#include "worker/linalg/spectral/polar.h"

namespace tilewise {
namespace {

// A packed matrix in host memory.
struct HostMatrix {
  HostMatrix(ScalarType type, Shape shape)
      : bytes(shape.elements() * SizeOf(type)), view(View::Packed(bytes.data(), type, shape)) {}

  std::vector<std::byte> bytes;
  View view;
};

// `r` becomes U, unless `v` is empty.
absl::Status DecomposeOnHost(Stream& stream, HostSvd host_svd, View r, View v,
                             std::span<double> values) {
  const HostMatrix a(r.type, r.shape());
  const HostMatrix s(RealType(r.type), {r.rows, 1});
  const HostMatrix u(r.type, v.shape());
  const HostMatrix vh(r.type, v.shape());
  stream.CopyToHost(r, a.view);
  RETURN_IF_ERROR(stream.Synchronize());
  RETURN_IF_ERROR(host_svd({a.view, s.view, u.view, vh.view}));
  HostConvert(s.view, View::Packed(values.data(), ScalarType::kFloat64, s.view.shape()));
  if (v.empty()) return absl::OkStatus();
  HostCopy(Op::kAdjoint, vh.view, a.view);
  stream.CopyToDevice(u.view, r);
  stream.CopyToDevice(a.view, v);
  return stream.Synchronize();
}

// Rank 0 computes, so that all ranks get the same bits.
absl::Status ByLapack(Context& ctx, HostSvd host_svd, Scratch r, bool vectors, TriangleSvd& found) {
  if (vectors) {
    ASSIGN_OR_RETURN(found.v, ctx.Allocate(r.local().type, r.view().distribution));
  }
  RETURN_IF_ERROR(ctx.Stage("SVD on the host", 0, 1, [&] {
    return ctx.Agree(ctx.rank() > 0 ? absl::OkStatus()
                                    : DecomposeOnHost(ctx.stream(), host_svd, r.local(),
                                                      found.v.local(), found.s));
  }));
  if (vectors) found.u = std::move(r);
  return ctx.MaxOverRanks(found.s);
}

// U = X·V. Where R is singular, X and so the last columns of U are too short. They belong to
// values that rounding hides, so any columns that are orthogonal to the earlier ones will do.
absl::Status LeftVectors(Context& ctx, PolarFactors polar, TriangleSvd& found) {
  const DistView& v = found.v.view();
  ASSIGN_OR_RETURN(found.u, ctx.Allocate(v.type(), v.distribution));
  RETURN_IF_ERROR(Gemm(ctx, 1, {polar.x.view()}, {v}, 0, found.u.view()));
  if (polar.unitary) return absl::OkStatus();
  polar.x = {};
  ASSIGN_OR_RETURN(Basis basis, Basis::Allocate(ctx, v.type(), v.distribution));
  RETURN_IF_ERROR(basis.Append(found.u.view()));
  RETURN_IF_ERROR(basis.Latest(found.u.view()));
  ASSIGN_OR_RETURN(const std::vector<double> signs, basis.Signs());
  return DivideColumns(ctx, signs, found.u.view());
}

// R = X·H and H = V·diag(s)·Vᴴ (Nakatsukasa and Higham, "Stable and efficient spectral divide and
// conquer algorithms for the symmetric eigenvalue decomposition and the SVD").
absl::Status ByPolar(Context& ctx, EighMethod method, Scratch r, bool vectors, TriangleSvd& found) {
  const ScalarType type = r.local().type;
  const Distribution square = r.view().distribution;
  const Index n = square.rows.size;
  PolarFactors polar;
  RETURN_IF_ERROR(ctx.Stage("polar decomposition", 0, 0.55, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(polar, Polar(ctx, r.view()));
    return absl::OkStatus();
  }));
  r = {};
  RETURN_IF_ERROR(ctx.Stage("eigenproblem", 0.55, 0.95, [&]() -> absl::Status {
    // The eigenvalues of −H ascend as the singular values descend.
    ASSIGN_OR_RETURN(const Scratch negated, ctx.Allocate(type, EighLayout(ctx.pool(), n)));
    RETURN_IF_ERROR(Add(ctx, -1, {polar.h.view()}, 0, negated.view()));
    polar.h = {};
    ASSIGN_OR_RETURN(
        const Scratch w,
        ctx.Allocate(RealType(type), ctx.pool().Distribute({n, 1}, Layout::kReplicated)));
    ASSIGN_OR_RETURN(found.v, ctx.Allocate(type, square.Sub({0, 0, n, vectors ? n : 0})));
    RETURN_IF_ERROR(Eigh(ctx, method, negated.view(), {0, w.view(), found.v.view()}));
    ASSIGN_OR_RETURN(const std::vector<Coefficient> values, Download(ctx, w.local()));
    std::ranges::transform(values, found.s.begin(), [&](Coefficient value) {
      return value.real() >= 0 ? 0 : -value.real() / polar.scale;
    });
    return absl::OkStatus();
  }));
  if (!vectors) return absl::OkStatus();
  return ctx.Stage("singular vectors", 1, 1,
                   [&] { return LeftVectors(ctx, std::move(polar), found); });
}

}  // namespace

absl::StatusOr<TriangleSvd> DecomposeTriangle(Context& ctx, const SvdSolver& solver,
                                              const Operand& factored, bool vectors) {
  const Index order = factored.shape().cols;
  const auto [method, eigh] = solver.strategy;
  ASSIGN_OR_RETURN(Scratch r,
                   ctx.Allocate(factored.type(), TriangleLayout(ctx.pool(), order, method)));
  RETURN_IF_ERROR(ExtractR(ctx, factored, r.view()));
  TriangleSvd found{.s = std::vector<double>(order)};
  RETURN_IF_ERROR(method == SvdMethod::kDirect
                      ? ByLapack(ctx, solver.host_svd, std::move(r), vectors, found)
                      : ByPolar(ctx, eigh, std::move(r), vectors, found));
  RETURN_IF_ERROR(RequireRepresentable(ctx, found.s.front(), factored.type()));
  return found;
}

absl::Status PlaceOnTop(Context& ctx, const Operand& from, const DistView& to) {
  const Rect top = Intersect(Whole(from.shape()), Whole(to.shape()));
  if (top.shape() != to.shape()) ctx.stream().Fill(0, to.local);
  return top.empty() ? absl::OkStatus() : Copy(ctx, from.Sub(top), to.Sub(top));
}

absl::Status RequireRepresentable(Context& ctx, double value, ScalarType type) {
  const double most =
      Dispatch(type, []<Scalar T>() { return double{std::numeric_limits<Real<T>>::max()}; });
  if (value <= most) return absl::OkStatus();
  return ctx.Agree(absl::OutOfRangeError(absl::StrCat(
      "the largest singular value overflows ", Name(RealType(type)), "; scale the matrix down")));
}

}  // namespace tilewise
