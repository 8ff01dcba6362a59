#include "core/indexing/picks.h"

#include <algorithm>

#include "core/arrays/passes.h"
#include "core/indexing/sort_bytes.h"

namespace tilewise::indexing {
namespace {

bool Travels(const Pick& pick, const Axis& axis) { return !pick.contiguous() && axis.parts() > 1; }

// The picked lines, on the ranks that share `axis`.
Axis Picked(const Pick& pick, const Axis& axis) {
  if (pick.contiguous()) return axis.Sub(pick.start, pick.count);
  Axis picked = axis.Sub(0, pick.count);
  picked.offset = 0;
  return picked;
}

// One rank may own every routed line of a tile.
Distribution AtWorst(const Schedule& schedule) {
  Distribution worst = schedule.where;
  if (schedule.routed == Cut::kRows) worst.rows = worst.rows.Replicated();
  if (schedule.routed == Cut::kCols) worst.cols = worst.cols.Replicated();
  return worst;
}

Schedule BesideOwners(const Distribution& a, const Picks& picks, const PoolShape& pool) {
  Schedule schedule{{Picked(picks.rows, a.rows), Picked(picks.cols, a.cols)}};
  if (picks.pointwise) {
    const Layout layout = HeldWhole(a) ? Layout::kReplicated : Layout::kTall;
    schedule.where = pool.Distribute(picks.shape(), layout);
    if (!HeldWhole(a)) schedule.routed = Cut::kRows;
  } else if (Travels(picks.rows, a.rows)) {
    schedule.routed = Cut::kRows;
  } else if (Travels(picks.cols, a.cols)) {
    schedule.routed = Cut::kCols;
  }
  schedule.tile = TileOf(AtWorst(schedule), TileElements(pool));
  return schedule;
}

// Of the positions of one tile, and of its lines' way to or from their owners.
Cost PassCost(ScalarType type, const Picks& picks, const Schedule& schedule) {
  const auto positions = [](const Pick& pick, const Distribution& where, Index extent) {
    if (pick.list) return InputRoom(*pick.list, ColumnBeside(where), {extent, 1});
    return where.rows.parts() > 1 ? Share(where.rows, extent) : 0;
  };
  const auto& [where, tile, routed] = schedule;
  Cost cost{0, 8 * (positions(picks.rows, where, tile.rows) +
                    (picks.pointwise ? positions(picks.cols, where, tile.rows)
                                     : positions(picks.cols, where.Transposed(), tile.cols)))};
  if (!routed) return cost;
  const Index lines = Extent(tile, *routed);
  // Each line's owner, and its one or two local indices: found, packed and received.
  const Index words = picks.pointwise ? 7 : 4;
  return cost + InBytes({Held(where), 2 * Share(AtWorst(schedule), tile)}, type) +
         Cost{0, 8 * words * lines + RouteBytes(lines, where.grid().ranks())};
}

}  // namespace

std::optional<Rect> Picks::window() const {
  if (!rows.contiguous() || !cols.contiguous() || (pointwise && rows.count != 1)) return {};
  return Rect{rows.start, cols.start, rows.count, cols.count};
}

std::optional<TwoPasses> SplitPicks(const Distribution& a, const Picks& picks) {
  if (picks.pointwise || !Travels(picks.rows, a.rows) || !Travels(picks.cols, a.cols)) return {};
  const auto part = [](const Pick& pick, const Axis& axis) {
    return static_cast<double>(pick.count) / static_cast<double>(axis.size);
  };
  if (part(picks.rows, a.rows) <= part(picks.cols, a.cols)) {
    return TwoPasses{{picks.rows, Pick::All(a.cols.size)},
                     {Picked(picks.rows, a.rows), a.cols},
                     {Pick::All(picks.rows.count), picks.cols}};
  }
  return TwoPasses{{Pick::All(a.rows.size), picks.cols},
                   {a.rows, Picked(picks.cols, a.cols)},
                   {picks.rows, Pick::All(picks.cols.count)}};
}

Schedule ScheduleTake(const Distribution& a, const Picks& picks, const Distribution& to,
                      const PoolShape& pool) {
  if (HeldWhole(a)) return {to, TileOf(to, TileElements(pool))};
  return BesideOwners(a, picks, pool);
}

// Each rank sends one stretch of a tile's lines, so that owners receive them in the listed order.
Schedule SchedulePut(const Distribution& a, const Picks& picks, const PoolShape& pool) {
  Schedule schedule = BesideOwners(a, picks, pool);
  if (!schedule.routed) return schedule;
  const bool rows = schedule.routed == Cut::kRows;
  Axis& axis = rows ? schedule.where.rows : schedule.where.cols;
  Index& extent = rows ? schedule.tile.rows : schedule.tile.cols;
  axis.block = CeilDiv(extent, axis.parts());
  extent = std::min(axis.size, axis.block * axis.parts());
  return schedule;
}

Cost TakeCost(ScalarType type, const Distribution& a, const Picks& picks, const Distribution& to,
              const PoolShape& pool) {
  if (picks.shape().empty()) return {};
  if (const auto window = picks.window()) return InBytes(CopyCost(a.Sub(*window), to), type);
  if (const auto passes = SplitPicks(a, picks)) {
    const auto& [outer, middle, inner] = *passes;
    return Holding(Held(middle) * SizeOf(type), {TakeCost(type, a, outer, middle, pool),
                                                 TakeCost(type, middle, inner, to, pool)});
  }
  const Schedule schedule = ScheduleTake(a, picks, to, pool);
  const Cost output{Received(schedule.where, to), OutputRoom(schedule.where, to, schedule.tile)};
  return PassCost(type, picks, schedule) + InBytes(output, type);
}

Cost PutCost(ScalarType type, const Distribution& a, const Picks& picks, const Distribution& values,
             const PoolShape& pool) {
  if (picks.shape().empty()) return {};
  if (const auto window = picks.window()) {
    const PassOperand operand{type, values};
    return ChoosePass({&operand, 1}, a.Sub(*window), pool.device).cost;
  }
  if (const auto passes = SplitPicks(a, picks)) {
    const auto& [outer, middle, inner] = *passes;
    return Holding(Held(middle) * SizeOf(type), {TakeCost(type, a, outer, middle, pool),
                                                 PutCost(type, middle, inner, values, pool),
                                                 PutCost(type, a, outer, middle, pool)});
  }
  const Schedule schedule = SchedulePut(a, picks, pool);
  const Distribution wanted = BroadcastOver(schedule.where, values.shape());
  Cost input;
  if (!Aligned(values, schedule.where) && !(HeldWhole(values) && HeldWhole(schedule.where))) {
    input = {Received(values, wanted),
             4 * Share(wanted, schedule.tile) + Share(values, schedule.tile)};
  }
  const auto sorting = [&](const Pick& pick, Cut cut) {
    const bool listed = pick.list || schedule.routed == cut || picks.pointwise;
    return listed ? ScatterBytes(Extent(schedule.tile, cut), pool.device) : 0;
  };
  return PassCost(type, picks, schedule) + InBytes(input, type) +
         Cost{0, sorting(picks.rows, Cut::kRows) + sorting(picks.cols, Cut::kCols)};
}

}  // namespace tilewise::indexing
