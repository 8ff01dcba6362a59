#include "worker/linalg/spectral/hermitian.h"

#include "core/cost/panels.h"
#include "core/spectral/eigh_blocking.h"
#include "core/status_macros.h"
#include "worker/device/factor_kernels.h"
#include "worker/linalg/copy.h"

namespace tilewise {
namespace {

// A square of at least two blocks, cut after a whole number of them.
struct Halves {
  explicit Halves(const DistView& a)
      : head(CeilDiv(a.shape().rows, 2 * a.distribution.rows.block) * a.distribution.rows.block),
        tail(a.shape().rows - head),
        top(a.Sub({0, 0, head, head})),
        below(a.Sub({head, 0, tail, head})),
        beside(a.Sub({0, head, head, tail})),
        bottom(a.Sub({head, head, tail, tail})) {}

  absl::Status Mirror(Context& ctx) const { return Copy(ctx, {below, Op::kAdjoint}, beside); }

  Index head;
  Index tail;
  DistView top;
  DistView below;
  DistView beside;
  DistView bottom;
};

}  // namespace

absl::Status MirrorLower(Context& ctx, const DistView& a) {
  if (HeldWhole(a.distribution) || a.shape().rows <= a.distribution.rows.block) {
    if (!a.local.empty()) ctx.stream().factors().Mirror(Op::kAdjoint, a.local);
    return ctx.stream().status();
  }
  const Halves halves(a);
  RETURN_IF_ERROR(MirrorLower(ctx, halves.top));
  RETURN_IF_ERROR(halves.Mirror(ctx));
  return MirrorLower(ctx, halves.bottom);
}

absl::Status SubtractHermitian(Context& ctx, const ConstDistView& left, ConstView right,
                               const DistView& a) {
  if (a.shape().rows <= LargestFullUpdate(ctx.pool())) {
    ctx.stream().Gemm(Op::kNone, Op::kAdjoint, -1, left.local, right, 1, a.local);
    return ctx.stream().status();
  }
  const Halves halves(a);
  const ConstDistView left_head = left.Sub({0, 0, halves.head, right.cols});
  const ConstDistView left_tail = left.Sub({halves.head, 0, halves.tail, right.cols});
  const ConstView right_head = right.Rows(0, halves.head);
  RETURN_IF_ERROR(SubtractHermitian(ctx, left_head, right_head, halves.top));
  ctx.stream().Gemm(Op::kNone, Op::kAdjoint, -1, left_tail.local, right_head, 1,
                    halves.below.local);
  RETURN_IF_ERROR(
      SubtractHermitian(ctx, left_tail, right.Rows(halves.head, halves.tail), halves.bottom));
  return halves.Mirror(ctx);
}

}  // namespace tilewise
