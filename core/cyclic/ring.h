// A window on a ring of slots, and the BLAS routines that work on one.
#pragma once

#include <algorithm>
#include <array>

#include "core/shape.h"

namespace tilewise {

// The logical indices [oldest, next), where index i lives in slot i mod `slots`.
// 1 ≤ slots, 0 ≤ oldest and 0 ≤ next − oldest ≤ slots.
struct Ring {
  Index slots = 1;
  Index oldest = 0;
  Index next = 0;

  Index size() const { return next - oldest; }
  // Positions count from the oldest, and go on through the slots outside the window.
  Index Slot(Index position) const { return (oldest % slots + position) % slots; }
  // The first `count` positions, and the others.
  std::array<Ring, 2> Split(Index count) const {
    return {Ring{slots, oldest, oldest + count}, Ring{slots, oldest + count, next}};
  }
  // Two runs of consecutive slots, oldest first. The second is empty unless the window wraps.
  std::array<Ring, 2> Runs() const { return Split(std::min(size(), slots - Slot(0))); }
};

// With w the window's slots, oldest first. "Upper" is in that order.
enum class CyclicRoutine {
  kAxpby,  // y[w] = α·x[w] + β·y[w]
  kDmv,    // y[w] = α·op(a[w])∘x[w] + β·y[w]
  kDsv,    // y[w] = x[w] / op(a[w])
  kTrsv,   // y[w] = op(triu(A[w,w]))⁻¹·x[w]
  kGemv,   // y[w] = α·op(A[w,w])·x[w] + β·y[w]
  kHemv,   // y[w] = α·H·x[w] + β·y[w], H Hermitian with the upper triangle of A[w,w]
};

constexpr bool TakesMatrix(CyclicRoutine routine) {
  return routine == CyclicRoutine::kTrsv || routine == CyclicRoutine::kGemv ||
         routine == CyclicRoutine::kHemv;
}

constexpr bool Divides(CyclicRoutine routine) {
  return routine == CyclicRoutine::kDsv || routine == CyclicRoutine::kTrsv;
}

}  // namespace tilewise
