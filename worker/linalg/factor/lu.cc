#include "worker/linalg/factor/lu.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <numeric>
#include <ranges>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/status_macros.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/factor/look_ahead.h"
#include "worker/linalg/factor/move_rows.h"
#include "worker/linalg/factor/triangular.h"
#include "worker/linalg/product/update.h"

namespace tilewise {
namespace {

// All of a panel on the rank that has its first entry.
Distribution OnOneRank(Distribution panel) {
  Axis& rows = panel.rows;
  rows.offset = rows.Owner(0) * rows.size;
  rows.block = rows.size;
  return panel;
}

int OwnerOfCorner(const Distribution& a) {
  return a.rows.Owner(0) * a.rows.digit().stride + a.cols.Owner(0) * a.cols.digit().stride;
}

// Right-looking, with look-ahead: a panel is updated, factored and sent before the previous one
// updates the rest of the matrix. One rank factors it, so the pivots are those of partial pivoting
// on any grid. Unless the rows are split among ranks, only the end waits for the device.
class RightLooking {
 public:
  RightLooking(Context& ctx, const DistView& a, View pivots)
      : ctx_(ctx), a_(a), pivots_(pivots), m_(a.shape().rows), n_(a.shape().cols) {}

  // Returns the order of the rows.
  absl::StatusOr<std::vector<Index>> Run() {
    const Index k = pivots_.rows;
    std::vector<Rect> panels;
    for (Index first = 0; first < k; first += panels.back().cols) {
      RETURN_IF_ERROR(ctx_.Checkpoint(1 - FlopsFrom(first) / FlopsFrom(0)));
      const Index width = PanelWidthAt(a_.distribution, first, LuPanelWidth(ctx_.pool().device));
      panels.push_back({first, first, m_ - first, std::min(width, k - first)});
      RETURN_IF_ERROR(Step(panels.back()));
    }
    RETURN_IF_ERROR(Eliminate(ctx_.stream(), k, n_ - k));
    return OrderRowsOfL(panels);
  }

 private:
  bool rows_are_split() const { return a_.distribution.rows.parts() > 1; }

  double FlopsFrom(Index first) const {
    const auto shorter = static_cast<double>(std::min(m_, n_) - first);
    return shorter * shorter * (static_cast<double>(std::max(m_, n_) - first) - shorter / 3);
  }

  absl::Status Step(Rect rect) {
    const DistView panel = a_.Sub(rect);
    const Index end = rect.col + rect.cols;
    const Distribution beside{panel.distribution.rows, panel.distribution.cols.Replicated()};
    const View pivots = pivots_.Rows(rect.col, rect.cols);
    auto next = std::make_unique<PanelStream>(ctx_, Operand{panel}, beside, Cut::kCols, rect.cols);
    Request pivots_sent;
    {
      const LookAhead ahead(ctx_, a_.distribution);
      RETURN_IF_ERROR(Eliminate(ahead.stream(), rect.col, rect.cols));
      RETURN_IF_ERROR(FactorPanel(ahead.stream(), panel, rect.row, pivots));
      RETURN_IF_ERROR(next->Prefetch());
      if (!HeldWhole(a_.distribution)) {
        pivots_sent =
            ctx_.communicator().Broadcast(Group::kWorld, OwnerOfCorner(panel.distribution), pivots);
      }
      RETURN_IF_ERROR(Eliminate(ctx_.stream(), end, n_ - end));
    }
    RETURN_IF_ERROR(ctx_.Wait(std::move(pivots_sent)));
    broadcast_ = std::move(next);
    ASSIGN_OR_RETURN(const Panel arrived, broadcast_->Next());
    previous_ = {beside, a_.rank, arrived.local};
    return rows_are_split() ? ListMoves(pivots, rect.row) : absl::OkStatus();
  }

  absl::Status FactorPanel(Stream& stream, const DistView& panel, Index first, View pivots) const {
    if (!rows_are_split()) {
      stream.factors().FactorLu(panel.local, first, pivots);
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const Scratch whole, ctx_.Allocate(a_.type(), OnOneRank(panel.distribution)));
    RETURN_IF_ERROR(Redistribute(ctx_, panel, whole.view()));
    stream.factors().FactorLu(whole.local(), first, pivots);
    return Redistribute(ctx_, whole.view(), panel);
  }

  // What a panel's exchanges come to, in rows that count from its top.
  absl::Status ListMoves(ConstView pivots, Index top) {
    ASSIGN_OR_RETURN(const std::vector<double> partners, DownloadMagnitudes(ctx_, pivots));
    std::map<Index, Index> sources;
    const auto source = [&](Index row) -> Index& {
      return sources.try_emplace(row, row).first->second;
    };
    for (Index i = 0; i < pivots.rows; ++i) {
      std::swap(source(i), source(static_cast<Index>(partners[i]) - top));
    }
    moved_from_.clear();
    moved_to_.clear();
    for (const auto [to, from] : sources) {
      moved_from_.push_back(from);
      moved_to_.push_back(to);
    }
    return absl::OkStatus();
  }

