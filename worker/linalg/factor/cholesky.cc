#include "worker/linalg/factor/cholesky.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/errors/cause.h"
#include "core/product/emulation.h"
#include "core/status_macros.h"
#include "worker/device/lapack.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/factor/condition.h"
#include "worker/linalg/factor/look_ahead.h"
#include "worker/linalg/product/large_product.h"
#include "worker/linalg/product/update.h"

namespace tilewise {
namespace {

// cuBLAS's gemm outruns its herk, and the panel's kernels fill the gaps between the smaller calls.
constexpr Index kMaxTriangle = 4096;
// Nearer the end, the updates are too short to hide a deep panel's own factorization.
constexpr Index kLeastDeepPanelsLeft = 3;

// A matrix with A's lower triangle, dealt as L is: where it lies if that will do, and otherwise
// copied into L.
absl::StatusOr<ConstDistView> AlignWithFactor(Context& ctx, const HermitianOperand& a,
                                              const DistView& l) {
  const Operand lower = a.uplo == Uplo::kUpper ? a.matrix.Turned() : a.matrix;
  const bool conjugate =
      a.uplo == Uplo::kUpper && a.matrix.op == Op::kTranspose && IsComplex(l.type());
  if (lower.op == Op::kNone && !conjugate && Aligned(lower.distribution(), l.distribution)) {
    return lower.matrix;
  }
  RETURN_IF_ERROR(Copy(ctx, lower, l));
  if (conjugate) ctx.stream().Conjugate(l.local);
  return ConstDistView(l);
}

// `count` columns of L = those of A's lower triangle, with zeros above it.
absl::Status CopyLower(Context& ctx, const ConstDistView& a, const DistView& l, Index first,
                       Index count) {
  const Rect square{first, first, count, count};
  const Rect trapezoid{first, first, l.shape().rows - first, count};
  const DistView to = l.Sub(trapezoid);
  ASSIGN_OR_RETURN(const Scratch diagonal, ctx.Allocate(l.type(), Shape{1, to.local.cols}));
  GetDiagonal(ctx, a.Sub(square), diagonal.local());
  ctx.stream().Fill(0, l.Sub({0, first, first, count}).local);
  ctx.stream().lapack().CopyTrapezoid(Trapezoid::kUnitLower, to.distribution, to.rank, 1,
                                      a.Sub(trapezoid).local, to.local);
  SetDiagonal(ctx, diagonal.local(), l.Sub(square));
  return ctx.stream().status();
}

// A finished panel of L on its way to the rows and to the columns of the square that it updates.
class PanelBroadcast {
 public:
  PanelBroadcast(Context& ctx, const ConstDistView& panel, const DistView& square)
      : ctx_(ctx), panel_(panel), square_(square) {}

  absl::Status Start() {
    to_rows_.emplace(ctx_, Operand{panel_}, Beside(square_.distribution.rows), Cut::kCols, width());
    RETURN_IF_ERROR(to_rows_->Prefetch());
    return all_rows_arrive() ? absl::OkStatus() : SendToColumns(panel_);
  }

  // The result lasts as long as the broadcast.
  absl::StatusOr<Update> Finish() {
    ASSIGN_OR_RETURN(const Panel left, to_rows_->Next());
    if (all_rows_arrive()) {
      RETURN_IF_ERROR(SendToColumns({Beside(square_.distribution.rows), panel_.rank, left.local}));
    }
    ASSIGN_OR_RETURN(const Panel right, to_columns_->Next());
    return Update{-1, left, {.local = right.local, .op = Op::kAdjoint}, 1, square_};
  }

 private:
  Index width() const { return panel_.shape().cols; }
  // If so, a rank picks the rows for its columns from what it has received.
  bool all_rows_arrive() const { return square_.distribution.rows.parts() == 1; }
  Distribution Beside(const Axis& axis) const {
    return {axis, panel_.distribution.cols.Replicated()};
  }

  absl::Status SendToColumns(const ConstDistView& from) {
    to_columns_.emplace(ctx_, Operand{from}, Beside(square_.distribution.cols), Cut::kCols,
                        width());
    return to_columns_->Prefetch();
  }

  Context& ctx_;
  const ConstDistView panel_;
  const DistView square_;
  std::optional<PanelStream> to_rows_;
  std::optional<PanelStream> to_columns_;
};

// Right-looking, with look-ahead: a panel is updated, factored and sent before the previous one
// updates the rest of the matrix. Nothing waits for the device, and a bad pivot stops nothing.
class RightLooking {
 public:
  RightLooking(Context& ctx, const ConstDistView& a, const DistView& l)
      : ctx_(ctx), a_(a), l_(l), n_(l.shape().rows) {}

  absl::Status Run() {
    Index width = WidthAt(0);
    RETURN_IF_ERROR(CopyLower(ctx_, a_, l_, 0, width));
    for (Index first = 0; first < n_; first += width) {
      if (first > 0) width = WidthAt(first);
      RETURN_IF_ERROR(ctx_.Checkpoint(1 - std::pow(static_cast<double>(n_ - first) / n_, 3)));
      RETURN_IF_ERROR(Step(first, width));
    }
    return ctx_.stream().status();
  }

