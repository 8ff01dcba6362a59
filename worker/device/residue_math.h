// The arithmetic of TensorKernels on single elements, for every backend. It is in integers or in
// explicitly fused operations, so that all give the same bits.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "core/expression/careful_sums.h"
#include "worker/device/residue_tables.h"
#include "worker/device/tensor_kernels.h"

namespace tilewise::residue {

TILEWISE_EVERYWHERE inline uint64_t BitsOf(double x) {
  uint64_t bits = 0;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

// `x` is not 0.
TILEWISE_EVERYWHERE inline int LeadingZeros(uint64_t x) {
#ifdef __CUDA_ARCH__
  return __clzll(static_cast<long long>(x));
#else
  return __builtin_clzll(x);
#endif
}

// sum + the dot product of the bytes of x and y
TILEWISE_EVERYWHERE inline uint32_t AddBytes(uint32_t x, uint32_t y, uint32_t sum) {
#ifdef __CUDA_ARCH__
  return __dp4a(x, y, sum);
#else
  for (int shift = 0; shift < 32; shift += 8) sum += (x >> shift & 255) * (y >> shift & 255);
  return sum;
#endif
}

TILEWISE_EVERYWHERE inline uint32_t Remainder(uint32_t x, uint32_t modulus, uint32_t inverse) {
  return x - modulus * static_cast<uint32_t>(uint64_t{x} * inverse >> 32);
}

// x / 2^count to the nearest integer, and to the even one at a tie. `count` is above 0.
TILEWISE_EVERYWHERE inline uint64_t RoundedShift(uint64_t x, int count) {
  if (count > 64) return 0;
  const uint64_t kept = x >> (count - 1) >> 1;
  const uint64_t dropped = x << (64 - count);
  return kept + ((dropped | (kept & 1)) > uint64_t{1} << 63 ? 1 : 0);
}

// |x| = mantissa·2^exponent
struct Binary {
  TILEWISE_EVERYWHERE explicit Binary(double x) {
    constexpr uint64_t kHidden = uint64_t{1} << 52;
    const int field = static_cast<int>(BitsOf(x) >> 52 & 2047);
    mantissa = (BitsOf(x) & (kHidden - 1)) | (field > 0 ? kHidden : 0);
    exponent = (field > 0 ? field : 1) - 1075;
  }

  uint64_t mantissa;
  int exponent;
};

// Keeps a fineness positive.
inline constexpr int kFinenessBias = 2048;

// kFinenessBias − e for an odd multiple of 2^e, and 0 for 0.
TILEWISE_EVERYWHERE inline int Fineness(double x) {
  const Binary binary(x);
  if (binary.mantissa == 0) return 0;
  return kFinenessBias - (binary.exponent + 63 - LeadingZeros(binary.mantissa & -binary.mantissa));
}

// The exponent of a line's scale.
TILEWISE_EVERYWHERE inline int ShiftOf(LineScales scales, Index line) {
  const Binary bound(scales.bounds[line]);
  const Binary reach(scales.reach);
  if (bound.mantissa == 0) return 0;
  const int lift = LeadingZeros(bound.mantissa) - 11;
  return reach.exponent - bound.exponent + lift - (bound.mantissa << lift > reach.mantissa ? 1 : 0);
}

// Reads the elements of a LineSet, which have kParts reals each.
template <int kParts>
struct Elements {
  explicit Elements(const LineSet& lines)
      : set(lines), single(RealType(lines.type) == ScalarType::kFloat32) {}

  // Zeros beyond the edges.
  TILEWISE_EVERYWHERE double operator()(Index line, Index i, int part) const {
    if (line >= set.lines || i >= set.length) return 0;
    const Index at = (line * set.line_step + i * set.step) * kParts + part;
    const double x = single ? reinterpret_cast<const float*>(set.data)[at]
                            : reinterpret_cast<const double*>(set.data)[at];
    return part == 1 && set.conjugate ? -x : x;
  }

  TILEWISE_EVERYWHERE void Measure(Index line, Index i, double& largest, double& fineness) const {
    for (int part = 0; part < kParts; ++part) {
      const double x = (*this)(line, i, part);
      largest = std::fmax(largest, std::isnan(x) ? HUGE_VAL : std::fabs(x));
      fineness = std::fmax(fineness, static_cast<double>(Fineness(x)));
    }
  }

  LineSet set;
  bool single;
};

// The sums behind a line's 2-norm and a lower bound on its 1-norm.
struct LineSums {
  // Values of Unevenness for lines that cannot be scaled.
  static constexpr double kTooSmall = 2;
  static constexpr double kNotFinite = 3;

  TILEWISE_EVERYWHERE void Add(double re) {
    squares += re * re;
    sizes += std::fabs(re);
  }
  // The octagon around the unit circle needs no root, and does not underflow.
  TILEWISE_EVERYWHERE void Add(double re, double im) {
    squares += re * re + im * im;
    re = std::fabs(re);
    im = std::fabs(im);
    sizes += std::fmax(std::fmax(re, im), 0.7071 * (re + im));
  }

  // At least 1 − ‖x‖₁ / (√length·‖x‖₂), which is 0 if all elements have one size.
  TILEWISE_EVERYWHERE double Unevenness(Index length) const {
    if (!(squares < 0x1p1000)) return kNotFinite;
    if (sizes == 0) return 0;
    // Squares that underflowed could matter.
    if (squares < 0x1p-960) return kTooSmall;
    return std::fmax(0.0, 1 - sizes / std::sqrt(static_cast<double>(length) * squares));
  }

  double squares = 0;
  double sizes = 0;
};

// A long line is gauged on every fourth run of 16 elements.
TILEWISE_EVERYWHERE constexpr Index SampleCount(Index length) {
  return length < 4096 ? length : length / 64 * 16;
}
TILEWISE_EVERYWHERE constexpr Index SampleAt(Index sample, Index length) {
  return length < 4096 ? sample : sample / 16 * 64 + sample % 16;
}

// What Gauge gives for a line's root mean square.
inline constexpr int kGaugeUnit = 32;

// A lower bound on an element's size. A line of zeros has no error, so it counts as large.
TILEWISE_EVERYWHERE inline int8_t Gauge(double re, double im, double factor) {
  re *= factor;
  im *= factor;
  const float size = std::sqrt(static_cast<float>(re * re + im * im));
  return static_cast<int8_t>(size < 127 ? size : 127);  // also for 0·∞
}
TILEWISE_EVERYWHERE inline double GaugeFactor(double norm, Index length) {
  return kGaugeUnit * std::sqrt(static_cast<double>(length)) / norm;
}

// x·2^shift, rounded to an integer, plus the bias 2^(32·kWords − 1).
template <int kWords>
TILEWISE_EVERYWHERE void ToWords(double x, int shift, uint32_t (&words)[kWords]) {
  const Binary binary(x);
  shift += binary.exponent;
  const auto size =
      static_cast<int64_t>(shift < 0 ? RoundedShift(binary.mantissa, -shift) : binary.mantissa);
  const int64_t value = x < 0 ? -size : size;
  if (shift < 0) shift = 0;
  for (int word = 0; word < kWords; ++word) {
    const int down = 32 * word - shift;
    words[word] = down >= 0    ? static_cast<uint32_t>(value >> (down < 63 ? down : 63))
                  : down > -32 ? static_cast<uint32_t>(value) << -down
                               : 0;
  }
  words[kWords - 1] ^= uint32_t{1} << 31;
}

// From −128 to 127, in the low byte.
template <int kParts, int kWords>
TILEWISE_EVERYWHERE uint32_t ResidueOf(const uint32_t (&words)[kParts][kWords],
                                       const SplitPlane& plane) {
  uint32_t sum = plane.offset;  // stays below 2²⁴, where Remainder is exact
  for (int part = 0; part < kParts; ++part) {
    for (int word = 0; word < kWords; ++word) {
      sum = AddBytes(words[part][word], plane.weights[part][word], sum);
    }
  }
  return Remainder(sum, plane.modulus, plane.inverse) - plane.modulus / 2;
}

// Congruent to the sum, and below twice the modulus.
TILEWISE_EVERYWHERE inline uint32_t Shrunk(int32_t sum, const RebuildPlane& plane) {
  return Remainder(static_cast<uint32_t>(sum) + plane.bias, plane.modulus, plane.inverse);
}

// Σ residue·weight over the planes, modulo M and between ±M/2.
template <int kWords>
class Rebuilder {
 public:
  TILEWISE_EVERYWHERE void Add(uint32_t residue, const RebuildPlane& plane, int part) {
    for (int word = 0; word < kWords; ++word) {
      columns_[word] += uint64_t{residue} * plane.weights[part][word];
    }
    turns_ += uint64_t{residue} * plane.fractions[part];
  }

  // That integer times 2^exponent, rounded to nearest among numbers of so many digits whose last is
  // worth at least 2^finest.
  TILEWISE_EVERYWHERE double Rounded(const RebuildTable& table, int exponent, int digits,
                                     int finest) const {
    const auto turns = static_cast<uint32_t>((turns_ + (uint64_t{1} << 31)) >> 32);
    uint32_t words[kWords];
    int64_t carry = 0;
    for (int word = 0; word < kWords; ++word) {
      carry += static_cast<int64_t>(columns_[word] - uint64_t{turns} * table.product[word]);
      words[word] = static_cast<uint32_t>(carry);
      carry >>= 32;
    }
    const bool negative = words[kWords - 1] >> 31 != 0;
    // The highest word that is not 0 and the two below it, and whether anything lies below those.
    uint32_t high = 0, middle = 0, low = 0, rest = 0;
    uint32_t before[3] = {};
    uint64_t flipped = negative ? 1 : 0;
    int top = 0;
    for (int word = 0; word < kWords; ++word, flipped >>= 32) {
      flipped += negative ? ~words[word] : words[word];
      const auto size = static_cast<uint32_t>(flipped);
      if (size != 0) high = size, middle = before[0], low = before[1], rest = before[2], top = word;
      before[2] |= before[1];
      before[1] = before[0];
      before[0] = size;
    }
    if (high == 0) return 0;
    const int lift = LeadingZeros(high) - 32;
    const uint64_t below = uint64_t{low} << lift;
    const uint64_t leading = (uint64_t{high} << 32 | middle) << lift | below >> 32 |
                             ((static_cast<uint32_t>(below) | rest) != 0 ? 1 : 0);
    exponent += 32 * (top - 1) - lift;
    const int drop = finest - exponent > 64 - digits ? finest - exponent : 64 - digits;
    const double size =
        std::ldexp(static_cast<double>(RoundedShift(leading, drop)), exponent + drop);
    return negative ? -size : size;
  }

 private:
  uint64_t columns_[kWords] = {};
  uint64_t turns_ = 0;
};

// A Blend whose elements have kParts reals each.
template <int kParts>
class Blender {
 public:
  explicit Blender(const Blend& blend)
      : alpha_{blend.alpha.real(), blend.alpha.imag()},
        beta_{blend.beta.real(), blend.beta.imag()},
        from_(blend.from),
        to_(blend.to),
        diagonal_(blend.diagonal),
        single_(RealType(blend.to.type) == ScalarType::kFloat32) {}

  TILEWISE_EVERYWHERE bool reads() const { return beta_[0] != 0 || beta_[1] != 0; }
  TILEWISE_EVERYWHERE const std::byte* Source(Index i, Index j) const {
    return from_.data + (i + j * from_.ld) * kParts * (single_ ? 4 : 8);
  }

  template <int kWords>
  TILEWISE_EVERYWHERE void Store(Index i, Index j, const Rebuilder<kWords> (&sums)[kParts],
                                 const RebuildTable& table, int exponent) const {
    double product[2] = {};
    for (int part = 0; part < kParts; ++part) {
      product[part] =
          sums[part].Rounded(table, exponent, single_ ? 24 : 53, single_ ? -149 : -1074);
    }
    Store(i, j, product);
  }

  TILEWISE_EVERYWHERE void Store(Index i, Index j, const double (&product)[2]) const {
    if (j - i > diagonal_) return;
    single_ ? StoreAs<float>(i, j, product) : StoreAs<double>(i, j, product);
  }

 private:
  // A real factor scales each part by itself, so that an infinity stays one.
  template <typename R>
  TILEWISE_EVERYWHERE static void AddTimes(const double (&factor)[2], const R* x,
                                           R (&sum)[kParts]) {
    for (int part = 0; part < kParts; ++part) {
      sum[part] = std::fma(static_cast<R>(factor[0]), x[part], sum[part]);
      if (kParts == 1 || factor[1] == 0) continue;
      const auto turned = static_cast<R>(part == 0 ? -factor[1] : factor[1]);
      sum[part] = std::fma(turned, x[kParts - 1 - part], sum[part]);
    }
  }

  template <typename R>
  TILEWISE_EVERYWHERE void StoreAs(Index i, Index j, const double (&wide)[2]) const {
    const R product[2] = {static_cast<R>(wide[0]), static_cast<R>(wide[1])};
    R sum[kParts] = {};
    if (reads()) AddTimes(beta_, reinterpret_cast<const R*>(Source(i, j)), sum);
    AddTimes(alpha_, product, sum);
    R* const to = reinterpret_cast<R*>(to_.data) + (i + j * to_.ld) * kParts;
    // Processors differ in the NaN that they make.
    for (int part = 0; part < kParts; ++part)
      to[part] = std::isnan(sum[part]) ? kNan<R> : sum[part];
  }

  template <typename R>
  static constexpr R kNan = std::numeric_limits<R>::quiet_NaN();

  double alpha_[2];
  double beta_[2];
  ConstView from_;
  View to_;
  Index diagonal_;
  bool single_;
};

// Calls visit.operator()<parts>().
template <typename Visitor>
void DispatchParts(ScalarType type, Visitor visit) {
  IsComplex(type) ? visit.template operator()<2>() : visit.template operator()<1>();
}

}  // namespace tilewise::residue
