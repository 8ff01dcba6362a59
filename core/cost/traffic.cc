#include "core/cost/traffic.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace tilewise {
namespace {

Index Cycle(const Axis& axis) { return axis.block * axis.parts(); }

// The indices below `end` that `rank` holds of both axes, block by block of the first.
Index CountShared(const Axis& coarse, const Axis& fine, int rank, Index end) {
  const int part = fine.PartOf(rank);
  Index count = 0;
  for (Index first = coarse.PartOf(rank) * coarse.block - coarse.offset % Cycle(coarse);
       first < end; first += Cycle(coarse)) {
    count += fine.LocalBefore(std::clamp<Index>(first + coarse.block, 0, end), part) -
             fine.LocalBefore(std::max<Index>(0, first), part);
  }
  return count;
}

Index Shared(const Axis& a, const Axis& b, int rank) {
  if (a.parts() == 1) return b.LocalSize(b.PartOf(rank));
  if (b.parts() == 1) return a.LocalSize(a.PartOf(rank));
  if (Cycle(a) < Cycle(b)) return Shared(b, a, rank);
  const Index cycles = Cycle(b) / std::gcd(Cycle(a), Cycle(b));
  if (cycles > a.size / Cycle(a)) return CountShared(a, b, rank, a.size);
  const Index period = cycles * Cycle(a);
  return a.size / period * CountShared(a, b, rank, period) +
         CountShared(a, b, rank, a.size % period);
}

}  // namespace

Traffic& Traffic::Copy(const Distribution& from, const Distribution& to) {
  return Aligned(from, to) ? *this : Add(from, to, 1);
}

Traffic& Traffic::Sum(const Distribution& partial, const Distribution& to) {
  const int ranks = to.grid().ranks();
  // An all-reduce counts its size once.
  const bool all_reduced = ranks > 1 && partial.copies() == ranks && to.copies() == ranks;
  return Add(partial, to, all_reduced ? 2 : partial.copies());
}

Traffic& Traffic::Add(const Distribution& from, const Distribution& to, int sources) {
  for (int rank = 0; rank < std::ssize(received_); ++rank) {
    const Index own = Shared(from.rows, to.rows, rank) * Shared(from.cols, to.cols, rank);
    received_[rank] +=
        sources * static_cast<double>(to.LocalShape(rank).elements()) - static_cast<double>(own);
  }
  return *this;
}

}  // namespace tilewise
