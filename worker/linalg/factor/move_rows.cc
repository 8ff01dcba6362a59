#include "worker/linalg/factor/move_rows.h"

#include <algorithm>
#include <vector>

#include "core/factor/blocking.h"
#include "core/status_macros.h"
#include "worker/device/factor_kernels.h"

namespace tilewise {
namespace {

// Row numbers on the device, in one stretch for each part of the rows.
class RowLists {
 public:
  static absl::StatusOr<RowLists> Upload(Context& ctx,
                                         const std::vector<std::vector<Index>>& lists) {
    RowLists made;
    std::vector<Index> all;
    for (const std::vector<Index>& list : lists) {
      all.insert(all.end(), list.begin(), list.end());
      made.starts_.push_back(std::ssize(all));
    }
    ASSIGN_OR_RETURN(made.rows_, ctx.Allocate(ScalarType::kInt64, Shape{std::ssize(all), 1}));
    if (all.empty()) return made;
    ctx.stream().CopyToDevice(all.data(), made.rows_.local().data, made.rows_.local().bytes());
    RETURN_IF_ERROR(ctx.stream().Synchronize());
    return made;
  }

  Index size() const { return starts_.back(); }
  ConstView Of(int part) const { return rows_.local().Rows(starts_[part], Count(part)); }
  // The part's rows as one message, in a buffer that has `cols` columns of all the rows.
  View Message(int part, View buffer, Index cols) const {
    return View::Packed(buffer.data + starts_[part] * cols * SizeOf(buffer.type), buffer.type,
                        {Count(part), cols});
  }

 private:
  Index Count(int part) const { return starts_[part + 1] - starts_[part]; }

  std::vector<Index> starts_{0};
  Scratch rows_;
};

// Where a rank has all rows. `width` columns move at a time.
absl::Status MoveWithinRank(Context& ctx, RowMoves moves, Index count, Index width, View a) {
  ASSIGN_OR_RETURN(const RowLists lists,
                   RowLists::Upload(ctx, {{moves.from.begin(), moves.from.end()},
                                          {moves.to.begin(), moves.to.end()}}));
  ASSIGN_OR_RETURN(const Scratch buffer, ctx.Allocate(a.type, Shape{count, width}));
  for (Index first = 0; first < a.cols; first += width) {
    const View columns = a.Cols(first, std::min(width, a.cols - first));
    const View moving = buffer.local().Cols(0, columns.cols);
    ctx.stream().factors().CopyRows(columns, lists.Of(0), moving, {});
    ctx.stream().factors().CopyRows(moving, {}, columns, lists.Of(1));
  }
  return ctx.stream().status();
}

absl::Status MoveAmongRanks(Context& ctx, RowMoves moves, Index count, Index width,
                            const DistView& a) {
  const Axis& rows = a.distribution.rows;
  const int mine = rows.PartOf(a.rank);
  std::vector<std::vector<Index>> by_receiver(rows.parts());
  std::vector<std::vector<Index>> by_sender(rows.parts());
  for (Index i = 0; i < count; ++i) {
    const Index from = moves.from.empty() ? i : moves.from[i];
    const Index to = moves.to.empty() ? i : moves.to[i];
    if (from == to) continue;
    const int sender = rows.Owner(from);
    const int receiver = rows.Owner(to);
    if (sender == mine) by_receiver[receiver].push_back(rows.LocalBefore(from, mine));
    if (receiver == mine) by_sender[sender].push_back(rows.LocalBefore(to, mine));
  }
  ASSIGN_OR_RETURN(const RowLists leaving, RowLists::Upload(ctx, by_receiver));
  ASSIGN_OR_RETURN(const RowLists arriving, RowLists::Upload(ctx, by_sender));
  if (leaving.size() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Scratch sent, ctx.Allocate(a.type(), Shape{leaving.size(), width}));
  ASSIGN_OR_RETURN(const Scratch received, ctx.Allocate(a.type(), Shape{arriving.size(), width}));
  FactorKernels& kernels = ctx.stream().factors();
  for (Index first = 0; first < a.local.cols; first += width) {
    const View columns = a.local.Cols(first, std::min(width, a.local.cols - first));
    std::vector<Send> sends;
    std::vector<Receive> receives;
    for (int part = 0; part < rows.parts(); ++part) {
      const int peer = a.rank + (part - mine) * rows.digit().stride;
      const View out = leaving.Message(part, sent.local(), columns.cols);
      const View in = arriving.Message(part, received.local(), columns.cols);
      kernels.CopyRows(columns, leaving.Of(part), part == mine ? in : out, {});
      if (part == mine) continue;
      sends.push_back({peer, out.data, out.bytes()});
      receives.push_back({peer, in.data, in.bytes()});
    }
    RETURN_IF_ERROR(ctx.Wait(ctx.communicator().Exchange(sends, receives)));
    for (int part = 0; part < rows.parts(); ++part) {
      kernels.CopyRows(arriving.Message(part, received.local(), columns.cols), {}, columns,
                       arriving.Of(part));
    }
  }
  return ctx.stream().status();
}

}  // namespace

absl::Status MoveRows(Context& ctx, RowMoves moves, const DistView& a) {
  const Index count = std::max(std::ssize(moves.from), std::ssize(moves.to));
  if (count == 0 || a.local.empty()) return absl::OkStatus();
  const Axis& rows = a.distribution.rows;
  // Equal on the ranks that exchange rows.
  const Index width = std::clamp<Index>(
      MovedElements(ctx.pool().device) / std::min(count, rows.MaxLocalSize()), 1, a.local.cols);
  return rows.parts() == 1 ? MoveWithinRank(ctx, moves, count, width, a.local)
                           : MoveAmongRanks(ctx, moves, count, width, a);
}

}  // namespace tilewise
