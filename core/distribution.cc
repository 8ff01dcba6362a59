#include "core/distribution.h"

#include <algorithm>

#include "core/cyclic/history.h"

namespace tilewise {
namespace {

// Matrices up to this size cost less to copy to every rank than to communicate about.
constexpr Index kMaxReplicatedElements = 256 * 256;

// How many indices of [0, end) belong to `part`, with no offset.
Index CountOwned(Index end, Index block, int parts, int part) {
  const Index cycle = block * parts;
  return end / cycle * block + std::clamp<Index>(end % cycle - part * block, 0, block);
}

void Append(std::vector<Run>& runs, Run run) {
  if (!runs.empty() && runs.back().from + runs.back().length == run.from &&
      runs.back().to + runs.back().length == run.to) {
    runs.back().length += run.length;
  } else {
    runs.push_back(run);
  }
}

}  // namespace

Grid Grid::NearSquare(int ranks) {
  int rows = 1;
  for (int divisor = 2; divisor * divisor <= ranks; ++divisor) {
    if (ranks % divisor == 0) rows = divisor;
  }
  return {rows, ranks / rows};
}

Digit Axis::digit() const {
  switch (spread) {
    case Spread::kNone:
      return {1, 1};
    case Spread::kGridRows:
      return {grid.cols, grid.rows};
    case Spread::kGridCols:
      return {1, grid.cols};
    case Spread::kWorld:
      return {1, grid.ranks()};
    case Spread::kDigit:
      return own_digit;
  }
  __builtin_unreachable();
}

Index Axis::LocalBefore(Index index, int part) const {
  return CountOwned(offset + index, block, parts(), part) -
         CountOwned(offset, block, parts(), part);
}

Index Axis::MaxLocalSize() const {
  // The first block may be cut short, so the part after its owner may hold the most.
  return std::max(LocalSize(Owner(0)), LocalSize((Owner(0) + 1) % parts()));
}

Index Axis::GlobalIndex(Index local, int part) const {
  const Index owned = local + CountOwned(offset, block, parts(), part);
  return (owned / block * parts() + part) * block + owned % block - offset;
}

std::vector<Run> Axis::Runs(int part) const { return SharedRuns(Replicated(), 0, *this, part); }

bool Aligned(const Axis& a, const Axis& b) {
  if (a.size != b.size || a.parts() != b.parts()) return false;
  if (a.parts() == 1) return true;
  return a.digit() == b.digit() && a.block == b.block &&
         (a.offset - b.offset) % (a.block * a.parts()) == 0;
}

std::vector<Run> SharedRuns(const Axis& from, int from_part, const Axis& to, int to_part) {
  std::vector<Run> runs;
  // The part's first stretch of indices that ends after `index`, cut to begin no earlier.
  const auto stretch = [](const Axis& axis, int part, Index index) {
    if (axis.parts() == 1) return std::pair(index, axis.size);
    const Index begin = axis.GlobalIndex(axis.LocalBefore(index, part), part);
    return std::pair(begin, begin + axis.block - (axis.offset + begin) % axis.block);
  };
  for (Index index = 0; index < from.size;) {
    const auto [from_begin, from_end] = stretch(from, from_part, index);
    const auto [to_begin, to_end] = stretch(to, to_part, index);
    const Index begin = std::max(from_begin, to_begin);
    const Index end = std::min({from_end, to_end, from.size});
    if (begin < end) {
      Append(runs,
             {from.LocalBefore(begin, from_part), to.LocalBefore(begin, to_part), end - begin});
    }
    index = std::max(begin, end);
  }
  return runs;
}

Index TotalLength(const std::vector<Run>& runs) {
  Index total = 0;
  for (const Run& run : runs) total += run.length;
  return total;
}

Shape Distribution::LocalShape(int rank) const {
  return {rows.LocalSize(rows.PartOf(rank)), cols.LocalSize(cols.PartOf(rank))};
}

Rect Distribution::LocalRect(Rect rect, int rank) const {
  const Shape shape = Sub(rect).LocalShape(rank);
  return {rows.LocalBefore(rect.row, rows.PartOf(rank)),
          cols.LocalBefore(rect.col, cols.PartOf(rank)), shape.rows, shape.cols};
}

// The rank's number without the digits that deal the axes, of which the higher goes first.
int Distribution::CopyOf(int rank) const {
  Digit digits[] = {rows.digit(), cols.digit()};
  if (digits[0].stride < digits[1].stride) std::swap(digits[0], digits[1]);
  for (const auto [stride, count] : digits) rank = rank / (stride * count) * stride + rank % stride;
  return rank;
}

bool Aligned(const Distribution& a, const Distribution& b) {
  return Aligned(a.rows, b.rows) && Aligned(a.cols, b.cols);
}

Layout PoolShape::ChooseLayout(Shape shape) const {
  if (shape.elements() <= kMaxReplicatedElements) return Layout::kReplicated;
  const Index aspect = std::max(8, 2 * grid.ranks());
  // On a large grid, a short side has too few blocks to be dealt evenly.
  const auto held = [&](Layout layout) {
    return Distribute(shape, layout).MaxLocalShape().elements();
  };
  const auto suits = [&](Layout layout, Index side, Index other) {
    return side / aspect >= other ||
           (side / 8 >= other && held(layout) < held(Layout::kGrid) / 4 * 3);
  };
  if (suits(Layout::kTall, shape.rows, shape.cols)) return Layout::kTall;
  if (suits(Layout::kWide, shape.cols, shape.rows)) return Layout::kWide;
  return Layout::kGrid;
}

int64_t PoolShape::BytesPerRank(const MatrixSpec& spec) const {
  const Shape local = Distribute(spec).MaxLocalShape();
  if (spec.history_slots > 0) return HistorySizes(spec.type, local, spec.history_slots).bytes();
  return local.elements() * SizeOf(spec.type);
}

Distribution PoolShape::Distribute(Shape shape, Layout layout) const {
  const auto over = [&](Spread rows, Spread cols) {
    return Distribution{{shape.rows, block, rows, grid}, {shape.cols, block, cols, grid}};
  };
  switch (layout) {
    case Layout::kGrid:
      return over(Spread::kGridRows, Spread::kGridCols);
    case Layout::kTall:
      return over(Spread::kWorld, Spread::kNone);
    case Layout::kWide:
      return over(Spread::kNone, Spread::kWorld);
    case Layout::kReplicated:
      return over(Spread::kNone, Spread::kNone);
  }
  __builtin_unreachable();
}

}  // namespace tilewise
