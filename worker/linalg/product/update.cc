#include "worker/linalg/product/update.h"

#include <algorithm>

#include "core/cost/panels.h"
#include "worker/linalg/product/large_product.h"

namespace tilewise {

Update Update::Sub(Rect rect) const {
  const auto [row, col, rows, cols] = c.distribution.LocalRect(rect, c.rank);
  Update part = *this;
  part.left.local = left.op == Op::kNone ? left.local.Rows(row, rows) : left.local.Cols(row, rows);
  part.right.local =
      right.op == Op::kNone ? right.local.Cols(col, cols) : right.local.Rows(col, cols);
  part.c = c.Sub(rect);
  return part;
}

void ApplyUpdate(Context& ctx, Stream& stream, const Update& update) {
  const auto& [alpha, left, right, beta, c] = update;
  if (&stream == &ctx.stream()) {
    return LargeProduct(ctx, left.op, right.op, alpha, left.local, right.local, beta, c.local);
  }
  stream.Gemm(left.op, right.op, alpha, left.local, right.local, beta, c.local);
}

// A rank's part of the triangle is a staircase. Halving it gives a few large products, where one
// for each block column would pack `left` again and again.
void ApplyLowerUpdate(Context& ctx, Stream& stream, const Update& update, Index max_triangle) {
  const auto& [alpha, left, right, beta, c] = update;
  if (c.local.empty()) return;
  const Axis& axis = c.distribution.cols;
  const Index skipped = axis.offset % axis.block;
  const Index blocks = CeilDiv(skipped + axis.size, axis.block);
  if ((blocks == 1 || HeldWhole(c.distribution)) && &stream == &ctx.stream() &&
      EmulateLowerProduct(ctx, left.op, right.op, alpha, left.local, beta, c.local)) {
    return;
  }
  const ProductSizes below{axis.size / 2, axis.size / 2, Apply(left.op, left.local.shape()).cols};
  // A shallow update is bound by memory, at which cuBLAS's rank-k kernels are three times slower.
  if (below.k < 64) max_triangle = std::min<Index>(max_triangle, 2048);
  if (blocks == 1 || (HeldWhole(c.distribution) && axis.size <= max_triangle &&
                      !LeavesNative(ctx, c.type(), below))) {
    return stream.RankK(Uplo::kLower, left.op, right.op, alpha, left.local, beta, c.local);
  }
  const Index head = blocks / 2 * axis.block - skipped;
  const Index tail = axis.size - head;
  ApplyLowerUpdate(ctx, stream, update.Sub({0, 0, head, head}), max_triangle);
  ApplyUpdate(ctx, stream, update.Sub({head, 0, tail, head}));
  ApplyLowerUpdate(ctx, stream, update.Sub({head, head, tail, tail}), max_triangle);
}

}  // namespace tilewise
