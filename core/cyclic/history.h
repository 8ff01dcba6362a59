// How much memory a rank's part of an L-BFGS history takes, and its steps. Pure.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/scalar.h"
#include "core/shape.h"

namespace tilewise {

inline constexpr int kMaxHistorySlots = 1024;

// One block holds S, then Y, as real matrices with a column for each slot, then SᵀY, YᵀY and SᵀS
// in float64.
struct HistorySizes {
  // `local` is the rank's part of one vector.
  HistorySizes(ScalarType vector_type, Shape local, Index slot_count)
      : type(RealType(vector_type)),
        length(local.elements() * (IsComplex(vector_type) ? 2 : 1)),
        slots(slot_count) {}

  // An odd number of cache lines, so that the columns start on a line and fall in different sets.
  int64_t column_bytes() const { return (CeilDiv(length * SizeOf(type), 128) | 1) * 128; }
  int64_t gram_bytes() const { return slots * slots * int64_t{sizeof(double)}; }
  int64_t bytes() const { return 2 * slots * column_bytes() + 3 * gram_bytes(); }

  // Into how many partial sums an inner product is cut: enough to fill a GPU.
  Index parts() const {
    return std::clamp<Index>(length / 2048, 1, std::min<Index>(8192, 131072 / slots));
  }
  // The products of S and Y with two vectors, and their partial sums.
  int64_t workspace_bytes() const {
    return 4 * std::max<Index>(slots, 2) * (parts() + 1) * int64_t{sizeof(double)};
  }

  ScalarType type;
  Index length;
  Index slots;
};

// What the host knows of a history. Equal on all ranks.
struct HistoryState {
  int64_t version = 0;   // the pairs offered
  int64_t accepted = 0;  // the logical index of the next pair
  bool last_accepted = false;
  // sᵀs, sᵀy and yᵀy of the newest accepted pair.
  double ss = 1;
  double sy = 1;
  double yy = 1;
};

}  // namespace tilewise
