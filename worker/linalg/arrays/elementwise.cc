#include "worker/linalg/arrays/elementwise.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "core/arrays/passes.h"
#include "core/status_macros.h"
#include "worker/linalg/arrays/pass.h"
#include "worker/linalg/arrays/positions.h"
#include "worker/linalg/panel_stream.h"

namespace tilewise {

absl::Status Evaluate(Context& ctx, const Formula& formula, std::span<const Operand> operands,
                      const DistView& to) {
  if (to.shape().empty()) return absl::OkStatus();
  std::vector<Distribution> distributions;
  for (const Operand& operand : operands) distributions.push_back(operand.distribution());
  const CopyStrategy pass = ChoosePass(distributions, to.distribution, ctx.pool().device);
  std::array<std::optional<PanelStream>, 2> streams;
  std::array<Broadcast, 2> broadcasts;
  for (size_t k = 0; k < operands.size(); ++k) {
    if (operands[k].shape() == to.shape()) {
      streams[k].emplace(ctx, operands[k], to.distribution, pass.cut, pass.panel_width);
    } else {
      ASSIGN_OR_RETURN(broadcasts[k], Broadcast::Over(ctx, operands[k], to.distribution));
    }
  }
  return ForEachPanel(ctx, to.shape(), pass.cut, pass.panel_width, [&](Rect rect) -> absl::Status {
    const Rect mine = to.distribution.LocalRect(rect, to.rank);
    std::array<Strided, 2> inputs;
    for (size_t k = 0; k < operands.size(); ++k) {
      if (streams[k]) {
        ASSIGN_OR_RETURN(const Panel panel, streams[k]->Next());
        inputs[k] = Strided::Of(panel.local, panel.op);
      } else if (!mine.empty()) {
        inputs[k] = broadcasts[k].local.From(mine.row, mine.col);
      }
    }
    ctx.stream().arrays().Evaluate(formula, inputs[0], inputs[1], to.local.Sub(mine));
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
    RETURN_IF_ERROR(Evaluate(ctx, {}, {&a, 1}, to));
    from = to.local;
  }
  ctx.stream().arrays().KeepBand(band, PositionsOf(to.distribution, Whole(to.shape()), to.rank),
                                 from, to.local);
  return ctx.stream().status();
}

}  // namespace tilewise
