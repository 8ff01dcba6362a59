#include "worker/linalg/indexing/route.h"

#include "core/indexing/sort_bytes.h"
#include "core/status_macros.h"

namespace tilewise::indexing {
namespace {

Shape ParcelShape(Index items, Cut cut, Index width) {
  return cut == Cut::kRows ? Shape{items, width} : Shape{width, items};
}

}  // namespace

absl::StatusOr<Route> Route::To(Context& ctx, ConstView owners) {
  const int ranks = ctx.communicator().size();
  Route route(ctx);
  route.starts_.resize(ranks + 1);
  ASSIGN_OR_RETURN(route.order_, AllocateNumbers(ctx, owners.rows));
  if (!owners.empty()) {
    ASSIGN_OR_RETURN(const Scratch sorted, AllocateNumbers(ctx, owners.rows));
    ASSIGN_OR_RETURN(const Scratch work, AllocateBytes(ctx, SortBytes(owners.rows)));
    ASSIGN_OR_RETURN(const Scratch numbers, AllocateNumbers(ctx, ranks + 1));
    ASSIGN_OR_RETURN(const Scratch starts, AllocateNumbers(ctx, ranks + 1));
    IndexKernels& kernels = ctx.stream().indexing();
    kernels.Sort({}, Strided::Of(owners), sorted.local(), route.order_.local(), work.local());
    kernels.Enumerate({}, {}, numbers.local());
    kernels.Search({}, Strided::Of(sorted.local()), owners.rows, Strided::Of(numbers.local()),
                   starts.local());
    ASSIGN_OR_RETURN(route.starts_, ReadNumbers(ctx, starts.local()));
  }
  ASSIGN_OR_RETURN(const std::vector<Index> all, ShareNumbers(ctx, route.starts_));
  for (int rank = 0; rank < ranks; ++rank) {
    const Index place = rank * (ranks + 1) + ctx.rank();
    route.arriving_.push_back(all[place + 1] - all[place]);
  }
  return route;
}

Chosen Route::ItemsFor(int rank, Cut cut, Index width) const {
  const View order = order_.local();
  const Selection items =
      Selection::Listed(order.Rows(starts_[rank], starts_[rank + 1] - starts_[rank]), order.rows);
  const Selection all = Selection::All(width);
  return cut == Cut::kRows ? Chosen{items, all} : Chosen{all, items};
}

absl::StatusOr<Route::Parcels> Route::NewOutgoing(ScalarType type, Cut cut, Index width) const {
  Parcels parcels(arriving_.size());
  for (int rank = 0; rank < std::ssize(parcels); ++rank) {
    if (rank == ctx_->rank()) continue;
    ASSIGN_OR_RETURN(parcels[rank], ctx_->Allocate(type, ItemsFor(rank, cut, width).shape()));
  }
  return parcels;
}

absl::StatusOr<Route::Parcels> Route::NewAnswers(ScalarType type, Cut cut, Index width) const {
  Parcels parcels;
  for (const Index items : arriving_) {
    ASSIGN_OR_RETURN(parcels.emplace_back(), ctx_->Allocate(type, ParcelShape(items, cut, width)));
  }
  return parcels;
}

absl::Status Route::Exchange(const Parcels& leaving, const Parcels& arriving) const {
  std::vector<Send> sends;
  std::vector<Receive> receives;
  for (int rank = 0; rank < std::ssize(leaving); ++rank) {
    if (rank == ctx_->rank()) continue;
    sends.push_back({rank, leaving[rank].local().data, leaving[rank].local().bytes()});
    receives.push_back({rank, arriving[rank].local().data, arriving[rank].local().bytes()});
  }
  return ctx_->Wait(ctx_->communicator().Exchange(sends, receives));
}

absl::StatusOr<Route::Parcels> Route::Deliver(const Strided& items, Cut cut, Index width) const {
  ASSIGN_OR_RETURN(const Parcels leaving, NewOutgoing(items.type, cut, width));
  ASSIGN_OR_RETURN(Parcels arriving, NewAnswers(items.type, cut, width));
  for (int rank = 0; rank < std::ssize(leaving); ++rank) {
    const View parcel = (rank == ctx_->rank() ? arriving[rank] : leaving[rank]).local();
    if (!parcel.empty())
      ctx_->stream().indexing().Gather(items, ItemsFor(rank, cut, width), parcel);
  }
  RETURN_IF_ERROR(Exchange(leaving, arriving));
  return arriving;
}

absl::Status Route::Return(const Parcels& answers, Cut cut, View to) const {
  const Index width = cut == Cut::kRows ? to.cols : to.rows;
  ASSIGN_OR_RETURN(const Parcels arriving, NewOutgoing(to.type, cut, width));
  RETURN_IF_ERROR(Exchange(answers, arriving));
  for (int rank = 0; rank < std::ssize(answers); ++rank) {
    const View parcel = (rank == ctx_->rank() ? answers[rank] : arriving[rank]).local();
    if (parcel.empty()) continue;
    ctx_->stream().indexing().Scatter(Strided::Of(parcel), ItemsFor(rank, cut, width),
                                      /*accumulate=*/false, to, {});
  }
  return absl::OkStatus();
}

}  // namespace tilewise::indexing
