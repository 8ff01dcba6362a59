#include "core/cost/panels.h"

namespace tilewise {
namespace {

constexpr Index kCopyPanelElements = Index{1} << 21;
constexpr Index kMinSlice = 1024;
constexpr Index kSlicesThatFillAGpu = 4096;

// Whether each rank gets every panel in one piece, which then needs no unpacking.
bool ArrivesWhole(const Distribution& from, const Distribution& to, Cut cut, Index width) {
  if (cut == Cut::kRows) return ArrivesWhole(from.Transposed(), to.Transposed(), Cut::kCols, width);
  const bool one_row_owner =
      from.rows.parts() == 1 || (to.rows.parts() % from.rows.parts() == 0 &&
                                 (from.rows.offset - to.rows.offset) % from.rows.block == 0 &&
                                 from.rows.block == to.rows.block);
  const bool one_col_owner =
      from.cols.parts() == 1 || (from.cols.block % width == 0 && from.cols.offset % width == 0);
  return one_row_owner && one_col_owner;
}

}  // namespace

Index Received(const Distribution& from, const Distribution& to) {
  const auto held = [](const Axis& source, const Axis& target) {
    return Aligned(source, target) ? 1.0 : 1.0 / source.parts();
  };
  return static_cast<Index>(static_cast<double>(to.MaxLocalShape().elements()) *
                            (1 - held(from.rows, to.rows) * held(from.cols, to.cols)));
}

// A PanelStream holds the panel in use and the next, with that one's packed and unpacked pieces.
Cost StreamCost(const Distribution& from, const Distribution& to, Cut cut, Index width) {
  if (Aligned(from, to)) return {};
  const Index panel = LargestPanel(to, cut, width);
  const Index panels = Extent(to.shape(), cut) > width ? 2 * panel : panel;
  if (from.copies() == from.grid().ranks()) return {0, panels};
  const Index unpacked = ArrivesWhole(from, to, cut, width) ? 0 : panel;
  return {Received(from, to), panels + LargestPanel(from, cut, width) + unpacked};
}

Index LargestPanel(const Distribution& distribution, Cut cut, Index width) {
  const Axis& along = cut == Cut::kRows ? distribution.rows : distribution.cols;
  const Axis& across = cut == Cut::kRows ? distribution.cols : distribution.rows;
  Axis panel = along.Sub(0, std::min(width, along.size));
  panel.offset = 0;
  return panel.LocalSize(0) * across.MaxLocalSize();
}

CopyStrategy ChooseCopyStrategy(const Distribution& from, const Distribution& to) {
  const Cut cut = to.rows.size > to.cols.size ? Cut::kRows : Cut::kCols;
  const Index extent = std::max<Index>(1, Extent(to.shape(), cut));
  const auto panel = [&](Index width) {
    return std::max(LargestPanel(from, cut, width), LargestPanel(to, cut, width));
  };
  Index width = to.rows.block;
  while (width < extent && panel(2 * width) <= kCopyPanelElements) width *= 2;
  return {cut, width, StreamCost(from, to, cut, width)};
}

Cost TransferCost(const Distribution& from, const Distribution& to, int summands) {
  if (summands == 1 && (Aligned(from, to) || from.copies() == from.grid().ranks())) return {};
  return {summands * Held(to), Held(from) + summands * Held(to)};
}

Index PanelWidthAt(const Distribution& a, Index first, Index widest) {
  const Index width = std::min(widest, a.cols.size - first);
  return HeldWhole(a) ? width : std::min(width, a.cols.block - first % a.cols.block);
}

Index SliceCount(Index length, Index sums) {
  return std::max<Index>(
      1, std::min(length / kMinSlice, kSlicesThatFillAGpu / std::max<Index>(1, sums)));
}

// Three float64 sums for each slice, and one more number.
Cost ColumnsCost(Shape local) {
  return {0, 6 * (local.cols + std::min(kSlicesThatFillAGpu, local.elements() / kMinSlice)) + 2};
}

}  // namespace tilewise
