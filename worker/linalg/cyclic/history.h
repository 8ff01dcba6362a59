// One rank's view of an L-BFGS history. It owns nothing.
#pragma once

#include <algorithm>
#include <cstddef>

#include "core/cyclic/history.h"
#include "core/cyclic/ring.h"
#include "core/distribution.h"
#include "worker/device/cyclic.h"

namespace tilewise {

// Nothing outside the window is ever read, so a new history needs no clearing. Of YᵀY and SᵀS, only
// the upper triangle in the window's order is kept.
class History {
 public:
  // `block` has HistorySizes::bytes().
  History(const MatrixSpec& spec, const PoolShape& pool, int rank, std::byte* block,
          HistoryState& state)
      : distribution_(pool.Distribute(spec)),
        sizes_(spec.type, distribution_.LocalShape(rank), spec.history_slots),
        block_(block),
        state_(state) {}

  // Of each vector.
  const Distribution& distribution() const { return distribution_; }
  const HistorySizes& sizes() const { return sizes_; }
  HistoryState& state() const { return state_; }
  Ring ring() const {
    return {sizes_.slots, std::max<Index>(0, state_.accepted - sizes_.slots), state_.accepted};
  }

  View s() const { return Columns(0); }
  View y() const { return Columns(1); }
  PairColumns pairs() const { return {ring(), s(), y()}; }
  View sy() const { return grams().Cols(0, sizes_.slots); }
  View yy() const { return grams().Cols(sizes_.slots, sizes_.slots); }
  View ss() const { return grams().Cols(2 * sizes_.slots, sizes_.slots); }
  // The diagonal of SᵀY, as a strided row.
  View curvatures() const { return {sy().data, sy().type, 1, sizes_.slots, sizes_.slots + 1}; }

  // This rank's packed part of a vector, as one real column.
  template <typename Byte>
  BasicView<Byte> Flat(BasicView<Byte> local) const {
    return BasicView<Byte>::Packed(local.data, sizes_.type, {sizes_.length, 1});
  }

 private:
  std::byte* After(int matrices) const {
    return block_ + matrices * sizes_.slots * sizes_.column_bytes();
  }
  View Columns(int index) const {
    return {After(index), sizes_.type, sizes_.length, sizes_.slots,
            sizes_.column_bytes() / SizeOf(sizes_.type)};
  }
  View grams() const {
    return View::Packed(After(2), ScalarType::kFloat64, {sizes_.slots, 3 * sizes_.slots});
  }

  const Distribution distribution_;
  const HistorySizes sizes_;
  std::byte* const block_;
  HistoryState& state_;
};

}  // namespace tilewise
