// One step of the chase of a band's bulges, by one team.
#pragma once

#include "worker/device/reflector_math.h"
#include "worker/device/sycl/launch.h"

namespace tilewise::on_sycl {

// Unless stated, a member works on the row of its number.
template <typename E>
class Chase {
 public:
  Chase(const Team& team, View band)
      : team_(team),
        band_(band),
        ld_(band.rows - 1),
        me_(team.member()),
        v_(team.Vector<E>(0)),
        w_(team.Vector<E>(1)),
        u_(team.Vector<E>(2)) {}

  // As SpectralKernels::ChaseStep. `kept` may be null.
  void Step(Index sweep, Index step, E* reflector, E* kept) const {
    const Index width = band_.rows / 2;
    const Index first = sweep + 1 + step * width;
    const Index order = std::min(width, band_.cols - first);
    const Index below = std::min(width, band_.cols - first - order);
    E* const block = &At<E>(band_, 0, first);
    E tau{};
    if (step == 0) {
      tau = Reflect(block - ld_, order, v_);
    } else {
      tau = reflector[0];
      v_[me_] = me_ == 0 ? Make<E>(1) : me_ < order ? reflector[me_] : E{};
      team_.Barrier();
    }
    if (kept != nullptr && me_ < order) kept[me_] = me_ == 0 ? tau : v_[me_];
    UpdateDiagonalBlock(tau, block, order);
    if (below == 0) return;
    const E sigma = MoveBulge(tau, block + order, below, order);
    if (me_ < below) reflector[me_] = me_ == 0 ? sigma : u_[me_];
  }

 private:
  // Turns x into β·e₁, and returns the τ of the reflector that does so. `v` gets its vector.
  E Reflect(E* x, Index count, E* v) const {
    const E mine = me_ < count ? x[me_] : E{};
    if (me_ == 0) w_[0] = mine;
    const Part<E> rest = team_.Sum(me_ == 0 ? 0 : SquaredMagnitude(mine));
    const ReflectorScalars<Part<E>> scalars(RealPart(w_[0]), ImagPart(w_[0]), rest);
    v[me_] = me_ == 0 ? Make<E>(1) : Make<E>(scalars.scale_re, scalars.scale_im) * mine;
    if (me_ < count) x[me_] = me_ == 0 ? Make<E>(scalars.beta) : E{};
    team_.Barrier();
    return Make<E>(scalars.tau_re, scalars.tau_im);
  }

  // The lower triangle of D = Hᴴ·D·H, as D −= v·wᴴ + w·vᴴ.
  void UpdateDiagonalBlock(E tau, E* d, Index order) const {
    const Index cols = me_ < order ? order : 0;
    E w{};
    for (Index j = 0; j < cols; ++j) {
      const E entry = j <= me_ ? d[me_ + j * ld_] : Conj(d[j + me_ * ld_]);
      w = w + (j == me_ ? Make<E>(RealPart(entry)) : entry) * v_[j];
    }
    w = tau * w;
    w = w - Scaled<E>(0.5, tau) * team_.Sum(Conj(w) * v_[me_]) * v_[me_];
    w_[me_] = w;
    team_.Barrier();
    for (Index j = 0; j < std::min(cols, me_ + 1); ++j) {
      d[me_ + j * ld_] = d[me_ + j * ld_] - (Conj(w_[j]) * v_[me_] + Conj(v_[j]) * w);
    }
    team_.Barrier();
  }

  // B = Gᴴ·B·H, where the new reflector G clears the first column of B·H. Returns G's τ.
  E MoveBulge(E tau, E* b, Index rows, Index cols) const {
    if (me_ < rows) {
      E x{};
      for (Index j = 0; j < cols; ++j) x = x + b[me_ + j * ld_] * v_[j];
      x = tau * x;
      for (Index j = 0; j < cols; ++j) b[me_ + j * ld_] = b[me_ + j * ld_] - x * Conj(v_[j]);
    }
    const E sigma = Reflect(b, rows, u_);
    if (me_ > 0 && me_ < cols) {  // a member for each column
      E* const column = b + me_ * ld_;
      E projection{};
      for (Index i = 0; i < rows; ++i) projection = projection + Conj(u_[i]) * column[i];
      projection = Conj(sigma) * projection;
      for (Index i = 0; i < rows; ++i) column[i] = column[i] - projection * u_[i];
    }
    return sigma;
  }

  const Team& team_;
  const View band_;
  const Index ld_;  // with which the band is an ordinary matrix
  const Index me_;
  E* const v_;
  E* const w_;
  E* const u_;
};

}  // namespace tilewise::on_sycl