 private:
  Index WidthAt(Index first) const {
    if (HeldWhole(l_.distribution) && n_ - first <= CholeskyTailOrder(ctx_.pool().device)) {
      return n_ - first;
    }
    const Index deep = DeepCholeskyPanelWidth(ctx_.pool().device);
    const Index rest = n_ - first - deep;
    const bool gains = HeldWhole(l_.distribution) && rest >= kLeastDeepPanelsLeft * deep &&
                       ctx_.arithmetic().precision.mode == Precision::Mode::kEmulated &&
                       LeavesNative(ctx_, l_.type(), LowerHalf({rest, rest, deep}));
    return gains ? deep
                 : PanelWidthAt(l_.distribution, first, CholeskyPanelWidth(ctx_.pool().device));
  }

  // Beside an update, only blocks of the usual width are factored in one launch.
  void FactorDiagonal(Stream& stream, View square) const {
    const Index head = std::min(square.rows, CholeskyPanelWidth(ctx_.pool().device));
    const Index tail = square.rows - head;
    if (tail == 0) return stream.factors().FactorCholesky(square);
    const View top = square.Sub({0, 0, head, head});
    const View below = square.Sub({head, 0, tail, head});
    const View corner = square.Sub({head, head, tail, tail});
    stream.factors().FactorCholesky(top);
    stream.factors().TrsmRightLowerAdjoint(top, below);
    stream.RankK(Uplo::kLower, Op::kNone, Op::kAdjoint, -1, below, 1, corner);
    FactorDiagonal(stream, corner);
  }

  absl::Status Step(Index first, Index width) {
    const Index end = first + width;
    const Index rest = n_ - end;
    const DistView diagonal = l_.Sub({first, first, width, width});
    const DistView below = l_.Sub({end, first, rest, width});
    if (rest == 0) {
      if (broadcast_) ApplyLowerUpdate(ctx_, ctx_.stream(), update_, kMaxTriangle);
      ctx_.stream().factors().FactorCholesky(diagonal.local);
      return absl::OkStatus();
    }
    std::unique_ptr<PanelBroadcast> next;
    {
      // L₁₁·L₁₁ᴴ = A₁₁
      const LookAhead ahead(ctx_, l_.distribution);
      if (broadcast_) ApplyLowerUpdate(ctx_, ahead.stream(), update_.Sub({0, 0, width, width}));
      FactorDiagonal(ahead.stream(), diagonal.local);

      // L₂₁ = A₂₁·L₁₁⁻ᴴ
      const auto& [rows, cols] = diagonal.distribution;
      PanelStream downwards(ctx_, {diagonal}, {rows.Replicated(), cols}, Cut::kCols, width);
      RETURN_IF_ERROR(downwards.Prefetch());
      if (broadcast_) ApplyUpdate(ctx_, ctx_.stream(), update_.Sub({width, 0, rest, width}));
      ASSIGN_OR_RETURN(const Panel factor, downwards.Next());
      ahead.CatchUp();
      ahead.stream().factors().TrsmRightLowerAdjoint(factor.local, below.local);

      // A₂₂ −= L₂₀·L₂₀ᴴ. The first panel has no update to hide behind, but it has the copy.
      next = std::make_unique<PanelBroadcast>(ctx_, below, l_.Sub({end, end, rest, rest}));
      RETURN_IF_ERROR(next->Start());
      if (broadcast_) {
        ApplyLowerUpdate(ctx_, ctx_.stream(), update_.Sub({width, width, rest, rest}),
                         kMaxTriangle);
      } else {
        RETURN_IF_ERROR(CopyLower(ctx_, a_, l_, end, rest));
      }
    }
    broadcast_ = std::move(next);
    ASSIGN_OR_RETURN(update_, broadcast_->Finish());
    return absl::OkStatus();
  }

  Context& ctx_;
  const ConstDistView a_;
  const DistView l_;
  const Index n_;
  std::unique_ptr<PanelBroadcast> broadcast_;  // of the previous panel
  Update update_;                              // that it has yet to make
};

}  // namespace

absl::Status Cholesky(Context& ctx, const HermitianOperand& a, const DistView& l) {
  if (l.shape().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(ConstDistView beside, AlignWithFactor(ctx, a, l));
  RETURN_IF_ERROR(RightLooking(ctx, beside, l).Run());
  ASSIGN_OR_RETURN(const std::vector<Coefficient> pivots, DownloadDiagonal(ctx, l));
  const auto bad = std::ranges::find_if_not(
      pivots, [](Coefficient pivot) { return pivot.real() > 0 && std::isfinite(pivot.real()); });
  if (bad == pivots.end()) return absl::OkStatus();

  // NaN or infinity anywhere in a row reaches its pivot, so only a failure needs this search.
  ASSIGN_OR_RETURN(beside, AlignWithFactor(ctx, a, l));
  RETURN_IF_ERROR(CopyLower(ctx, beside, l, 0, l.shape().cols));
  const Operand triangle{l, a.uplo == Uplo::kLower ? Op::kNone : Op::kAdjoint};
  RETURN_IF_ERROR(RequireFinite(ctx, triangle, a.name, "it must be finite"));
  return ctx.Agree(LinearAlgebraError(absl::StrFormat(
      "%s is not positive definite: pivot %d (counting from 0) is %s; if rounding is the cause, "
      "add a small multiple of the identity",
      a.name, bad - pivots.begin(),
      std::isnan(bad->real()) ? "not positive" : absl::StrFormat("%.3g", bad->real()))));
}

}  // namespace tilewise