  // Applies the previous panel to `count` columns: U₁₂ = L₁₁⁻¹·(P·A)₁₂ and A₂₂ −= L₂₁·U₁₂.
  absl::Status Eliminate(Stream& stream, Index col, Index count) const {
    const auto [height, width] = previous_.shape();
    const Index top = m_ - height;
    const DistView columns = a_.Sub({top, col, height, count});
    if (width == 0 || columns.local.cols == 0) return absl::OkStatus();
    if (rows_are_split()) {
      RETURN_IF_ERROR(MoveRows(ctx_, {moved_from_, moved_to_}, columns));
    } else {
      stream.factors().SwapRows(pivots_.Rows(top, width), top, columns.local);
    }
    const DistView u = columns.Sub({0, 0, width, count});
    if (!u.local.empty()) {
      stream.Trsm(Side::kLeft, Uplo::kLower, Op::kNone, Diag::kUnit, 1,
                  previous_.local.Rows(0, width), u.local);
    }
    PanelStream downwards(ctx_, {u}, {u.distribution.rows.Replicated(), u.distribution.cols},
                          Cut::kRows, width);
    ASSIGN_OR_RETURN(const Panel right, downwards.Next());
    const Panel left{.local = previous_.Sub({width, 0, height - width, width}).local};
    ApplyUpdate(ctx_, stream, {-1, left, right, 1, columns.Sub({width, 0, height - width, count})});
    return absl::OkStatus();
  }

  // Each panel of L takes all the exchanges that came after it in one pass.
  absl::StatusOr<std::vector<Index>> OrderRowsOfL(const std::vector<Rect>& panels) const {
    ASSIGN_OR_RETURN(const std::vector<double> partners, DownloadMagnitudes(ctx_, pivots_));
    std::vector<Index> destinations(m_);
    std::iota(destinations.begin(), destinations.end(), 0);
    std::vector<Index> rows(m_);
    for (const Rect panel : std::views::reverse(panels)) {
      const Index end = panel.col + panel.cols;
      if (end < pivots_.rows) {
        for (Index i = end; i < m_; ++i) rows[i] = destinations[i] - end;
        RETURN_IF_ERROR(MoveRows(ctx_, {.to = std::span(rows).subspan(end)},
                                 a_.Sub({end, panel.col, m_ - end, panel.cols})));
      }
      for (Index i = end - 1; i >= panel.col; --i) {
        std::swap(destinations[i], destinations[static_cast<Index>(partners[i])]);
      }
    }
    for (Index i = 0; i < m_; ++i) rows[destinations[i]] = i;
    return rows;
  }

  Context& ctx_;
  const DistView a_;
  const View pivots_;  // on every rank: row i was exchanged with row pivots[i]
  const Index m_;
  const Index n_;
  std::unique_ptr<PanelStream> broadcast_;  // holds `previous_`
  ConstDistView previous_;                  // the last panel, from its diagonal down
  std::vector<Index> moved_from_;           // its exchanges, if the rows are split
  std::vector<Index> moved_to_;
};

}  // namespace

absl::StatusOr<LuFactors> Lu(Context& ctx, const DistView& a) {
  const Index k = std::min(a.shape().rows, a.shape().cols);
  ASSIGN_OR_RETURN(const Scratch pivots, ctx.Allocate(ScalarType::kFloat64, Shape{k, 1}));
  ASSIGN_OR_RETURN(std::vector<Index> order, RightLooking(ctx, a, pivots.local()).Run());
  return LuFactors{{a}, std::move(order)};
}

absl::Status Divide(Context& ctx, const LuFactors& factors, Op op, const DistView& b) {
  const TriangularOperand lower{factors.lu, Uplo::kLower, Diag::kUnit};
  const TriangularOperand upper{factors.lu, Uplo::kUpper};
  if (op != Op::kNone) {
    RETURN_IF_ERROR(TrsmAdjoint(ctx, Side::kLeft, upper, b));
    RETURN_IF_ERROR(TrsmAdjoint(ctx, Side::kLeft, lower, b));
    return MoveRows(ctx, {.to = factors.order}, b);
  }
  RETURN_IF_ERROR(MoveRows(ctx, {.from = factors.order}, b));
  RETURN_IF_ERROR(ctx.Stage("", 0, 0.5, [&] { return Trsm(ctx, Side::kLeft, lower, b); }));
  return ctx.Stage("", 0.5, 1, [&] { return Trsm(ctx, Side::kLeft, upper, b); });
}

absl::Status StoreOrder(Context& ctx, const std::vector<Index>& order, const DistView& column) {
  if (column.local.empty()) return absl::OkStatus();
  const Axis& rows = column.distribution.rows;
  for (const Run& run : rows.Runs(rows.PartOf(column.rank))) {
    const View part = column.local.Rows(run.to, run.length);
    ctx.stream().CopyToDevice(&order[run.from], part.data, part.bytes());
  }
  return ctx.stream().Synchronize();
}

absl::StatusOr<std::vector<Index>> LoadOrder(Context& ctx, const Operand& column) {
  const Index n = column.shape().rows;
  std::vector<Index> order(n);
  if (n == 0) return order;
  ASSIGN_OR_RETURN(const Scratch whole,
                   ctx.Allocate(column.type(), ctx.pool().Distribute({n, 1}, Layout::kReplicated)));
  RETURN_IF_ERROR(Copy(ctx, column, whole.view()));
  ctx.stream().CopyToHost(whole.local().data, order.data(), whole.local().bytes());
  RETURN_IF_ERROR(ctx.stream().Synchronize());
  std::vector<bool> listed(n);
  for (Index i = 0; i < n; ++i) {
    if (order[i] < 0 || order[i] >= n || listed[order[i]]) {
      return ctx.Agree(absl::InvalidArgumentError(absl::StrFormat(
          "entry %d (counting from 0) of the permutation is %d; it must list each of the rows 0 to "
          "%d once",
          i, order[i], n - 1)));
    }
    listed[order[i]] = true;
  }
  return order;
}

}  // namespace tilewise
