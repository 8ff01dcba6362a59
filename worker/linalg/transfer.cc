#include "worker/linalg/transfer.h"

#include <map>
#include <utility>

#include "core/status_macros.h"

namespace tilewise {
namespace {

// The rows and columns that one rank has and another needs.
struct Overlap {
  Overlap(const Distribution& from, int sender, const Distribution& to, int receiver)
      : rows(SharedRuns(from.rows, from.rows.PartOf(sender), to.rows, to.rows.PartOf(receiver))) {
    if (rows.empty()) return;
    cols = SharedRuns(from.cols, from.cols.PartOf(sender), to.cols, to.cols.PartOf(receiver));
  }

  Shape shape() const { return {TotalLength(rows), TotalLength(cols)}; }

  // The elements on one side, if they are one stretch of memory there.
  template <typename Byte>
  std::optional<BasicView<Byte>> Contiguous(BasicView<Byte> local, Index Run::* side) const {
    if (rows.size() != 1 || cols.size() != 1) return std::nullopt;
    const auto view = local.Sub({rows[0].*side, cols[0].*side, rows[0].length, cols[0].length});
    return view.packed() ? std::optional(view) : std::nullopt;
  }

  // Renumbers one side as a packed message.
  void Compact(Index Run::* side) {
    for (std::vector<Run>* runs : {&rows, &cols}) {
      Index next = 0;
      for (Run& run : *runs) run.*side = std::exchange(next, next + run.length);
    }
  }

  std::vector<Run> rows;
  std::vector<Run> cols;
};

}  // namespace

absl::StatusOr<Transfer> Transfer::StartCopy(Context& ctx, const ConstDistView& from,
                                             const DistView& to) {
  return Start(ctx, Mode::kCopy, from, to);
}

absl::StatusOr<Transfer> Transfer::StartAdd(Context& ctx, const ConstDistView& from,
                                            const DistView& to) {
  return Start(ctx, Mode::kAdd, from, to);
}

absl::StatusOr<Transfer> Transfer::StartSum(Context& ctx, const DistView& partial,
                                            const DistView& to) {
  const int ranks = ctx.communicator().size();
  if (partial.distribution.copies() < ranks || to.distribution.copies() < ranks ||
      !partial.local.packed()) {
    return Start(ctx, Mode::kSum, partial, to);
  }
  Transfer transfer(ctx, Mode::kSum, to.local);
  transfer.request_ = ctx.communicator().AllReduce(Group::kWorld, partial.local);
  transfer.pieces_.push_back({partial.local, {{0, 0, to.local.rows}}, {{0, 0, to.local.cols}}});
  return transfer;
}

absl::StatusOr<Transfer> Transfer::Start(Context& ctx, Mode mode, const ConstDistView& from,
                                         const DistView& to) {
  Transfer transfer(ctx, mode, to.local);
  ASSIGN_OR_RETURN(const std::vector<Send> sends, transfer.Pack(from, to.distribution));
  ASSIGN_OR_RETURN(const std::vector<Receive> receives, transfer.Expect(from, to.distribution));
  if (!sends.empty() || !receives.empty()) {
    transfer.request_ = ctx.communicator().Exchange(sends, receives);
  }
  return transfer;
}

// Where several ranks have an element, a receiver takes it from those that share its copy.
bool Transfer::Talks(const Distribution& from, int peer) const {
  return mode_ == Mode::kSum || from.CopyOf(peer) == from.CopyOf(ctx_->rank());
}

absl::StatusOr<View> Transfer::Stage(Shape shape) {
  ASSIGN_OR_RETURN(Scratch scratch, ctx_->Allocate(to_.type, shape));
  return staging_.emplace_back(std::move(scratch)).local();
}

absl::StatusOr<std::vector<Send>> Transfer::Pack(const ConstDistView& from,
                                                 const Distribution& to) {
  std::vector<Send> sends;
  std::map<std::pair<int, int>, ConstView> messages;  // receivers of equal parts share one
  const int ranks = to.grid().ranks();
  for (int step = 1; step < ranks && !from.local.empty(); ++step) {
    const int peer = (from.rank + step) % ranks;  // so that not all start with rank 0
    if (!Talks(from.distribution, peer)) continue;
    auto [entry, is_new] = messages.try_emplace({to.rows.PartOf(peer), to.cols.PartOf(peer)});
    ConstView& message = entry->second;
    if (is_new) {
      Overlap overlap(from.distribution, from.rank, to, peer);
      if (const auto in_place = overlap.Contiguous(from.local, &Run::from)) {
        message = *in_place;
      } else if (!overlap.shape().empty()) {
        ASSIGN_OR_RETURN(const View packed, Stage(overlap.shape()));
        overlap.Compact(&Run::to);
        ctx_->stream().CopyRuns(from.local, packed, overlap.rows, overlap.cols);
        message = packed;
      }
    }
    if (!message.empty()) sends.push_back({peer, message.data, message.bytes()});
  }
  return sends;
}

// Pieces are listed by sender, so that every copy of a sum adds in the same order.
absl::StatusOr<std::vector<Receive>> Transfer::Expect(const ConstDistView& from,
                                                      const Distribution& to) {
  std::vector<Receive> receives;
  for (int peer = 0; peer < to.grid().ranks() && !to_.empty(); ++peer) {
    if (!Talks(from.distribution, peer)) continue;
    Overlap overlap(from.distribution, peer, to, from.rank);
    if (overlap.shape().empty()) continue;
    ConstView source = from.local;
    if (peer != from.rank) {
      if (const auto in_place = overlap.Contiguous(to_, &Run::to);
          in_place && mode_ == Mode::kCopy) {
        receives.push_back({peer, in_place->data, in_place->bytes()});
        continue;
      }
      ASSIGN_OR_RETURN(const View packed, Stage(overlap.shape()));
      receives.push_back({peer, packed.data, packed.bytes()});
      overlap.Compact(&Run::from);
      source = packed;
    }
    pieces_.push_back({source, std::move(overlap.rows), std::move(overlap.cols)});
  }
  return receives;
}

absl::Status Transfer::Finish() {
  if (request_) RETURN_IF_ERROR(ctx_->Wait(*std::exchange(request_, std::nullopt)));
  for (const Piece& piece : pieces_) {
    ctx_->stream().CopyRuns(piece.source, to_, piece.rows, piece.cols, mode_ != Mode::kCopy);
  }
  pieces_.clear();
  staging_.clear();
  return ctx_->stream().status();
}

absl::Status Redistribute(Context& ctx, const ConstDistView& from, const DistView& to) {
  ASSIGN_OR_RETURN(Transfer transfer, Transfer::StartCopy(ctx, from, to));
  return transfer.Finish();
}

}  // namespace tilewise
