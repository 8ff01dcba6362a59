#include "worker/linalg/factor/cholesky.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/qr_strategy.h"
#include "core/status_macros.h"
#include "worker/device/lapack.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/factor/look_ahead.h"
#include "worker/linalg/factor/update.h"
#include "worker/linalg/solve/columns.h"
#include "worker/linalg/solve/condition.h"

namespace tilewise {
namespace {

// L = A's lower triangle, with zeros above it.
absl::Status CopyLower(Context& ctx, const Operand& a, const DistView& l) {
  const bool beside = a.op == Op::kNone && Aligned(a.distribution(), l.distribution);
  if (!beside) RETURN_IF_ERROR(Copy(ctx, a, l));
  const ConstDistView from = beside ? a.matrix : ConstDistView(l);
  ASSIGN_OR_RETURN(const Scratch diagonal, ctx.Allocate(l.type(), Shape{1, l.local.cols}));
  GetDiagonal(ctx, from, diagonal.local());
  ctx.stream().lapack().CopyTrapezoid(Trapezoid::kUnitLower, l.distribution, l.rank, 1, from.local,
                                      l.local);
  SetDiagonal(ctx, diagonal.local(), l);
  return ctx.stream().status();
}

// panel = panel·U⁻¹, by halves, so that all but the leaves is products.
void Divide(Stream& stream, Index leaf, ConstView upper, View panel) {
  if (panel.cols <= leaf) return stream.lapack().DivideByUpper(upper, panel);
  const Index head = CeilDiv(panel.cols, 2 * leaf) * leaf;
  const Index tail = panel.cols - head;
  Divide(stream, leaf, upper.Sub({0, 0, head, head}), panel.Cols(0, head));
  stream.Gemm(Op::kNone, Op::kNone, -1, panel.Cols(0, head), upper.Sub({0, head, head, tail}), 1,
              panel.Cols(head, tail));
  Divide(stream, leaf, upper.Sub({head, head, tail, tail}), panel.Cols(head, tail));
}

// A finished panel of L on its way to the rows and to the columns of the square that it updates.
class Journey {
 public:
  Journey(Context& ctx, const ConstDistView& panel, const DistView& square)
      : ctx_(ctx), panel_(panel), square_(square) {}

  absl::Status Start() {
    to_rows_.emplace(ctx_, Operand{panel_}, Beside(square_.distribution.rows), Cut::kCols, width());
    RETURN_IF_ERROR(to_rows_->Prefetch());
    return all_rows_arrive() ? absl::OkStatus() : SendToColumns(panel_);
  }

  // The result lasts as long as the journey.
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
  RightLooking(Context& ctx, const DistView& l) : ctx_(ctx), l_(l), n_(l.shape().rows) {}

  absl::Status Run() {
    const Index widest = PanelWidth(Factorization::kCholesky, ctx_.pool().gpu);
    Index width = PanelWidthAt(l_.distribution, 0, widest);
    ASSIGN_OR_RETURN(upper_, ctx_.Allocate(l_.type(), Shape{width, width}));
    for (Index first = 0; first < n_; first += width) {
      width = PanelWidthAt(l_.distribution, first, widest);
      RETURN_IF_ERROR(ctx_.Checkpoint(1 - std::pow(static_cast<double>(n_ - first) / n_, 3)));
      RETURN_IF_ERROR(Step(first, width));
    }
    return ctx_.stream().status();
  }

 private:
  absl::Status Step(Index first, Index width) {
    const Index end = first + width;
    const Index rest = n_ - end;
    const DistView diagonal = l_.Sub({first, first, width, width});
    const DistView below = l_.Sub({end, first, rest, width});
    std::unique_ptr<Journey> next;
    {
      // L₁₁·L₁₁ᴴ = A₁₁
      const LookAhead ahead(ctx_, l_.distribution);
      if (journey_) ApplyLowerUpdate(ahead.stream(), update_.Sub({0, 0, width, width}));
      ahead.stream().factors().FactorCholesky(diagonal.local);
      if (rest == 0) return absl::OkStatus();

      // L₂₁ = A₂₁·L₁₁⁻ᴴ
      const auto& [rows, cols] = diagonal.distribution;
      PanelStream downwards(ctx_, {diagonal}, {rows.Replicated(), cols}, Cut::kCols, width);
      RETURN_IF_ERROR(downwards.Prefetch());
      if (journey_) ApplyUpdate(ctx_.stream(), update_.Sub({width, 0, rest, width}));
      ASSIGN_OR_RETURN(const Panel factor, downwards.Next());
      if (!below.local.empty()) {
        const View upper = upper_.local().Sub({0, 0, width, width});
        ahead.stream().Copy(Op::kAdjoint, factor.local, upper);
        ahead.CatchUp();
        Divide(ahead.stream(), LeafWidth(ctx_.pool(), l_.type()), upper, below.local);
      }

      // A₂₂ −= L₂₀·L₂₀ᴴ
      next = std::make_unique<Journey>(ctx_, below, l_.Sub({end, end, rest, rest}));
      RETURN_IF_ERROR(next->Start());
      if (journey_) ApplyLowerUpdate(ctx_.stream(), update_.Sub({width, width, rest, rest}));
    }
    journey_ = std::move(next);
    ASSIGN_OR_RETURN(update_, journey_->Finish());
    return absl::OkStatus();
  }

  Context& ctx_;
  const DistView l_;
  const Index n_;
  Scratch upper_;
  std::unique_ptr<Journey> journey_;  // of the previous panel
  Update update_;                     // that it has yet to make
};

}  // namespace

absl::Status Cholesky(Context& ctx, const Operand& a, const DistView& l) {
  if (l.shape().empty()) return absl::OkStatus();
  RETURN_IF_ERROR(CopyLower(ctx, a, l));
  RETURN_IF_ERROR(RightLooking(ctx, l).Run());
  ASSIGN_OR_RETURN(const std::vector<Coefficient> pivots, DownloadDiagonal(ctx, l));
  const auto bad = std::ranges::find_if_not(
      pivots, [](Coefficient pivot) { return pivot.real() > 0 && std::isfinite(pivot.real()); });
  if (bad == pivots.end()) return absl::OkStatus();

  // NaN or infinity anywhere in a row reaches its pivot, so only a failure needs this search.
  RETURN_IF_ERROR(CopyLower(ctx, a, l));
  RETURN_IF_ERROR(RequireFinite(ctx, {l}, "A", "its lower triangle must be finite"));
  return ctx.Agree(absl::InvalidArgumentError(absl::StrFormat(
      "A is not positive definite: pivot %d (counting from 0) is %.3g; if rounding is the cause, "
      "add a small multiple of the identity",
      bad - pivots.begin(), bad->real())));
}

}  // namespace tilewise
