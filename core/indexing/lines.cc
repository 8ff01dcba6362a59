#include "core/indexing/lines.h"

#include <algorithm>

#include "core/arrays/passes.h"
#include "core/indexing/sort_bytes.h"

namespace tilewise::indexing {
namespace {

// Of bringing each tile to where it is worked on, and its result to the output.
Cost TilesCost(ScalarType type, const Distribution& a, const Tiling& tiling, ScalarType result,
               const Distribution& to) {
  const auto& [where, tile] = tiling;
  return InBytes({Received(a, where), InputRoom(a, where, tile)}, type) +
         InBytes({Received(where, to), OutputRoom(where, to, tile)}, result);
}

// `a` and `to` have their lines as columns.
Cost SampleSortCost(ScalarType type, const Distribution& a, bool positions,
                    const Distribution& to) {
  const int ranks = a.grid().ranks();
  const Distribution chunks = InChunks(a.rows.size, a.grid());
  const Index chunk = chunks.rows.block;
  const Index gap = SampleGap(chunk, ranks);
  const Index samples = chunk / gap * ranks;
  // Between two splitters lie one rank's worth of samples, and less than a gap more of each rank.
  const Index bucket = chunk + ranks * gap;
  const Index size = SizeOf(type);
  const Index item = size + (positions ? 8 : 0);
  const Index result = positions ? 8 : size;
  const Index reading = InputRoom(a.Sub({0, 0, a.rows.size, 1}), chunks, chunks.shape()) * size;
  const Index splitting = chunk * item + samples * (4 * size + 8) + 16 * ranks + SortBytes(samples);
  const Index sorting = bucket * (item + (positions ? 16 : size)) + SortBytes(bucket);
  const Index writing = (2 * bucket + to.rows.MaxLocalSize()) * result;
  return {a.cols.size * chunk * (size + item + result),
          std::max({reading, splitting, sorting, writing})};
}

}  // namespace

bool SortsAcrossRanks(const Distribution& a, int axis, const PoolShape& pool) {
  const auto [along, across] = a.After(TurnOf(axis));
  return along.parts() > 1 && along.size > TileElements(pool) / 32 &&
         across.size < Index{2} * pool.grid.ranks();
}

Tiling SortTiling(const Distribution& a, int axis, const PoolShape& pool) {
  auto [along, across] = a.After(TurnOf(axis));
  Index lines = std::max<Index>(1, TileElements(pool) / along.size);
  if (along.parts() > 1) {
    along = along.Replicated();
    lines = std::min(lines, CeilDiv(across.size, pool.grid.ranks()));
    across = {across.size, lines, Spread::kWorld, pool.grid};
  }
  if (across.parts() > 1) lines = CeilDiv(lines, across.block) * across.block * across.parts();
  return {Distribution{along, across}.After(TurnOf(axis)),
          Apply(TurnOf(axis), {along.size, std::min(lines, across.size)})};
}

Tiling ScanTiling(const Distribution& a, int axis, const PoolShape& pool) {
  const Op turn = TurnOf(axis);
  auto [along, across] = a.After(turn);
  const Distribution chunk{along.Sub(0, CeilDiv(along.size, along.parts())).Replicated(), across};
  Shape tile = Apply(turn, TileOf(chunk.After(turn), TileElements(pool)));
  along.block = tile.rows;
  along.offset = 0;
  tile.rows = std::min(along.size, tile.rows * along.parts());
  return {Distribution{along, across}.After(turn), Apply(turn, tile)};
}

Shape SearchTile(const Distribution& sorted, const Distribution& to, const PoolShape& pool) {
  return TileOf(to, TileElements(pool) / (HeldWhole(sorted) ? 1 : pool.grid.ranks()));
}

Cost SortCost(ScalarType type, const Distribution& a, int axis, bool positions,
              const Distribution& to, const PoolShape& pool) {
  if (a.shape().empty()) return {};
  if (SortsAcrossRanks(a, axis, pool)) {
    return SampleSortCost(type, a.After(TurnOf(axis)), positions, to.After(TurnOf(axis)));
  }
  const Tiling tiling = SortTiling(a, axis, pool);
  return TilesCost(type, a, tiling, positions ? ScalarType::kInt64 : type, to) +
         Cost{0, SortBytes(Share(tiling.where, tiling.tile))};
}

Cost ScanCost(ScalarType type, const Distribution& a, int axis, const Distribution& to,
              const PoolShape& pool) {
  if (a.shape().empty()) return {};
  const Tiling tiling = ScanTiling(a, axis, pool);
  const Index lines =
      Share(tiling.where.After(TurnOf(axis)).cols, Apply(TurnOf(axis), tiling.tile).cols);
  return TilesCost(type, a, tiling, ScanType(type), to) + InBytes({0, lines}, ScanType(type)) +
         Cost{0, ScanBytes(Share(tiling.where, tiling.tile), pool.device)};
}

Cost SearchCost(ScalarType type, const Distribution& sorted, const Distribution& values,
                const Distribution& to, const PoolShape& pool) {
  if (to.shape().empty() || sorted.shape().empty()) return {};
  const Shape tile = SearchTile(sorted, to, pool);
  const Cost input = InBytes({Received(values, to), InputRoom(values, to, tile)}, type);
  if (HeldWhole(sorted)) return input;
  const int ranks = pool.grid.ranks();
  const Distribution chunks = InChunks(sorted.rows.size, pool.grid);
  const Index mine = Share(to, tile);
  // Every rank's values may belong to one chunk.
  const Index arriving = std::min(ranks * mine, to.copies() * tile.elements());
  const Index item = SizeOf(type) + 8;
  return input +
         InBytes({Held(chunks), InputRoom(sorted, chunks, chunks.shape()) + 2 * ranks}, type) +
         Cost{Held(to) * item, (2 * mine + arriving) * item + RouteBytes(mine, ranks)};
}

}  // namespace tilewise::indexing
