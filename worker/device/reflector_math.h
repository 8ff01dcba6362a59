// The scalars of a Householder reflector, which the chase's kernels share.
#pragma once

#include <cmath>

#include "core/expression/careful_sums.h"

namespace tilewise {

// (I − τ·v·vᴴ)ᴴ·x = β·e₁ with a real β, where v is 1 above `scale` times the rest of x.
template <typename R>
struct ReflectorScalars {
  // From x's first entry and the squared norm of the rest. The matrix's largest entries are near 1,
  // so an x whose square could lose digits to underflow is far below rounding, and counts as 0.
  TILEWISE_EVERYWHERE ReflectorScalars(R re, R im, R rest) : beta(re) {
    constexpr R kNegligible = sizeof(R) == 4 ? 0x1p-90 : 0x1p-900;
    const R square = re * re + im * im + rest;
    if (square < kNegligible || (rest == 0 && im == 0)) return;
    beta = -std::copysign(std::sqrt(square), re);
    tau_re = (beta - re) / beta;
    tau_im = -im / beta;
    const R size = (re - beta) * (re - beta) + im * im;
    scale_re = (re - beta) / size;
    scale_im = -im / size;
  }

  R beta;
  R tau_re = 0;
  R tau_im = 0;
  R scale_re = 0;
  R scale_im = 0;
};

}  // namespace tilewise
