// One block I − V·T·Vᴴ of Householder reflectors, applied to a rank's part of a matrix.
#pragma once

#include "absl/status/status.h"
#include "worker/linalg/context.h"

namespace tilewise {

// This rank's rows of V, with every entry explicit. They come in two parts, so that all but the
// triangle can stay where geqrf left it. It owns nothing.
struct BlockVectors {
  ConstView head;
  ConstView tail;
  Axis rows;
};

// target = op(H)·source or source·op(H), with H = I − V·T·Vᴴ. The side of `source` that H acts on
// is dealt as V's rows are. `target` may be `source`. Collective among the ranks that share V's
// rows.
struct BlockUpdate {
  Side side;
  Op op;
  ConstView source;
  View target;
  bool zero_beside_tail = false;  // true of the source, which saves half of the work
};

absl::Status ApplyBlock(Context& ctx, const BlockVectors& v, ConstView t,
                        const BlockUpdate& update);

// `product` (packed) = Vᴴ·C, summed over the ranks that share V's rows. C is given as V is.
absl::Status InnerProducts(Context& ctx, const BlockVectors& v, const BlockVectors& c,
                           View product);

// C = op(A)·op(B) on this rank. Long sums in single precision are compensated, so that their error
// does not grow with their length.
absl::Status LongProduct(Context& ctx, Op op_a, Op op_b, ConstView a, ConstView b, View c);

}  // namespace tilewise
