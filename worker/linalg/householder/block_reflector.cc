#include "worker/linalg/householder/block_reflector.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "core/householder/blocking.h"
#include "core/status_macros.h"
#include "worker/device/lapack.h"
#include "worker/linalg/product/large_product.h"

namespace tilewise {
namespace {

std::optional<Group> GroupOf(Spread spread) {
  switch (spread) {
    case Spread::kNone:
    case Spread::kDigit:  // only products deal an axis so
      return std::nullopt;
    case Spread::kGridRows:
      return Group::kColumn;
    case Spread::kGridCols:
      return Group::kRow;
    case Spread::kWorld:
      return Group::kWorld;
  }
  __builtin_unreachable();
}

bool IsSummed(Context& ctx, Spread spread) {
  const std::optional<Group> group = GroupOf(spread);
  return group && ctx.communicator().size(*group) > 1;
}

Request StartSum(Context& ctx, Spread spread, View partial) {
  const std::optional<Group> group = GroupOf(spread);
  return group ? ctx.communicator().AllReduce(*group, partial) : Request();
}

// The rows of op(view).
template <typename AnyView>
AnyView RowsAfter(Op op, AnyView view, Index first, Index count) {
  return op == Op::kNone ? view.Rows(first, count) : view.Cols(first, count);
}

Op Flipped(Op op) { return op == Op::kNone ? Op::kTranspose : Op::kNone; }

// Consecutive rows of V, without the zeros at their right. Only the last has all of V's columns for
// certain.
using Strips = std::array<ConstView, 3>;

// A stretch of the vectors that a block acts on, between its two halves of work.
struct Chunk {
  ConstView source;
  View target;
  Scratch projection;
  Request sum;
};

// The comments are for the left side; the right is its mirror image.
class BlockApplier {
 public:
  BlockApplier(Context& ctx, const BlockVectors& v, ConstView t, const BlockUpdate& update)
      : ctx_(ctx),
        rows_(v.rows),
        t_(t),
        update_(update),
        left_(update.side == Side::kLeft),
        count_(Apply(mirror(), update.target.shape()).cols) {
    // On many vectors, it pays to skip the quarter of V's triangle that is all zeros.
    const Index half = count_ >= 2 * t.cols && !v.head.empty() ? t.cols / 2 : 0;
    const Index corner = rows_.LocalBefore(half, rows_.PartOf(ctx.rank()));
    projector_ = {v.head.Sub({0, 0, corner, half}), v.head.Rows(corner, v.head.rows - corner),
                  v.tail};
    subtracter_ = projector_;
  }

  absl::Status Run() {
    if (rows_.MaxLocalSize() < count_) RETURN_IF_ERROR(Fold());
    const bool summed = IsSummed(ctx_, rows_.spread);
    const Index step = UpdateChunk(ctx_.pool(), t_.cols, summed);
    std::optional<Chunk> waiting;
    for (Index first = 0; first < count_; first += step) {
      ASSIGN_OR_RETURN(Chunk chunk, Project(first, std::min(step, count_ - first)));
      if (waiting) RETURN_IF_ERROR(Subtract(*std::exchange(waiting, std::nullopt)));
      if (summed) {
        waiting = std::move(chunk);
      } else {
        RETURN_IF_ERROR(Subtract(std::move(chunk)));
      }
    }
    return waiting ? Subtract(*std::move(waiting)) : ctx_.stream().status();
  }

 private:
  Op mirror() const { return left_ ? Op::kNone : Op::kTranspose; }

  // The rows of C beside a strip.
  template <typename AnyView>
  AnyView Beside(const Strips& strips, int index, AnyView c) const {
    Index first = 0;
    for (int above = 0; above < index; ++above) first += strips[above].rows;
    return RowsAfter(mirror(), c, first, strips[index].rows);
  }

  // Where V is smaller than W, T goes into one of the two: Y = V·Tᴴ has V's zeros, H = I − V·Yᴴ and
  // Hᴴ = I − Y·Vᴴ.
  absl::Status Fold() {
    Strips& strips = left_ == (update_.op == Op::kNone) ? projector_ : subtracter_;
    const auto [corner, middle, tail] = strips;
    ASSIGN_OR_RETURN(folded_,
                     ctx_.Allocate(t_.type, Shape{corner.rows + middle.rows + tail.rows, t_.cols}));
    const View y = folded_->local();
    Index first = 0;
    for (const ConstView strip : strips) {
      ctx_.stream().lapack().MultiplyUpper(
          Side::kRight, Op::kAdjoint, 1, t_.Sub({0, 0, strip.cols, strip.cols}), strip,
          y.Sub({std::exchange(first, first + strip.rows), 0, strip.rows, strip.cols}));
    }
    const Index apart = update_.zero_beside_tail ? middle.rows : 0;
    strips = {y.Sub(Whole(corner.shape())), y.Rows(corner.rows, apart),
              y.Rows(corner.rows + apart, y.rows - corner.rows - apart)};
    return absl::OkStatus();
  }

