// Householder QR of one of TSQR's tiles, by one team.
#pragma once

#include "worker/device/reflector_math.h"
#include "worker/device/sycl/launch.h"

namespace tilewise::on_sycl {

// A member works on the column of its number, and takes its sums in double precision.
template <typename E>
class TileQr {
 public:
  TileQr(const Team& team, View tile)
      : team_(team), tile_(tile), me_(team.member()), tau_(team.Vector<Sum>(0)) {}

  // Replaces the tile with its Q.
  void Run(View r) const {
    const Index n = tile_.cols;
    for (Index k = 0; k < n; ++k) {
      if (me_ == k) tau_[k] = MakeReflector();
      team_.Barrier();
      Reflect(k, Conj(tau_[k]));
    }
    for (Index i = 0; me_ < n && i < n; ++i) At<E>(r, i, me_) = i <= me_ ? Mine(i) : E{};
    for (Index k = n - 1; k >= 0; --k) {
      team_.Barrier();
      Reflect(k, tau_[k]);
      team_.Barrier();
      for (Index i = 0; me_ == k && i < tile_.rows; ++i) {
        Mine(i) = i < k ? E{} : element::Convert<E>(Make<Sum>(i == k ? 1 : 0) - tau_[k] * V(i, k));
      }
    }
  }

 private:
  using Sum = decltype(element::In<double>(E{}));

  E& Mine(Index row) const { return At<E>(tile_, row, me_); }
  Sum V(Index row, Index k) const {
    return row == k ? Make<Sum>(1) : element::In<double>(At<E>(tile_, row, k));
  }

  // Turns this column, from the diagonal down, into β and v, and returns τ. A power of two brings
  // its largest entry near 1.
  Sum MakeReflector() const {
    double largest = 0;
    for (Index i = me_; i < tile_.rows; ++i) largest = std::fmax(largest, LargestPart(Mine(i)));
    const int exponent = largest > 0 ? sycl::ilogb(largest) : 0;
    const auto scaled = [&](Index i) {
      const Sum value = element::In<double>(Mine(i));
      return Make<Sum>(std::ldexp(RealPart(value), -exponent),
                       std::ldexp(ImagPart(value), -exponent));
    };
    double rest = 0;
    for (Index i = me_ + 1; i < tile_.rows; ++i) rest += SquaredMagnitude(scaled(i));
    const ReflectorScalars<double> scalars(RealPart(scaled(me_)), ImagPart(scaled(me_)), rest);
    const Sum scale = Make<Sum>(scalars.scale_re, scalars.scale_im);
    for (Index i = me_ + 1; i < tile_.rows; ++i) Mine(i) = element::Convert<E>(scale * scaled(i));
    Mine(me_) = Make<E>(std::ldexp(scalars.beta, exponent));
    return Make<Sum>(scalars.tau_re, scalars.tau_im);
  }

  // Applies I − τ·v·vᴴ, with v in column k, to the columns after it.
  void Reflect(Index k, Sum tau) const {
    if (me_ <= k || me_ >= tile_.cols) return;
    const auto mine = [&](Index i) { return element::In<double>(Mine(i)); };
    Sum weight{};
    for (Index i = k; i < tile_.rows; ++i) weight = weight + Conj(V(i, k)) * mine(i);
    weight = tau * weight;
    for (Index i = k; i < tile_.rows; ++i)
      Mine(i) = element::Convert<E>(mine(i) - V(i, k) * weight);
  }

  const Team& team_;
  const View tile_;
  const Index me_;
  Sum* const tau_;
};

}  // namespace tilewise::on_sycl
