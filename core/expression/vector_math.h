// exp, log and tanh for a CPU. They have no branches, calls or tables, so a loop over them becomes
// vector code, which the C library's do not. The first two are within about one unit in the last
// place, and tanh within three.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

namespace tilewise::element {

template <std::floating_point R>
class VectorMath {
 public:
  static R Exp(R x) {
    // Beyond this the result is 0 or infinite.
    constexpr R kEnd = kDouble ? 750 : 105;
    const auto [n, excess] = Reduce(x < -kEnd ? -kEnd : x > kEnd ? kEnd : x);
    const R half = Nearest(n / 2);  // 2ⁿ may be out of range
    return (1 + excess) * PowerOfTwo(half) * PowerOfTwo(n - half);
  }

  // t / (t + 2) for t = e²ˣ − 1.
  static R Tanh(R x) {
    const R size = std::fabs(x);
    const auto [n, excess] = Reduce(size > 20 ? 40 : 2 * size);
    const R t = (PowerOfTwo(n) - 1) + PowerOfTwo(n) * excess;
    return std::copysign(t / (t + 2), x);
  }

  // x = 2ⁿ·(1 + f) with √½ ≤ 1 + f < √2, and log(1 + f) = 2·artanh s for s = f / (2 + f).
  static R Log(R x) {
    constexpr Bits kRoot = std::bit_cast<Bits>(std::numbers::sqrt2_v<R> / 2);
    const bool subnormal = x < Limits::min();
    const Bits shifted =
        std::bit_cast<Bits>(subnormal ? x * R{0x1p64} : x) + (std::bit_cast<Bits>(R{1}) - kRoot);
    const R n = std::bit_cast<R>(std::bit_cast<Bits>(kRounder) + (shifted >> kFractionBits)) -
                (kRounder + kBias) - (subnormal ? R{64} : R{0});
    const R f = std::bit_cast<R>((shifted & ((Bits{1} << kFractionBits) - 1)) + kRoot) - 1;
    const R s = f / (2 + f);
    const R tail = s * s * Polynomial(kLogSeries, s * s);
    const R half_square = f * f / 2;
    const R result = n * kLn2High + (f - (half_square - (s * (half_square + tail) + n * kLn2Low)));
    const R special = x < 0 ? Limits::quiet_NaN() : x == 0 ? -Limits::infinity() : x;
    const R finite = x < Limits::infinity() ? result : special;
    return x > 0 ? finite : special;
  }

 private:
  using Limits = std::numeric_limits<R>;
  static constexpr bool kDouble = std::is_same_v<R, double>;
  using Bits = std::conditional_t<kDouble, uint64_t, uint32_t>;

  static constexpr int kFractionBits = Limits::digits - 1;
  static constexpr R kBias = Limits::max_exponent - 1;
  // Its sum with a small number is rounded to a whole one, which is then in the lowest bits.
  static constexpr R kRounder = Bits{3} << (kFractionBits - 1);
  // The first part is so short that its product with an exponent is exact.
  static constexpr R kLn2High = kDouble ? 0x1.62e42feep-1 : 0x1.62ep-1;
  static constexpr R kLn2Low = kDouble ? 0x1.a39ef35793c76p-33 : 0x1.0bfbe8p-15;

  // 1/2!, 1/3!, …
  static constexpr auto kExpSeries = [] {
    std::array<R, kDouble ? 12 : 6> terms{};
    double factorial = 1;
    for (int k = 2; R& term : terms) term = static_cast<R>(1 / (factorial *= k++));
    return terms;
  }();
  // 2/3, 2/5, …
  static constexpr auto kLogSeries = [] {
    std::array<R, kDouble ? 10 : 4> terms{};
    for (int k = 1; R& term : terms) term = static_cast<R>(2.0 / (k += 2));
    return terms;
  }();

  // eˣ = 2ⁿ·(1 + excess).
  struct Reduced {
    R n;
    R excess;
  };

  static Reduced Reduce(R x) {
    const R n = Nearest(x * std::numbers::log2e_v<R>);
    const R r = (x - n * kLn2High) - n * kLn2Low;
    return {n, r + r * r * Polynomial(kExpSeries, r)};
  }

  // The even and the odd terms are summed side by side.
  template <size_t kCount>
  static R Polynomial(const std::array<R, kCount>& terms, R x) {
    R even = terms[kCount - 2];
    R odd = terms[kCount - 1];
    for (size_t k = kCount - 2; k > 0; k -= 2) {
      even = even * (x * x) + terms[k - 2];
      odd = odd * (x * x) + terms[k - 1];
    }
    return even + x * odd;
  }

  static R Nearest(R x) { return (x + kRounder) - kRounder; }
  static R PowerOfTwo(R n) {
    return std::bit_cast<R>(std::bit_cast<Bits>(n + (kRounder + kBias)) << kFractionBits);
  }
};

}  // namespace tilewise::element
