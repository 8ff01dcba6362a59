#include "worker/linalg/spectral/band_reduction.h"

#include <algorithm>
#include <cmath>

#include "core/householder/blocking.h"
#include "core/spectral/eigh_blocking.h"
#include "core/status_macros.h"
#include "worker/linalg/householder/apply_q.h"
#include "worker/linalg/householder/block_reflector.h"
#include "worker/linalg/householder/local.h"
#include "worker/linalg/householder/panel.h"
#include "worker/linalg/spectral/hermitian.h"
#include "worker/linalg/transfer.h"

namespace tilewise {
namespace {

// A panel's block I − V·T·Vᴴ changes the rest of the matrix by −V·Zᴴ − Z·Vᴴ. Several such changes
// gather in left = [V Z …] and right = [Z V …], and meanwhile A stands for A − left·rightᴴ.
class BandReduction {
 public:
  BandReduction(Context& ctx, const DistView& a, View tau)
      : ctx_(ctx), a_(a), tau_(tau), n_(a.shape().rows), width_(BandWidth(ctx.pool(), a.type())) {}

  absl::Status Run() {
    if (n_ <= width_) return absl::OkStatus();
    const Index most = 2 * std::min(DeferredColumns(ctx_.pool()), n_ - width_);
    const Distribution pairs{a_.distribution.rows, a_.distribution.cols.Sub(0, most)};
    ASSIGN_OR_RETURN(left_, ctx_.Allocate(a_.type(), pairs));
    ASSIGN_OR_RETURN(right_, ctx_.Allocate(a_.type(), pairs));
    if (!HeldWhole(pairs)) {
      ASSIGN_OR_RETURN(gathered_,
                       ctx_.Allocate(a_.type(), Distribution{pairs.rows.Replicated(), pairs.cols}));
    }
    for (Index first = 0, rest = n_ - width_; rest > 0; first += width_, rest -= width_) {
      const double share_left = static_cast<double>(n_ - first) / static_cast<double>(n_);
      RETURN_IF_ERROR(ctx_.Checkpoint(1 - std::pow(share_left, 3)));
      RETURN_IF_ERROR(ReducePanel(first));
      if (used_ < most && rest > width_) continue;
      const Rect pending{n_ - rest, 0, rest, std::exchange(used_, 0)};
      RETURN_IF_ERROR(SubtractHermitian(ctx_, left_.view().Sub(pending),
                                        all_right().Sub(pending).local,
                                        a_.Sub({n_ - rest, n_ - rest, rest, rest})));
    }
    return absl::OkStatus();
  }

 private:
  const DistView& all_right() const {
    return HeldWhole(a_.distribution) ? right_.view() : gathered_.view();
  }

  // Stores `from` in `right`, and sends it to every rank.
  absl::Status Publish(const DistView& from, Rect place) {
    ctx_.stream().Copy(Op::kNone, from.local, right_.view().Sub(place).local);
    if (HeldWhole(a_.distribution)) return absl::OkStatus();
    return Redistribute(ctx_, from, gathered_.view().Sub(place));
  }

  // to = Xᴴ·Y, where both are dealt as A's rows are.
  absl::Status SumProducts(ConstView x, ConstView y, View to) {
    ctx_.stream().Gemm(Op::kAdjoint, Op::kNone, 1, x, y, 0, to);
    return ctx_.Wait(ctx_.communicator().AllReduce(Group::kWorld, to));
  }

  absl::Status ReducePanel(Index first) {
    Stream& stream = ctx_.stream();
    stream.Gemm(Op::kNone, Op::kAdjoint, -1, left_.view().Sub({first, 0, n_ - first, used_}).local,
                all_right().Sub({first, 0, width_, used_}).local, 1,
                a_.Sub({first, first, n_ - first, width_}).local);

    // The last panel may have fewer rows than columns.
    const Index top = first + width_;
    const Index rows = n_ - top;
    const Index count = std::min(width_, rows);
    const DistView panel = a_.Sub({top, first, rows, count});
    ASSIGN_OR_RETURN(const Scratch t, ctx_.Allocate(a_.type(), Shape{count, count}));
    stream.Fill(0, t.local());
    RETURN_IF_ERROR(FactorPanel(ctx_, panel, t.local()).status());
    stream.Copy(Op::kTranspose, DiagonalOf(t.local()), tau_.Rows(first, count));
    const Rect near{top, used_, rows, count};
    const Rect far{top, used_ + count, rows, count};
    const DistView v = left_.view().Sub(near);
    CopyTrapezoid(ctx_, Trapezoid::kUnitLower, panel.local, v);
    if (count < width_) {
      const View others = a_.Sub({top, first + count, rows, width_ - count}).local;
      RETURN_IF_ERROR(ApplyBlock(ctx_, {v.local.Rows(0, 0), v.local, v.distribution.rows},
                                 t.local(), {Side::kLeft, Op::kAdjoint, others, others}));
    }
    RETURN_IF_ERROR(Publish(v, far));
    const DistView z = left_.view().Sub(far);
    RETURN_IF_ERROR(FormPartner(top, v.local, all_right().Sub(far).local, t.local(), z.local));
    RETURN_IF_ERROR(Publish(z, near));
    used_ += 2 * count;
    return stream.status();
  }

