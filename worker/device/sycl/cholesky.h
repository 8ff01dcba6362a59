// The Cholesky factorization of a small matrix by one team.
#pragma once

#include "worker/device/sycl/launch.h"

namespace tilewise::on_sycl {

// Replaces the lower triangle with its factor, with a member for each row. It stops at a pivot that
// is not positive and finite, which stays on the diagonal, and returns whether there was none.
template <typename E>
bool FactorLower(const Team& team, indexing::Array<E> a, Index order) {
  const Index i = team.member();
  bool sound = true;
  for (Index k = 0; k < order; ++k) {
    team.Barrier();
    const Part<E> pivot = RealPart(a.at(k, k));
    const Part<E> root = std::sqrt(pivot);
    sound = sound && pivot > 0 && std::isfinite(pivot);
    const bool below = sound && i > k && i < order;
    if (below) a.at(i, k) = a.at(i, k) / root;
    team.Barrier();
    if (sound && i == k) a.at(k, k) = Make<E>(root);
    for (Index j = k + 1; below && j <= i; ++j) {
      a.at(i, j) = a.at(i, j) - a.at(i, k) * Conj(a.at(j, k));
    }
  }
  team.Barrier();
  return sound;
}

}  // namespace tilewise::on_sycl
