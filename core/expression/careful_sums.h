// Sums that lose nothing to overflow or to rounding, for the kernels of every backend.
#pragma once

#include <cmath>

// This source is compiled for a GPU, and perhaps for its host too.
#if defined(__CUDACC__) || defined(__HIP__) || defined(SYCL_LANGUAGE_VERSION)
#define TILEWISE_GPU_SOURCE
#endif

#if defined(__CUDACC__) || defined(__HIP__)
#define TILEWISE_EVERYWHERE __host__ __device__
#else
#define TILEWISE_EVERYWHERE
#endif

namespace tilewise {

// Σ x², kept in three ranges so that no square overflows or underflows (Blue's method).
struct SquareSums {
  static constexpr double kShift = 0x1p600;
  static constexpr double kEdge = 0x1p400;

  TILEWISE_EVERYWHERE void Add(double x) {
    const double size = std::fabs(x);
    if (size > kEdge) {
      large += (size / kShift) * (size / kShift);
    } else if (size < 1 / kEdge) {
      small += (size * kShift) * (size * kShift);
    } else {
      middle += size * size;
    }
  }

  // NaN if any term was NaN or infinite, and infinite if only the norm is.
  double Norm() const {
    if (!std::isfinite(large + middle)) return NAN;
    return std::hypot(std::sqrt(small) / kShift,
                      std::hypot(std::sqrt(middle), std::sqrt(large) * kShift));
  }

  double small = 0;
  double middle = 0;
  double large = 0;
};

// high + low, as accurate as if it had been summed in twice the precision. Host code that uses it
// needs -ffp-contract=off.
struct DoubledSum {
  TILEWISE_EVERYWHERE void Add(double term, double term_low) {
    const double sum = high + term;
    const double taken = sum - high;
    low += ((high - (sum - taken)) + (term - taken)) + term_low;
    high = sum;
  }

  TILEWISE_EVERYWHERE void AddProduct(double a, double b) {
#ifdef __CUDA_ARCH__
    const double product = __dmul_rn(a, b);  // never fused with the addition that follows
#else
    const double product = a * b;
#endif
    Add(product, std::fma(a, b, -product));
  }

  // `rounded` = the sum in R, and `rest` = what that lacks.
  template <typename R>
  TILEWISE_EVERYWHERE void Split(R& rounded, R& rest) const {
    DoubledSum exact;
    exact.high = high;
    exact.Add(low, 0);
    rounded = static_cast<R>(exact.high);
    rest = static_cast<R>((exact.high - rounded) + exact.low);
  }

  double high = 0;
  double low = 0;
};

// The same for numbers of kParts reals each: 1, or 2 for complex ones.
template <int kParts>
struct DoubledDot {
  // Adds a·x, or conj(a)·x.
  template <typename R>
  TILEWISE_EVERYWHERE void AddProduct(const R* a, bool conjugate, const R* x) {
    parts[0].AddProduct(a[0], x[0]);
    if constexpr (kParts == 2) {
      const double imag = conjugate ? -a[1] : a[1];
      parts[0].AddProduct(-imag, x[1]);
      parts[1].AddProduct(a[0], x[1]);
      parts[1].AddProduct(imag, x[0]);
    }
  }

  template <typename R>
  TILEWISE_EVERYWHERE void Split(R* rounded, R* rest) const {
    for (int part = 0; part < kParts; ++part) parts[part].Split(rounded[part], rest[part]);
  }

  DoubledSum parts[kParts];
};

}  // namespace tilewise
