#include "worker/linalg/spectral/small_factor.h"

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/spectral/layouts.h"
#include "core/status_macros.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/householder/qr.h"

namespace tilewise {
namespace {

// Host memory that has the type and the shape of a view.
struct HostMirror {
  explicit HostMirror(ConstView like)
      : bytes(like.bytes()), view(View::Packed(bytes.data(), like.type, like.shape())) {}

  std::vector<std::byte> bytes;
  View view;
};

// Returns whether the values are still finite.
bool Unscale(double scale, View s) {
  return Dispatch(s.type, [&]<Scalar T>() {
    for (Real<T>& value : std::span(s.as<Real<T>>(), s.rows)) value /= static_cast<Real<T>>(scale);
    return std::isfinite(*s.as<Real<T>>());
  });
}

// `on_device` is in device memory, and its `u` may be its `a`.
absl::Status DecomposeOnHost(Stream& stream, HostSvd host_svd, double scale,
                             const SquareSvd& on_device) {
  const HostMirror a(on_device.a);
  const HostMirror s(on_device.s);
  const HostMirror u(on_device.u);
  const HostMirror vh(on_device.vh);
  stream.CopyToHost(on_device.a, a.view);
  RETURN_IF_ERROR(stream.Synchronize());
  RETURN_IF_ERROR(host_svd({a.view, s.view, u.view, vh.view}));
  if (!Unscale(scale, s.view)) return SingularValueOverflow(a.view.type);
  stream.CopyToDevice(s.view, on_device.s);
  stream.CopyToDevice(u.view, on_device.u);
  stream.CopyToDevice(vh.view, on_device.vh);
  return stream.Synchronize();
}

// output = `from`, cut or padded with zeros.
absl::Status Deliver(Context& ctx, const Operand& from, const DistView& output) {
  const Rect top = Intersect(Whole(from.shape()), Whole(output.shape()));
  if (top.empty()) return absl::OkStatus();
  if (top.shape() != output.shape()) ctx.stream().Fill(0, output.local);
  return Copy(ctx, from.Sub(top), output.Sub(top));
}

}  // namespace

absl::Status DecomposeSmallFactor(Context& ctx, HostSvd host_svd, const ConstDistView& factored,
                                  Op op, double scale, const Triplets& triplets) {
  const Index order = factored.shape().cols;
  const auto allocate = [&](ScalarType type, Index cols) {
    return ctx.Allocate(type, OnFirstRank(ctx.pool(), {order, cols}));
  };
  const Index vectors = triplets.u.shape().empty() ? 0 : order;
  ASSIGN_OR_RETURN(const Scratch r, allocate(factored.type(), order));
  ASSIGN_OR_RETURN(const Scratch s, allocate(RealType(factored.type()), 1));
  ASSIGN_OR_RETURN(const Scratch vh, allocate(factored.type(), vectors));
  const DistView u = r.view().Sub({0, 0, order, vectors});
  RETURN_IF_ERROR(ExtractR(ctx, {factored}, r.view()));
  RETURN_IF_ERROR(ctx.Agree(ctx.rank() > 0
                                ? absl::OkStatus()
                                : DecomposeOnHost(ctx.stream(), host_svd, scale,
                                                  {r.local(), s.local(), u.local, vh.local()})));
  RETURN_IF_ERROR(Deliver(ctx, {s.view()}, triplets.s));
  // Rᴴ = V·diag(s)·Uᴴ
  RETURN_IF_ERROR(Deliver(ctx, {op == Op::kNone ? u : vh.view(), op}, triplets.u));
  return Deliver(ctx, {op == Op::kNone ? vh.view() : u, op}, triplets.vh);
}

absl::Status SingularValueOverflow(ScalarType type) {
  return absl::OutOfRangeError(absl::StrCat("the largest singular value overflows ",
                                            Name(RealType(type)), "; scale the matrix down"));
}

}  // namespace tilewise
