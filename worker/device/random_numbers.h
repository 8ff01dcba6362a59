// Random numbers that are a function of a seed and a position, with the same bits on every device.
//
// Only correctly rounded operations are used, in a fixed order, so no library's log, sin or cos.
// Host code that uses this needs -ffp-contract=off. Stored results are recomputed from their seeds
// after a fault, so the values must never change.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <numbers>
#include <type_traits>

#include "core/expression/careful_sums.h"

namespace tilewise::random_numbers {

template <typename T>
struct Two {
  T first;
  T second;
};

// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). Each 64-bit number is two words, low first.
TILEWISE_EVERYWHERE inline Two<uint64_t> Philox(uint64_t key, Two<uint64_t> counter) {
  uint32_t x0 = counter.first, x1 = counter.first >> 32;
  uint32_t x2 = counter.second, x3 = counter.second >> 32;
  uint32_t k0 = key, k1 = key >> 32;
  for (int round = 0; round < 10; ++round) {
    const uint64_t p = uint64_t{0xD2511F53} * x0;
    const uint64_t q = uint64_t{0xCD9E8D57} * x2;
    x0 = static_cast<uint32_t>(q >> 32) ^ x1 ^ k0;
    x1 = static_cast<uint32_t>(q);
    x2 = static_cast<uint32_t>(p >> 32) ^ x3 ^ k1;
    x3 = static_cast<uint32_t>(p);
    k0 += 0x9E3779B9;
    k1 += 0xBB67AE85;
  }
  return {x0 | uint64_t{x1} << 32, x2 | uint64_t{x3} << 32};
}

// Never fused with an addition that follows.
TILEWISE_EVERYWHERE inline double Product(double a, double b) {
#ifdef __CUDA_ARCH__
  return __dmul_rn(a, b);
#else
  return a * b;
#endif
}

template <typename To, typename From>
TILEWISE_EVERYWHERE To SameBits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

inline constexpr uint64_t kBitsOfOne = uint64_t{0x3FF} << 52;

// On [0, 1), from the top 52 bits.
TILEWISE_EVERYWHERE inline double Fraction(uint64_t bits) {
  return SameBits<double>(kBitsOfOne | bits >> 12) - 1;
}

// For x = 2ᵉ·m with √½ ≤ m < √2: e·log 2 + 2·(s + s³/3 + s⁵/5 + …), where s = (m − 1)/(m + 1).
TILEWISE_EVERYWHERE inline double Log(double x) {
  constexpr uint64_t kBitsOfRootHalf = 0x3FE6A09E667F3BCD;
  const uint64_t exponent = (SameBits<uint64_t>(x) + (kBitsOfOne - kBitsOfRootHalf)) >> 52;
  const auto m = SameBits<double>(SameBits<uint64_t>(x) - (exponent << 52) + kBitsOfOne);
  const double s = (m - 1) / (m + 1);
  const double square = Product(s, s);
  double series = 0;
  for (int power = 21; power > 0; power -= 2) series = Product(series, square) + 2.0 / power;
  return Product(static_cast<int>(exponent) - 1023, std::numbers::ln2) + Product(s, series);
}

// The cosine and sine of |x| ≤ π/4, by Taylor's series.
TILEWISE_EVERYWHERE inline Two<double> CosineAndSine(double x) {
  const double square = Product(x, x);
  double cosine = 1;
  double sine = 1;
  for (int power = 16; power > 0; power -= 2) {
    cosine = 1 - Product(cosine, Product(square, 1.0 / (power * (power - 1))));
    sine = 1 - Product(sine, Product(square, 1.0 / (power * (power + 1))));
  }
  return {cosine, Product(x, sine)};
}

// Box and Muller's transform. The angle's two lowest bits choose its quarter of the circle.
TILEWISE_EVERYWHERE inline Two<double> Normal(Two<uint64_t> bits) {
  const double length = std::sqrt(Product(-2, Log(1 - Fraction(bits.first))));
  const auto radius = SameBits<double>(SameBits<uint64_t>(length) ^ bits.second << 63);
  const Two<double> unit =
      CosineAndSine(Product(Fraction(bits.second) - 0.5, std::numbers::pi / 2));
  const auto x = SameBits<uint64_t>(Product(radius, unit.first));
  const auto y = SameBits<uint64_t>(Product(radius, unit.second));
  const uint64_t swap = (x ^ y) & (0 - (bits.second >> 1 & 1));
  return {SameBits<double>(x ^ swap), SameBits<double>(y ^ swap)};
}

// Keeps only the bits that R holds, since rounding could give 1.
template <typename R>
TILEWISE_EVERYWHERE Two<double> Uniform(Two<uint64_t> bits) {
  constexpr uint64_t kKept = ~uint64_t{0} << (std::is_same_v<R, float> ? 40 : 0);
  return {Fraction(bits.first & kKept), Fraction(bits.second & kKept)};
}

}  // namespace tilewise::random_numbers
