// The large local products of Cholesky, LU and the Gram product. All of them pass through here.
#pragma once

#include <limits>

#include "worker/linalg/panel_stream.h"

namespace tilewise {

// C = α·left·right + β·C, where a rank holds `left` for its rows of C and `right` for its columns.
struct Update {
  Coefficient alpha = 1;
  Panel left;
  Panel right;
  Coefficient beta = 1;
  DistView c;

  // The same update of a part of C.
  Update Sub(Rect rect) const;
};

// Only the main stream leaves native arithmetic.
void ApplyUpdate(Context& ctx, Stream& stream, const Update& update);

// Touches only the lower triangle. C is a square on the diagonal of a whole matrix, and `right` is
// `left` transposed. If that is the adjoint, α and β are real. A triangle that one rank holds
// is emulated whole, or else split at its blocks until its order is at most `max_triangle`, and
// while its square parts would leave native arithmetic.
void ApplyLowerUpdate(Context& ctx, Stream& stream, const Update& update,
                      Index max_triangle = std::numeric_limits<Index>::max());

}  // namespace tilewise
