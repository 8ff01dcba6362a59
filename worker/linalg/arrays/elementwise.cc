#include "worker/linalg/arrays/elementwise.h"

#include <algorithm>

#include "core/status_macros.h"
#include "worker/linalg/arrays/positions.h"

namespace tilewise {

absl::Status Evaluate(Context& ctx, const Computed& computed, const DistView& to) {
  const CopyStrategy pass = ChoosePass(computed.PassOperands(), to.distribution, ctx.pool().device);
  return ForEachPanel(ctx, computed, to.distribution, pass,
                      [&](Rect mine, const Elements& elements) {
                        ctx.stream().arrays().Evaluate(elements, to.local.Sub(mine));
                        return absl::OkStatus();
                      });
}

absl::Status DrawRandom(Context& ctx, uint64_t seed, RandomDistribution distribution,
                        const DistView& to) {
  const CopyStrategy pass = ChoosePass({}, to.distribution, ctx.pool().device);
  return ForEachPanel(ctx, to.shape(), pass.cut, pass.panel_width, [&](Rect rect) {
    ctx.stream().arrays().Random(seed, distribution, PositionsOf(to.distribution, rect, to.rank),
                                 to.Sub(rect).local);
    return absl::OkStatus();
  });
}

absl::Status KeepBand(Context& ctx, Band band, const Operand& a, const DistView& to) {
  band.offset = std::clamp(band.offset, -to.shape().rows, to.shape().cols);
  ConstView from = a.matrix.local;
  if (a.op != Op::kNone || !Aligned(a.distribution(), to.distribution)) {
    RETURN_IF_ERROR(Evaluate(ctx, {Program::Converting(a.type(), a.type()), {&a, 1}}, to));
    from = to.local;
  }
  ctx.stream().arrays().KeepBand(band, PositionsOf(to.distribution, Whole(to.shape()), to.rank),
                                 from, to.local);
  return ctx.stream().status();
}

}  // namespace tilewise