  // W = Vᴴ·C
  absl::StatusOr<Chunk> Project(Index first, Index count) {
    Chunk chunk{RowsAfter(Flipped(mirror()), update_.source, first, count),
                RowsAfter(Flipped(mirror()), update_.target, first, count)};
    ASSIGN_OR_RETURN(chunk.projection, ctx_.Allocate(t_.type, Apply(mirror(), {t_.cols, count})));
    const View w = chunk.projection.local();
    const Op op = left_ ? Op::kAdjoint : Op::kNone;
    const auto factors = [&](int index) {
      const ConstView c = Beside(projector_, index, chunk.source);
      return left_ ? std::pair(projector_[index], c) : std::pair(c, projector_[index]);
    };
    if (update_.zero_beside_tail) {
      ctx_.stream().Fill(0, w);
    } else {
      const auto [a, b] = factors(2);
      if (LeavesNative(ctx_, w.type, {w.rows, w.cols, projector_[2].rows})) {
        LargeProduct(ctx_, op, Op::kNone, 1, a, b, 0, w);
      } else {
        RETURN_IF_ERROR(LongProduct(ctx_, op, Op::kNone, a, b, w));
      }
    }
    for (const int index : {1, 0}) {
      const auto [a, b] = factors(index);
      LargeProduct(ctx_, op, Op::kNone, 1, a, b, 1,
                   RowsAfter(mirror(), w, 0, projector_[index].cols));
    }
    chunk.sum = StartSum(ctx_, rows_.spread, w);
    return chunk;
  }

  // C −= V·(op(T)·W)
  absl::Status Subtract(Chunk chunk) {
    RETURN_IF_ERROR(ctx_.Wait(std::move(chunk.sum)));
    Stream& stream = ctx_.stream();
    if (!folded_) {
      const Scratch sum = std::move(chunk.projection);
      ASSIGN_OR_RETURN(chunk.projection, ctx_.Allocate(t_.type, sum.local().shape()));
      stream.lapack().MultiplyUpper(update_.side, update_.op, 1, t_, sum.local(),
                                    chunk.projection.local());
    }
    for (const int index : {0, 1, 2}) {
      const ConstView v = subtracter_[index];
      const ConstView w = RowsAfter(mirror(), chunk.projection.local(), 0, v.cols);
      const auto [a, b] = left_ ? std::pair(v, w) : std::pair(w, v);
      const Op op_b = left_ ? Op::kNone : Op::kAdjoint;
      const ConstView source = Beside(subtracter_, index, chunk.source);
      const View target = Beside(subtracter_, index, chunk.target);
      if (source.data == target.data ||
          LeavesNative(ctx_, v.type, {target.rows, target.cols, v.cols})) {
        if (source.data != target.data) stream.Copy(Op::kNone, source, target);
        LargeProduct(ctx_, Op::kNone, op_b, -1, a, b, 1, target);
      } else {
        stream.lapack().SubtractProduct(source, a, op_b, b, target);
      }
    }
    return stream.status();
  }

  Context& ctx_;
  const Axis rows_;
  const ConstView t_;
  const BlockUpdate& update_;
  const bool left_;
  const Index count_;
  Strips projector_;
  Strips subtracter_;
  std::optional<Scratch> folded_;
};

}  // namespace

absl::Status ApplyBlock(Context& ctx, const BlockVectors& v, ConstView t,
                        const BlockUpdate& update) {
  return BlockApplier(ctx, v, t, update).Run();
}

absl::Status InnerProducts(Context& ctx, const BlockVectors& v, const BlockVectors& c,
                           View product) {
  RETURN_IF_ERROR(LongProduct(ctx, Op::kAdjoint, Op::kNone, v.tail, c.tail, product));
  ctx.stream().Gemm(Op::kAdjoint, Op::kNone, 1, v.head, c.head, 1, product);
  return ctx.Wait(StartSum(ctx, v.rows.spread, product));
}

absl::Status LongProduct(Context& ctx, Op op_a, Op op_b, ConstView a, ConstView b, View c) {
  Stream& stream = ctx.stream();
  const Index length = Apply(op_a, a.shape()).cols;
  const Index step = LongestPlainSum(ctx.pool());
  if (RealType(c.type) == ScalarType::kFloat64 || length <= step) {
    stream.Gemm(op_a, op_b, 1, a, b, 0, c);
    return stream.status();
  }
  // Kahan's summation: what C could not take of one piece is carried into the next.
  ASSIGN_OR_RETURN(const Scratch carry, ctx.Allocate(c.type, c.shape()));
  ASSIGN_OR_RETURN(const Scratch before, ctx.Allocate(c.type, c.shape()));
  stream.Fill(0, c);
  for (Index first = 0; first < length; first += step) {
    const Index count = std::min(step, length - first);
    stream.Gemm(op_a, op_b, 1, RowsAfter(Flipped(op_a), a, first, count),
                RowsAfter(op_b, b, first, count), first == 0 ? 0 : 1, carry.local());
    stream.Copy(Op::kNone, c, before.local());
    stream.Axpby(1, Op::kNone, carry.local(), 1, c);
    stream.Axpby(-1, Op::kNone, c, 1, before.local());
    stream.Axpby(1, Op::kNone, before.local(), 1, carry.local());
  }
  return stream.status();
}

}  // namespace tilewise
