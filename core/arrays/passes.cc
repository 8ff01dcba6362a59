#include "core/arrays/passes.h"

#include <algorithm>

namespace tilewise {
namespace {

constexpr Index kGatheredElements = Index{1} << 21;

struct Slicing {
  Index max_results;  // of all slices of all lines: enough to keep the device busy
  Index min_length;
  Index max_slices;
};
// By whether the device has many lanes, and by whether the terms are adjacent.
constexpr Slicing kSlicings[2][2] = {{{1 << 16, 256, 64}, {256, 1 << 14, 256}},
                                     {{1 << 20, 32, 1 << 20}, {1 << 13, 1 << 13, 1 << 13}}};

// Each round of slices has at most half the results of the one before.
Index SlicesWorkspace(const Distribution& a, const DeviceProfile& device) {
  const Slicing& finest = kSlicings[device.lanes > 1][0];
  return 2 * std::min(finest.max_results, a.MaxLocalShape().elements() / finest.min_length);
}

}  // namespace

Distribution BroadcastOver(const Distribution& to, Shape shape) {
  const auto along = [](const Axis& axis, Index size) {
    return size == axis.size ? axis : axis.Sub(0, size).Replicated();
  };
  return {along(to.rows, shape.rows), along(to.cols, shape.cols)};
}

Cost HoldingCost(const Distribution& operand, const Distribution& wanted) {
  if (Aligned(operand, wanted)) return {};
  const Cost copy = CopyCost(operand, wanted);
  return {copy.received, copy.workspace + wanted.MaxLocalShape().elements()};
}

CopyStrategy ChoosePass(std::span<const PassOperand> operands, const Distribution& to,
                        const DeviceProfile& device) {
  if (to.shape().empty()) return {};
  CopyStrategy pass = ChooseCopyStrategy(to, to);
  // Bounds the time between two chances to cancel when nothing travels.
  const Index most = device.Tuned(Index{1} << 26, Index{1} << 32);
  while (pass.panel_width < Extent(to.shape(), pass.cut) &&
         LargestPanel(to, pass.cut, 2 * pass.panel_width) <= most) {
    pass.panel_width *= 2;
  }
  const auto travels = [&](const Distribution& operand) {
    return operand.shape() == to.shape() && !Aligned(operand, to);
  };
  for (const auto& [type, operand] : operands) {
    if (!travels(operand)) continue;
    pass.panel_width = std::min(pass.panel_width, ChooseCopyStrategy(operand, to).panel_width);
  }
  for (const auto& [type, operand] : operands) {
    // A rank that wants all of a replicated operand reads it in place.
    if (travels(operand) && HeldWhole(operand) && to.MaxLocalShape() == to.shape()) continue;
    // The panel in use and the next, with that one's packed and unpacked pieces.
    const Cost cost = travels(operand) ? Cost{CopyCost(operand, to).received,
                                              3 * LargestPanel(to, pass.cut, pass.panel_width) +
                                                  LargestPanel(operand, pass.cut, pass.panel_width)}
                                       : HoldingCost(operand, BroadcastOver(to, operand.shape()));
    pass.cost.received += cost.received * SizeOf(type);
    pass.cost.workspace += cost.workspace * SizeOf(type);
  }
  return pass;
}

Distribution MeetingPlace(std::span<const PassOperand> operands, Shape shape,
                          const PoolShape& pool) {
  const Distribution* best = nullptr;
  for (const auto& [type, operand] : operands) {
    if (operand.shape() != shape) continue;
    if (best == nullptr || operand.copies() < best->copies()) best = &operand;
  }
  return best != nullptr ? *best : pool.Distribute(shape, pool.ChooseLayout(shape));
}

Index PanelCount(const CopyStrategy& pass, Shape shape) {
  return shape.empty() ? 0 : CeilDiv(Extent(shape, pass.cut), pass.panel_width);
}

Rect DiagonalSquare(Shape shape, Index offset) {
  offset = std::clamp(offset, -shape.rows, shape.cols);
  const Index row = std::max<Index>(0, -offset);
  const Index col = std::max<Index>(0, offset);
  const Index length = std::min(shape.rows - row, shape.cols - col);
  return {row, col, length, length};
}

Index Slices(Index lines, Index length, bool adjacent, const DeviceProfile& device) {
  const Slicing& slicing = kSlicings[device.lanes > 1][adjacent];
  return std::clamp<Index>(std::min(slicing.max_results / lines, length / slicing.min_length), 1,
                           slicing.max_slices);
}

Cost TotalCost(const Distribution& a, const DeviceProfile& device) {
  const Shape local = a.MaxLocalShape();
  const Index parts = a.rows.parts() * a.cols.parts();
  // A window is first reduced to a vector. Each part's total arrives, and is put in its place.
  return {parts - 1, SlicesWorkspace(a, device) + std::min(local.rows, local.cols) + 3 * parts + 2};
}

Index GatheredRows(const Distribution& a) { return CeilDiv(kGatheredElements, a.cols.parts()); }

Cost GatherCost(const Distribution& a, const Distribution& to) {
  const Index parts = a.cols.parts();
  const Index width = GatheredRows(a);
  const Index sent = LargestPanel(ColumnBeside(a), Cut::kRows, width);
  const Index gathered = parts * LargestPanel(to, Cut::kRows, width);
  const Index senders = Aligned(a.rows, to.rows) || a.rows.parts() == 1 ? parts - 1 : parts;
  return {senders * to.rows.MaxLocalSize(), 2 * sent + 2 * gathered};
}

Cost RowReductionCost(const Distribution& a, const Distribution& to, const DeviceProfile& device) {
  const Cost slices{0, SlicesWorkspace(a, device)};
  if (a.cols.parts() == 1 && Aligned(ColumnBeside(a), to)) return slices;
  const Cost gather = GatherCost(a, to);
  return {gather.received, a.rows.MaxLocalSize() + std::max(gather.workspace, slices.workspace)};
}

}  // namespace tilewise
