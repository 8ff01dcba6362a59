#include "worker/linalg/indexing/tiles.h"

#include <algorithm>
#include <utility>

#include "core/status_macros.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/transfer.h"

namespace tilewise::indexing {

absl::Status ForEachTile(Context& ctx, Shape shape, Shape tile, Cut outer,
                         absl::FunctionRef<absl::Status(Rect)> visit) {
  if (shape.empty()) return absl::OkStatus();
  const Index down = CeilDiv(shape.rows, tile.rows);
  const Index across = CeilDiv(shape.cols, tile.cols);
  const Index tiles = down * across;
  for (Index k = 0; k < tiles; ++k) {
    if (k > 0) RETURN_IF_ERROR(ctx.Checkpoint(static_cast<double>(k) / static_cast<double>(tiles)));
    const Index i = outer == Cut::kRows ? k / across : k % down;
    const Index j = outer == Cut::kRows ? k % across : k / down;
    RETURN_IF_ERROR(
        visit(Intersect({i * tile.rows, j * tile.cols, tile.rows, tile.cols}, Whole(shape))));
  }
  return ctx.stream().status();
}

absl::Status Produce(Context& ctx, const Distribution& where, const DistView& to,
                     absl::FunctionRef<absl::Status(View)> make) {
  if (Aligned(where, to.distribution)) return make(to.local);
  ASSIGN_OR_RETURN(const Scratch made, ctx.Allocate(to.type(), where));
  RETURN_IF_ERROR(make(made.local()));
  return Copy(ctx, {made.view()}, to);
}

absl::Status Join(Context& ctx, ConstView mine, std::span<const Index> lengths,
                  const DistView& to) {
  const Cut cut = to.shape().cols == 1 ? Cut::kRows : Cut::kCols;
  const Grid grid = to.distribution.grid();
  std::vector<Transfer> transfers;
  Index first = 0;
  for (int rank = 0; rank < std::ssize(lengths); first += lengths[rank++]) {
    const Index length = lengths[rank];
    if (length == 0) continue;
    const Distribution on_rank = Distribution{
        {length, length, Spread::kWorld, grid, rank * length},
        {1, 1, Spread::kNone, grid}}.After(cut == Cut::kRows ? Op::kNone : Op::kTranspose);
    const ConstDistView from{on_rank, to.rank,
                             ConstView::Packed(mine.data, to.type(), on_rank.LocalShape(to.rank))};
    ASSIGN_OR_RETURN(
        Transfer transfer,
        Transfer::StartCopy(ctx, from, to.Sub(PanelRect(to.shape(), cut, first, length))));
    transfers.push_back(std::move(transfer));
  }
  for (Transfer& transfer : transfers) RETURN_IF_ERROR(transfer.Finish());
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Index>> ShareNumbers(Context& ctx, std::span<const Index> mine) {
  std::vector<double> all(mine.size() * ctx.communicator().size());
  std::ranges::copy(mine, all.begin() + ctx.rank() * std::ssize(mine));
  RETURN_IF_ERROR(ctx.Wait(ctx.communicator().AllReduceHost(all, Reduction::kSum)));
  return std::vector<Index>(all.begin(), all.end());
}

absl::StatusOr<std::vector<Index>> ReadNumbers(Context& ctx, ConstView numbers) {
  std::vector<Index> host(numbers.shape().elements());
  ctx.stream().CopyToHost(numbers.data, host.data(), numbers.bytes());
  RETURN_IF_ERROR(ctx.stream().Synchronize());
  return host;
}

}  // namespace tilewise::indexing
