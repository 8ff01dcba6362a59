#include "worker/linalg/arrays/pass.h"

#include <algorithm>
#include <array>
#include <optional>

#include "core/status_macros.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/panel_stream.h"
#include "worker/linalg/transfer.h"

namespace tilewise {

absl::Status ForEachPanel(Context& ctx, Shape shape, Cut cut, Index width,
                          absl::FunctionRef<absl::Status(Rect)> visit) {
  const Index extent = shape.empty() ? 0 : Extent(shape, cut);
  for (Index first = 0; first < extent; first += width) {
    if (first > 0) {
      RETURN_IF_ERROR(ctx.Checkpoint(static_cast<double>(first) / static_cast<double>(extent)));
    }
    RETURN_IF_ERROR(visit(PanelRect(shape, cut, first, std::min(width, extent - first))));
  }
  return ctx.stream().status();
}

Shape Computed::shape() const {
  Shape result{1, 1};
  for (const Operand& operand : operands) {
    if (operand.shape().rows != 1) result.rows = operand.shape().rows;
    if (operand.shape().cols != 1) result.cols = operand.shape().cols;
  }
  return result;
}

std::vector<PassOperand> Computed::PassOperands() const {
  std::vector<PassOperand> result;
  result.reserve(operands.size());
  for (const Operand& operand : operands)
    result.push_back({operand.type(), operand.distribution()});
  return result;
}

absl::Status ForEachPanel(Context& ctx, const Computed& computed, const Distribution& over,
                          const CopyStrategy& pass,
                          absl::FunctionRef<absl::Status(Rect, const Elements&)> visit) {
  if (over.shape().empty()) return absl::OkStatus();
  const std::span<const Operand> operands = computed.operands;
  std::array<std::optional<PanelStream>, kMaxInputs> streams;
  std::array<std::optional<Broadcast>, kMaxInputs> resting;
  for (size_t k = 0; k < operands.size(); ++k) {
    if (operands[k].shape() == over.shape() && !Aligned(operands[k].distribution(), over)) {
      streams[k].emplace(ctx, operands[k], over, pass.cut, pass.panel_width);
    } else {
      ASSIGN_OR_RETURN(resting[k], Broadcast::Over(ctx, operands[k], over));
    }
  }
  return ForEachPanel(ctx, over.shape(), pass.cut, pass.panel_width,
                      [&](Rect rect) -> absl::Status {
                        const Rect mine = over.LocalRect(rect, ctx.rank());
                        Elements elements{&computed.program, mine.shape(), operands.size()};
                        for (size_t k = 0; k < operands.size(); ++k) {
                          if (streams[k]) {
                            ASSIGN_OR_RETURN(const Panel panel, streams[k]->Next());
                            elements.slots[k] = Strided::Of(panel.local, panel.op);
                          } else if (!mine.empty()) {
                            elements.slots[k] = resting[k]->local.From(mine.row, mine.col);
                          }
                        }
                        return visit(mine, elements);
                      });
}

absl::StatusOr<Broadcast> Broadcast::Over(Context& ctx, const Operand& operand,
                                          const Distribution& to) {
  const Distribution wanted = BroadcastOver(to, operand.shape());
  Broadcast result{{}, Strided::Of(operand.matrix.local, operand.op)};
  if (Aligned(operand.distribution(), wanted)) return result;
  ASSIGN_OR_RETURN(result.copy, ctx.Allocate(operand.type(), wanted));
  RETURN_IF_ERROR(Copy(ctx, operand, result.copy.view()));
  result.local = Strided::Of(result.copy.local());
  return result;
}

absl::StatusOr<Scratch> GatherParts(Context& ctx, const Distribution& a, ConstView mine,
                                    const Distribution& to) {
  const Index parts = a.cols.parts();
  const Axis one_each{parts, 1, a.cols.spread, a.grid()};
  const Axis all_to_first{parts, parts, to.cols.spread, a.grid()};
  ASSIGN_OR_RETURN(Scratch gathered, ctx.Allocate(mine.type, Distribution{to.rows, all_to_first}));
  RETURN_IF_ERROR(Redistribute(ctx, {{a.rows, one_each}, ctx.rank(), mine}, gathered.view()));
  return gathered;
}

}  // namespace tilewise
