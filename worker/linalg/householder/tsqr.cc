#include "worker/linalg/householder/tsqr.h"

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "core/householder/blocking.h"
#include "core/status_macros.h"
#include "worker/linalg/householder/local.h"

namespace tilewise {
namespace {

// Factors `rows` = Q·R on this rank, lets `replace` turn R into some X, and leaves Q·X in `rows`.
absl::Status ThroughTree(Context& ctx, View rows, absl::FunctionRef<absl::Status(View)> replace) {
  const Index tiles = std::max<Index>(1, rows.rows / kTsqrTileRows);
  ASSIGN_OR_RETURN(const Scratch stack,
                   ctx.Allocate(rows.type, Shape{tiles * rows.cols, rows.cols}));
  ctx.stream().lapack().FactorTiles(rows, stack.local());
  RETURN_IF_ERROR(tiles > 1 ? ThroughTree(ctx, stack.local(), replace) : replace(stack.local()));
  ctx.stream().lapack().MultiplyTiles(stack.local(), rows);
  return ctx.stream().status();
}

// Stacks every rank's rows on rank 0, and replaces them with their part of the stack's Q.
absl::Status FactorAcrossRanks(Context& ctx, const Axis& axis, View mine, View factors) {
  Stream& stream = ctx.stream();
  const Index n = mine.cols;
  // Rows of padding would take a share of Q where the leaf is rank-deficient.
  Index height = 0;
  Index first = 0;
  for (int rank = 0; rank < ctx.communicator().size(); ++rank) {
    if (rank == ctx.rank()) first = height;
    height += std::min(n, axis.LocalSize(axis.PartOf(rank)));
  }
  ASSIGN_OR_RETURN(const Scratch storage, ctx.Allocate(mine.type, Shape{height, n}));
  const View stack = storage.local();
  stream.Fill(0, stack);
  stream.Copy(Op::kNone, mine, stack.Rows(first, mine.rows));
  RETURN_IF_ERROR(ctx.Wait(ctx.communicator().Reduce(Group::kWorld, 0, stack)));
  if (ctx.rank() == 0) {
    RETURN_IF_ERROR(ThroughTree(ctx, stack, [&](View r) {
      stream.Trmm(Side::kLeft, Uplo::kUpper, Op::kNone, Diag::kNonUnit, 1, r, factors);
      stream.Fill(0, r);
      stream.Fill(1, DiagonalOf(r));
      return absl::OkStatus();
    }));
  }
  RETURN_IF_ERROR(ctx.Wait(ctx.communicator().Broadcast(Group::kWorld, 0, stack)));
  stream.Copy(Op::kNone, stack.Rows(first, mine.rows), mine);
  return stream.status();
}

}  // namespace

absl::Status Tsqr(Context& ctx, const DistView& leaf, View factors) {
  const auto across = [&](View mine) {
    return FactorAcrossRanks(ctx, leaf.distribution.rows, mine, factors);
  };
  const View local = leaf.local;
  return local.rows > local.cols ? ThroughTree(ctx, local, across) : across(local);
}

}  // namespace tilewise
