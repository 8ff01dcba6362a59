#include "worker/linalg/spectral/chase.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/spectral/eigh_blocking.h"
#include "core/spectral/eigh_choice.h"
#include "core/status_macros.h"
#include "worker/device/spectral_kernels.h"
#include "worker/linalg/columns.h"

namespace tilewise {
namespace {

// The work of a sweep, or of a group, falls linearly.
double ShareDone(Index done, Index all) {
  return 1 - std::pow(1 - static_cast<double>(done) / static_cast<double>(all), 2);
}

// Every rank does all the work, and keeps only its own reflectors.
absl::Status ChaseAlone(Context& ctx, const ChaseLayout& layout, View band, View kept) {
  const Index sweeps = layout.order - 1;
  const Index at_once = std::min(sweeps, SweepsAtOnce(ctx.pool()));
  ASSIGN_OR_RETURN(const Scratch progress, ctx.Allocate(ScalarType::kInt64, Shape{at_once + 1, 1}));
  for (Index first = 0; first < sweeps; first += at_once) {
    RETURN_IF_ERROR(ctx.Checkpoint(ShareDone(first, sweeps)));
    ctx.stream().spectral().ChaseSweeps(band, first, std::min(at_once, sweeps - first), layout,
                                        kept, progress.local());
  }
  return ctx.stream().status();
}

// Each rank runs the steps of its own groups (Lang, "A parallel algorithm for reducing symmetric
// banded matrices to tridiagonal form"). At each tick, group g runs sweep tick − g. Its first step
// finishes a column, which goes to the group before. Its second makes a reflector for the group
// after.
class Ring {
 public:
  Ring(Context& ctx, const ChaseLayout& layout, View band, View kept)
      : ctx_(ctx), layout_(layout), band_(band), kept_(kept) {}

  absl::Status Run() {
    ASSIGN_OR_RETURN(reflectors_,
                     ctx_.Allocate(band_.type, Shape{layout_.width, 2 * layout_.groups()}));
    for (Index tick = 0; tick < layout_.order - 1; ++tick) {
      if (tick % SweepsAtOnce(ctx_.pool()) == 0) {
        RETURN_IF_ERROR(ctx_.Checkpoint(ShareDone(tick, layout_.order)));
      }
      for (const Index half : {0, 1}) RETURN_IF_ERROR(RunHalf(tick, half));
    }
    return ctx_.stream().status();
  }

 private:
  // A group sends one while it receives the next.
  View Reflector(Index group, Index tick) const {
    return reflectors_.local().Cols(2 * group + tick % 2, 1);
  }

  absl::Status RunHalf(Index tick, Index half) {
    sends_.clear();
    receives_.clear();
    for (Index group = 0; group <= tick; ++group) {
      const Index sweep = tick - group;
      const Index step = 2 * group + half;
      const Index first = sweep + 1 + step * layout_.width;
      if (first >= layout_.order) break;
      const View reflector = Reflector(group, tick);
      if (layout_.Owner(group) == layout_.rank) {
        const Rect place{half * layout_.width, layout_.ColumnsBefore(group) + sweep + 1,
                         layout_.width, 1};
        ctx_.stream().spectral().ChaseStep(band_, sweep, step, reflector,
                                           kept_.empty() ? View{} : kept_.Sub(place));
      }
      if (half == 0 && group > 0) {
        Pass(group, band_.Cols(first, 1), group - 1, band_.Cols(first, 1));
      } else if (half == 1 && first + layout_.width < layout_.order) {
        Pass(group, reflector, group + 1, Reflector(group + 1, tick + 1));
      }
    }
    if (sends_.empty() && receives_.empty()) return absl::OkStatus();
    return ctx_.Wait(ctx_.communicator().Exchange(sends_, receives_));
  }

  void Pass(Index sender, ConstView from, Index receiver, View to) {
    if (layout_.Owner(sender) == layout_.rank) {
      sends_.push_back({layout_.Owner(receiver), from.data, from.bytes()});
    }
    if (layout_.Owner(receiver) == layout_.rank) {
      receives_.push_back({layout_.Owner(sender), to.data, to.bytes()});
    }
  }

  Context& ctx_;
  const ChaseLayout layout_;
  const View band_;
  const View kept_;
  Scratch reflectors_;
  std::vector<Send> sends_;
  std::vector<Receive> receives_;
};

}  // namespace

ChaseLayout ChaseLayoutOf(const Context& ctx, ScalarType type, Index order) {
  return {order, BandWidth(ctx.pool(), type), ctx.communicator().size(), ctx.rank()};
}

absl::StatusOr<Tridiagonal> Chase(Context& ctx, View band, View kept) {
  const Index n = band.cols;
  const ChaseLayout layout = ChaseLayoutOf(ctx, band.type, n);
  const bool ring = ChasesInRing(ctx.pool(), band.type, n);
  ctx.stream().Fill(0, kept);
  RETURN_IF_ERROR(ring ? Ring(ctx, layout, band, kept).Run() : ChaseAlone(ctx, layout, band, kept));

  ASSIGN_OR_RETURN(const std::vector<Coefficient> entries, Download(ctx, band.Rows(0, 2)));
  std::vector<double> mine(2 * n);
  for (Index i = 0; i < 2 * n - 1; ++i) mine[i % 2 * n + i / 2] = entries[i].real();
  std::vector<double> first_ranks = ctx.rank() == 0 ? mine : std::vector<double>(2 * n);
  RETURN_IF_ERROR(ctx.Wait(ctx.communicator().AllReduceHost(first_ranks, Reduction::kSum)));
  // Reflectors from chases that differ in one bit would not fit together.
  RETURN_IF_ERROR(ctx.Agree(ring || mine == first_ranks
                                ? absl::OkStatus()
                                : absl::InternalError("the ranks' tridiagonal matrices differ")));
  const auto middle = first_ranks.begin() + n;
  return Tridiagonal{{first_ranks.begin(), middle}, {middle, first_ranks.end()}};
}

// The next group travels while the current one is used.
absl::Status UndoChase(Context& ctx, View kept, View y) {
  const ChaseLayout layout = ChaseLayoutOf(ctx, y.type, y.cols);
  const ScalarType wide = Promote(y.type, ScalarType::kFloat64);
  ASSIGN_OR_RETURN(const Scratch prepared,
                   ctx.Allocate(wide, Shape{PreparedGroupElements(layout.width, y.cols), 1}));
  ASSIGN_OR_RETURN(
      const Scratch received,
      ctx.Allocate(y.type, Shape{2 * layout.width, layout.ranks > 1 ? 2 * y.cols : 0}));
  const auto reflectors = [&](Index group) {
    return layout.Owner(group) == layout.rank
               ? kept.Cols(layout.ColumnsBefore(group), layout.Columns(group))
               : received.local().Cols(group % 2 * y.cols, layout.Columns(group));
  };
  const auto send = [&](Index group) {
    return ctx.communicator().Broadcast(Group::kWorld, layout.Owner(group), reflectors(group));
  };
  RETURN_IF_ERROR(ctx.Wait(send(0)));
  for (Index group = 0; group < layout.groups(); ++group) {
    RETURN_IF_ERROR(ctx.Checkpoint(ShareDone(group, layout.groups())));
    Request next = group + 1 < layout.groups() ? send(group + 1) : Request();
    if (!y.empty()) {
      ctx.stream().spectral().UndoChase(reflectors(group),
                                        y.Cols(layout.FirstRow(group), layout.Columns(group)),
                                        prepared.local());
    }
    RETURN_IF_ERROR(ctx.Wait(std::move(next)));
  }
  return ctx.stream().status();
}

}  // namespace tilewise