  // Z = X − ½·V·Tᴴ·(Vᴴ·X) with X = (A·V − left·(rightᴴ·V))·T
  absl::Status FormPartner(Index top, ConstView v, ConstView all_v, ConstView t, View z) {
    Stream& stream = ctx_.stream();
    const Rect pending{top, 0, n_ - top, used_};
    ASSIGN_OR_RETURN(const Scratch product, ctx_.Allocate(v.type, v.shape()));
    ASSIGN_OR_RETURN(const Scratch overlaps, ctx_.Allocate(v.type, Shape{used_, v.cols}));
    ASSIGN_OR_RETURN(const Scratch squares, ctx_.Allocate(v.type, Shape{v.cols, 2 * v.cols}));
    const View inner = squares.local().Cols(0, v.cols);
    const View folded = squares.local().Cols(v.cols, v.cols);
    RETURN_IF_ERROR(SumProducts(right_.view().Sub(pending).local, v, overlaps.local()));
    stream.Gemm(Op::kNone, Op::kNone, 1, a_.Sub({top, top, n_ - top, n_ - top}).local, all_v, 0,
                product.local());
    stream.Gemm(Op::kNone, Op::kNone, -1, left_.view().Sub(pending).local, overlaps.local(), 1,
                product.local());
    stream.Gemm(Op::kNone, Op::kNone, 1, product.local(), t, 0, z);
    RETURN_IF_ERROR(SumProducts(v, z, inner));
    stream.Gemm(Op::kAdjoint, Op::kNone, 1, t, inner, 0, folded);
    stream.Gemm(Op::kNone, Op::kNone, -0.5, v, folded, 1, z);
    return stream.status();
  }

  Context& ctx_;
  const DistView a_;
  const View tau_;
  const Index n_;
  const Index width_;
  Scratch left_;
  Scratch right_;
  Scratch gathered_;  // all rows of `right_`, on a pool of several ranks
  Index used_ = 0;    // columns of both
};

// One rank has each block. Seen with one row less, the band is an ordinary matrix, and what a block
// holds outside the band lands in the rows for bulges.
absl::Status GatherBand(Context& ctx, const ConstDistView& a, View band) {
  const Index n = band.cols;
  const Index width = band.rows / 2;
  const View unskewed{band.data, band.type, n, n, band.rows - 1};
  ctx.stream().Fill(0, band);
  for (Index first = 0; first < n; first += width) {
    for (Index top = first; top < std::min(n, first + 2 * width); top += width) {
      const Rect block{top, first, std::min(width, n - top), std::min(width, n - first)};
      const ConstView mine = a.Sub(block).local;
      if (!mine.empty()) ctx.stream().Copy(Op::kNone, mine, unskewed.Sub(block));
    }
  }
  ctx.stream().Fill(0, band.Rows(width + 1, width - 1));
  return ctx.Wait(ctx.communicator().AllReduce(Group::kWorld, band));
}

}  // namespace

absl::Status ReduceToBand(Context& ctx, const DistView& a, View tau, View band) {
  RETURN_IF_ERROR(BandReduction(ctx, a, tau).Run());
  return GatherBand(ctx, a, band);
}

absl::Status UndoBandReduction(Context& ctx, const ConstDistView& a, ConstView tau,
                               const DistView& y) {
  const Index width = BandWidth(ctx.pool(), a.type());
  const Index count = a.shape().rows - width;
  if (count <= 0) return absl::OkStatus();
  const Operand vectors{a.Sub({width, 0, count, count})};
  ASSIGN_OR_RETURN(const Scratch factors,
                   ctx.Allocate(a.type(), BlockFactorsShape(ctx.pool(), count)));
  RETURN_IF_ERROR(ctx.Stage("", 0, 0.05, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const Scratch squares, ctx.Allocate(a.type(), Shape{1, count}));
    return BuildBlockFactors(ctx, vectors, tau.Rows(0, count), factors.local(), squares.local());
  }));
  return ctx.Stage("", 0.05, 1, [&] {
    return ApplyQ(ctx, {vectors, factors.local()}, Side::kRight, Op::kAdjoint,
                  y.Sub({0, width, y.shape().rows, count}));
  });
}

}  // namespace tilewise
