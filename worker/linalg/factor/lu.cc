#include "worker/linalg/factor/lu.h"

#include <cmath>
#include <memory>
#include <utility>

#include "core/status_macros.h"
#include "worker/linalg/factor/look_ahead.h"
#include "worker/linalg/factor/triangular.h"
#include "worker/linalg/product/update.h"

namespace tilewise {
namespace {

// Right-looking, with look-ahead: a panel's owner updates, factors and sends it before the previous
// panel updates the rest of the matrix. The pivots stay on the device, and nothing waits for it.
class RightLooking {
 public:
  RightLooking(Context& ctx, const LuFactors& factors)
      : ctx_(ctx),
        a_(factors.lu),
        pivots_(factors.pivots),
        n_(a_.shape().rows),
        widest_(LuPanelWidth(ctx.pool().device)) {}

  absl::Status Run() {
    for (Index first = 0; first < n_; first += WidthAt(first)) {
      RETURN_IF_ERROR(ctx_.Checkpoint(1 - std::pow(static_cast<double>(n_ - first) / n_, 3)));
      RETURN_IF_ERROR(Step(first, WidthAt(first)));
    }
    // Each column of L takes the exchanges that came after it in one pass.
    for (Index first = 0, end = 0; first < n_; first = end) {
      end = first + WidthAt(first);
      ctx_.stream().factors().SwapRows(pivots_.Rows(end, n_ - end), end,
                                       a_.Sub({end, first, n_ - end, end - first}).local);
    }
    return ctx_.stream().status();
  }

 private:
  Index WidthAt(Index first) const { return PanelWidthAt(a_.distribution, first, widest_); }

  absl::Status Step(Index first, Index width) {
    const DistView panel = a_.Sub({first, first, n_ - first, width});
    const auto& [rows, cols] = panel.distribution;
    const View pivots = pivots_.Rows(first, width);
    auto next = std::make_unique<PanelStream>(
        ctx_, Operand{panel}, Distribution{rows, cols.Replicated()}, Cut::kCols, width);
    Request pivots_sent;
    {
      const LookAhead ahead(ctx_, a_.distribution);
      Eliminate(ahead.stream(), first, width);
      ahead.stream().factors().FactorLu(panel.local, first, pivots);
      RETURN_IF_ERROR(next->Prefetch());
      if (!HeldWhole(a_.distribution)) {
        pivots_sent = ctx_.communicator().Broadcast(Group::kWorld, cols.Owner(0), pivots);
      }
      Eliminate(ctx_.stream(), first + width, n_ - first - width);
    }
    RETURN_IF_ERROR(ctx_.Wait(std::move(pivots_sent)));
    broadcast_ = std::move(next);
    ASSIGN_OR_RETURN(const Panel arrived, broadcast_->Next());
    previous_ = arrived.local;
    return absl::OkStatus();
  }

  // Applies the previous panel to `count` columns: U₁₂ = L₁₁⁻¹·(P·A)₁₂ and A₂₂ −= L₂₁·U₁₂.
  void Eliminate(Stream& stream, Index col, Index count) const {
    const Index top = n_ - previous_.rows;
    const Index width = previous_.cols;
    const Index rest = previous_.rows - width;
    const DistView columns = a_.Sub({top, col, previous_.rows, count});
    if (columns.local.empty()) return;
    const View u = columns.local.Rows(0, width);
    stream.factors().SwapRows(pivots_.Rows(top, width), top, columns.local);
    stream.Trsm(Side::kLeft, Uplo::kLower, Op::kNone, Diag::kUnit, 1, previous_.Rows(0, width), u);
    ApplyUpdate(ctx_, stream,
                {-1,
                 {.local = previous_.Rows(width, rest)},
                 {.local = u},
                 1,
                 columns.Sub({width, 0, rest, count})});
  }

  Context& ctx_;
  const DistView a_;
  const View pivots_;
  const Index n_;
  const Index widest_;
  std::unique_ptr<PanelStream> broadcast_;  // holds `previous_`
  ConstView previous_;                      // the last panel, from its diagonal down
};

}  // namespace

absl::Status Lu(Context& ctx, const LuFactors& factors) { return RightLooking(ctx, factors).Run(); }

void Permute(Context& ctx, const LuFactors& factors, const DistView& b) {
  ctx.stream().factors().SwapRows(factors.pivots, 0, b.local);
}

absl::Status Substitute(Context& ctx, const LuFactors& factors, Op op, const DistView& b) {
  const Operand both{factors.lu, op};
  const bool l_first = op == Op::kNone;
  RETURN_IF_ERROR(
      Trsm(ctx, Side::kLeft, {both, Uplo::kLower, l_first ? Diag::kUnit : Diag::kNonUnit}, b));
  return Trsm(ctx, Side::kLeft, {both, Uplo::kUpper, l_first ? Diag::kNonUnit : Diag::kUnit}, b);
}

}  // namespace tilewise
