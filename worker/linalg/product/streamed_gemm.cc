#include "worker/linalg/product/streamed_gemm.h"

#include <algorithm>

#include "core/status_macros.h"
#include "worker/linalg/panel_pairs.h"
#include "worker/linalg/product/gemm.h"
#include "worker/linalg/window_buffers.h"

namespace tilewise {

absl::Status StreamedGemm(Context& ctx, ProductSizes window, Stationary stationary,
                          Index panel_width, Coefficient alpha, const Operand& a, const Operand& b,
                          Coefficient beta, const DistView& c) {
  const std::vector<Rect> rects = Windows(c.shape(), {window.m, window.n});
  const Index k = a.shape().cols;
  const Index depths = CeilDiv(k, window.k);
  const Index turns = std::ssize(rects) * depths;
  const auto factors = [&](Index turn) {
    const Rect rect = rects[turn / depths];
    const Index first = turn % depths * window.k;
    const Index depth = std::min(window.k, k - first);
    return std::pair(a.Sub({rect.row, first, rect.rows, depth}).matrix,
                     b.Sub({first, rect.col, depth, rect.cols}).matrix);
  };
  const auto open = [&](const ConstDistView& largest) {
    return WindowBuffers::Open(ctx, c.type(), largest.local.shape().elements());
  };
  ASSIGN_OR_RETURN(WindowBuffers left, open(factors(0).first));
  ASSIGN_OR_RETURN(WindowBuffers right, open(factors(0).second));
  ASSIGN_OR_RETURN(WindowBuffers results, open(c.Sub(rects[0])));
  const auto start = [&](Index turn) {
    left.Start(factors(turn).first);
    right.Start(factors(turn).second);
  };

  start(0);
  results.Start(c.Sub(rects[0]), beta != 0.0);
  for (Index index = 0, turn = 0; index < std::ssize(rects); ++index) {
    const DistView result = results.Next();
    if (index + 1 < std::ssize(rects)) results.Start(c.Sub(rects[index + 1]), beta != 0.0);
    for (Index depth = 0; depth < depths; ++depth) {
      ctx.BeginPart(turn, turns);
      const Operand a_window{left.Next(), a.op};
      const Operand b_window{right.Next(), b.op};
      if (++turn < turns) start(turn);
      RETURN_IF_ERROR(Gemm(ctx, stationary, panel_width, alpha, a_window, b_window,
                           depth == 0 ? beta : 1, result));
    }
    results.Return(c.Sub(rects[index]));
  }
  return results.Finish();
}

}  // namespace tilewise
