#include "worker/linalg/indexing/search.h"

#include <numeric>
#include <utility>

#include "core/indexing/lines.h"
#include "core/status_macros.h"
#include "worker/linalg/arrays/pass.h"
#include "worker/linalg/indexing/route.h"

namespace tilewise::indexing {
namespace {

// This rank's stretch of the sorted vector.
struct Chunk {
  Strided column;
  Index first = 0;
  Index length = 0;
};

// The first element of each chunk but rank 0's, on all ranks.
absl::StatusOr<Scratch> ShareSplitters(Context& ctx, const Axis& chunks, const Chunk& mine) {
  std::vector<Index> counts(chunks.parts());
  for (int rank = 1; rank < chunks.parts(); ++rank) counts[rank] = chunks.LocalSize(rank) > 0;
  const ScalarType type = mine.column.type;
  const Shape shape{std::reduce(counts.begin(), counts.end()), 1};
  ASSIGN_OR_RETURN(const Scratch first, ctx.Allocate(type, Shape{counts[ctx.rank()], 1}));
  ctx.stream().arrays().Evaluate(Elements::Of(mine.column, first.local().shape()), first.local());
  ASSIGN_OR_RETURN(Scratch all,
                   ctx.Allocate(type, ctx.pool().Distribute(shape, Layout::kReplicated)));
  RETURN_IF_ERROR(Join(ctx, first.local(), counts, all.view()));
  return all;
}

// Each value asks the rank in whose chunk it would go.
absl::Status AskOwners(Context& ctx, const Chunk& chunk, ConstView splitters, const Strided& values,
                       bool right, View to) {
  IndexKernels& kernels = ctx.stream().indexing();
  const Index count = to.shape().elements();
  ASSIGN_OR_RETURN(const Scratch column, ctx.Allocate(values.type, Shape{count, 1}));
  ASSIGN_OR_RETURN(const Scratch numbers, AllocateNumbers(ctx, count));
  const Strided sought = Strided::Of(column.local());
  if (count > 0) {
    ctx.stream().arrays().Evaluate(Elements::Of(values, to.shape()),
                                   View::Packed(column.local().data, values.type, to.shape()));
    kernels.Search({right}, Strided::Of(splitters), splitters.rows, sought, numbers.local());
  }
  ASSIGN_OR_RETURN(const Route route, Route::To(ctx, numbers.local()));
  ASSIGN_OR_RETURN(const Route::Parcels asked, route.Deliver(sought, Cut::kRows, 1));
  ASSIGN_OR_RETURN(const Route::Parcels answers, route.NewAnswers(to.type, Cut::kRows, 1));
  for (size_t rank = 0; rank < asked.size(); ++rank) {
    if (asked[rank].local().empty()) continue;
    kernels.Search({.right = right, .first = chunk.first}, chunk.column, chunk.length,
                   Strided::Of(asked[rank].local()), answers[rank].local());
  }
  RETURN_IF_ERROR(route.Return(answers, Cut::kRows, numbers.local()));
  ctx.stream().Copy(Op::kNone, ConstView::Packed(numbers.local().data, to.type, to.shape()), to);
  return absl::OkStatus();
}

}  // namespace

absl::Status SearchSorted(Context& ctx, const Operand& sorted, const Operand& values, bool right,
                          const DistView& to) {
  const Index length = sorted.shape().elements();
  if (length == 0 || to.shape().empty()) {
    ctx.stream().Memset(to.local.data, 0, to.local.bytes());
    return ctx.stream().status();
  }
  const bool whole = HeldWhole(sorted.distribution());
  const Op turn = sorted.shape().cols == 1 ? Op::kNone : Op::kTranspose;
  const Distribution chunks =
      whole ? sorted.distribution().After(turn) : InChunks(length, ctx.pool().grid);
  ASSIGN_OR_RETURN(const Broadcast held, Broadcast::Over(ctx, sorted, chunks.After(turn)));
  const Chunk chunk{turn == Op::kNone ? held.local : held.local.Transposed(),
                    chunks.rows.PartOf(to.rank) * chunks.rows.block,
                    chunks.LocalShape(to.rank).rows};
  Scratch splitters;
  if (!whole) {
    ASSIGN_OR_RETURN(splitters, ShareSplitters(ctx, chunks.rows, chunk));
  }
  const Shape tile = SearchTile(chunks, to.distribution, ctx.pool());
  return ForEachTile(ctx, to.shape(), tile, Cut::kCols, [&](Rect rect) -> absl::Status {
    const DistView places = to.Sub(rect);
    ASSIGN_OR_RETURN(const Broadcast mine,
                     Broadcast::Over(ctx, values.Sub(rect), places.distribution));
    if (!whole) return AskOwners(ctx, chunk, splitters.local(), mine.local, right, places.local);
    if (!places.local.empty()) {
      ctx.stream().indexing().Search({right}, chunk.column, length, mine.local, places.local);
    }
    return absl::OkStatus();
  });
}

}  // namespace tilewise::indexing
