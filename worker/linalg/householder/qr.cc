#include "worker/linalg/householder/qr.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/householder/blocking.h"
#include "core/status_macros.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/householder/local.h"
#include "worker/linalg/householder/panel.h"
#include "worker/linalg/householder/range.h"
#include "worker/linalg/householder/reflector_panel.h"

namespace tilewise {
namespace {

// Right-looking QR by panels. All ranks share the work on each panel, so unless A's rows are
// already dealt to all of them, a panel travels out to be factored and back to be applied. The
// previous block's update is held back to cover both transfers.
class RightLookingQr {
 public:
  RightLookingQr(Context& ctx, const DistView& a, View tau, View block_factors)
      : ctx_(ctx),
        a_(a),
        tau_(tau),
        block_factors_(block_factors),
        in_place_(a.distribution.rows.parts() == ctx.communicator().size()) {}

  absl::StatusOr<QrMethod> Run(std::optional<Index> band) {
    const auto [width, k] = block_factors_.shape();
    for (Index first = 0; first < k; first += width) {
      const Shape left{a_.shape().rows - first, a_.shape().cols - first};
      RETURN_IF_ERROR(ctx_.Checkpoint(1 - QrFlops(left) / QrFlops(a_.shape())));
      RETURN_IF_ERROR(Step(FromDiagonal(a_.shape(), first, std::min(width, k - first), band)));
    }
    RETURN_IF_ERROR(Update(stale_.cols));
    return method_;
  }

 private:
  absl::Status Step(Rect rect) {
    const DistView home = a_.Sub(rect);
    const View t = block_factors_.Sub({0, rect.col, rect.cols, rect.cols});
    const Index second_half = stale_.cols / 2;
    RETURN_IF_ERROR(Update(in_place_ ? stale_.cols : home.local.cols));

    Scratch shared;
    if (!in_place_) {
      ASSIGN_OR_RETURN(shared,
                       ctx_.Allocate(a_.type(), Distribution{SharedRows(home.distribution),
                                                             home.distribution.cols.Replicated()}));
      ASSIGN_OR_RETURN(Transfer outward, Transfer::StartCopy(ctx_, home, shared.view()));
      RETURN_IF_ERROR(Update(stale_.cols - second_half));
      RETURN_IF_ERROR(outward.Finish());
    }
    const DistView& panel = in_place_ ? home : shared.view();
    ASSIGN_OR_RETURN(const QrMethod used, FactorPanel(ctx_, panel, t));
    method_ = std::max(method_, used);
    ctx_.stream().Copy(Op::kTranspose, DiagonalOf(t), tau_.Rows(rect.col, rect.cols));

    ASSIGN_OR_RETURN(ReflectorPanel back,
                     ReflectorPanel::Start(ctx_, {panel}, home.distribution.rows));
    RETURN_IF_ERROR(Update(stale_.cols));
    RETURN_IF_ERROR(back.Finish());
    if (!in_place_) RETURN_IF_ERROR(Redistribute(ctx_, back.stored(), home));
    block_ = std::move(back);
    block_factor_ = t;
    const Index end = rect.col + rect.cols;
    stale_ = a_.Sub({rect.row, end, rect.rows, a_.shape().cols - end}).local;
    return absl::OkStatus();
  }

  // Applies the latest block to at most `count` more of this rank's columns.
  absl::Status Update(Index count) {
    count = std::min(count, stale_.cols);
    if (count <= 0) return absl::OkStatus();
    const View columns = stale_.Cols(0, count);
    stale_ = stale_.Cols(count, stale_.cols - count);
    return ApplyBlock(ctx_, block_->vectors(), block_factor_,
                      {Side::kLeft, Op::kAdjoint, columns, columns});
  }

  Context& ctx_;
  const DistView a_;
  const View tau_;
  const View block_factors_;
  const bool in_place_;
  QrMethod method_ = QrMethod::kCholeskyQr;
  std::optional<ReflectorPanel> block_;
  ConstView block_factor_;
  View stale_;  // the columns that have yet to see the latest block
};

}  // namespace

std::string_view Name(QrMethod method) {
  constexpr std::string_view kNames[] = {"cholesky-qr", "cholesky-qr2", "shifted-cholesky-qr",
                                         "tsqr"};
  return kNames[static_cast<int>(method)];
}

absl::StatusOr<QrMethod> Qr(Context& ctx, const DistView& a, View tau, View block_factors,
                            std::optional<Index> band) {
  if (a.shape().empty()) return QrMethod::kCholeskyQr;
  ASSIGN_OR_RETURN(const double factor, ScaleIntoRange(ctx, a));
  ctx.stream().Fill(0, block_factors);
  ASSIGN_OR_RETURN(const QrMethod method, RightLookingQr(ctx, a, tau, block_factors).Run(band));
  RETURN_IF_ERROR(UnscaleR(ctx, factor, a));
  return method;
}

absl::Status ExtractR(Context& ctx, const Operand& factored, const DistView& r) {
  const Operand top = factored.Sub(Whole(r.shape()));
  const bool aligned =
      top.op == Op::kNone && top.type() == r.type() && Aligned(top.distribution(), r.distribution);
  if (!aligned) RETURN_IF_ERROR(Copy(ctx, top, r));
  CopyTrapezoid(ctx, Trapezoid::kUpper, aligned ? top.matrix.local : r.local, r);
  return ctx.stream().status();
}

}  // namespace tilewise
