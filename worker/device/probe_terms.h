// The arithmetic of ProbeKernels, for every backend.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "core/expression/careful_sums.h"
#include "worker/device/probe_kernels.h"

namespace tilewise::verify {

// A pseudo-random number, by SplitMix64's mixing. Its magnitude is in [1, 2), so that no column of
// a result is tested weakly.
TILEWISE_EVERYWHERE inline double ProbeEntry(Index index) {
  uint64_t bits = (static_cast<uint64_t>(index) + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  bits ^= bits >> 31;
  const double size = 1 + static_cast<double>(bits >> 12) * 0x1p-52;
  return bits % 2 == 0 ? size : -size;
}

struct Entry {
  // Within √2 of the magnitude, and never overflows.
  TILEWISE_EVERYWHERE double Size() const {
    return std::fabs(im) > std::fabs(re) ? std::fabs(im) : std::fabs(re);
  }

  double re = 0;
  double im = 0;
};

// Infinite if anything is not finite.
TILEWISE_EVERYWHERE inline double RatioToBound(Entry value, double bound) {
  if (!std::isfinite(value.re) || !std::isfinite(value.im) || !std::isfinite(bound)) {
    return INFINITY;
  }
  return value.Size() == 0 ? 0 : value.Size() / bound;
}

// The smallest number of the type that has all its digits.
constexpr double SmallestNormal(ScalarType type) {
  return Dispatch(type, []<Scalar T>() { return double{std::numeric_limits<Real<T>>::min()}; });
}

// The entries [begin, end) of a row lie on the diagonal: one, or none on this rank.
struct Crossing {
  Index begin = 0;
  Index end = 0;
};

// A Piece whose elements are kParts numbers of type R. Rows are those of the matrix that is read.
template <typename R, int kParts, bool kTransposed>
class Entries {
 public:
  explicit Entries(const Piece& piece)
      : data_(piece.stored.as<R>()),
        ld_(piece.stored.ld),
        rows_(kTransposed ? piece.positions.cols : piece.positions.rows),
        cols_(kTransposed ? piece.positions.rows : piece.positions.cols),
        left_(kTransposed ? piece.reading.above : piece.reading.below),
        right_(kTransposed ? piece.reading.below : piece.reading.above),
        conjugated_(piece.reading.conjugated),
        diagonal_(piece.reading.diagonal) {}

  TILEWISE_EVERYWHERE Crossing CrossingOf(Index row) const {
    if (left_ && right_ && diagonal_ == Diagonal::kStored) return {};
    const Index period = cols_.block + cols_.gap;
    const Index distance = rows_(row) - cols_.first + cols_.phase;
    if (distance < cols_.phase) return {};
    const bool held = distance % period < cols_.block;
    const Index begin =
        distance / period * cols_.block + (held ? distance % period : cols_.block) - cols_.phase;
    return {begin, held ? begin + 1 : begin};
  }

  TILEWISE_EVERYWHERE Entry Load(Index row, Index col) const {
    const R* const parts = data_ + (kTransposed ? col + row * ld_ : row + col * ld_) * kParts;
    return {parts[0], kParts == 2 ? parts[kParts - 1] : 0};
  }

  // What the element that was loaded from this column stands for.
  TILEWISE_EVERYWHERE Entry Read(Entry stored, Crossing crossing, Index col) const {
    if (kParts == 2 && conjugated_) stored.im = -stored.im;
    if (col >= crossing.end) return right_ ? stored : Entry{};
    if (col < crossing.begin) return left_ ? stored : Entry{};
    if (diagonal_ == Diagonal::kStored) return stored;
    return {diagonal_ == Diagonal::kReal ? stored.re : diagonal_ == Diagonal::kUnit ? 1 : 0, 0};
  }

 private:
  const R* data_;
  Index ld_;
  GlobalIndices rows_;
  GlobalIndices cols_;
  bool left_;
  bool right_;
  bool conjugated_;
  Diagonal diagonal_;
};

// What a sum over part of a row adds to the three columns of y. It is linear in the terms, or
// nearly, so parts may be finished apart.
struct Share {
  double columns[kVectorColumns];
};

// The two sums over a row. Each has a State that starts as {}, Add for term k, and Finish.
template <int kParts>
struct ProductSum {
  struct State {
    Entry value;
    double bound = 0;
    double weight = 0;
  };

  ProductSum(Coefficient factor, ScalarType type, ConstView vector)
      : alpha{factor.real(), factor.imag()},
        tiny(SmallestNormal(type)),
        x(vector.as<double>()),
        ld(vector.ld) {}

  TILEWISE_EVERYWHERE void Add(Entry a, Index k, State& sum) const {
    sum.value.re += a.re * x[k];
    if constexpr (kParts == 2) {
      sum.value.re -= a.im * x[k + ld];
      sum.value.im += a.re * x[k + ld] + a.im * x[k];
    }
    sum.bound += (kParts == 2 ? a.Size() : std::fabs(a.re)) * x[k + 2 * ld];
    sum.weight += x[k + 2 * ld];
  }

  // Each element of A, and the sum itself, may have been rounded as if it were `tiny`.
  TILEWISE_EVERYWHERE Share Finish(const State& sum) const {
    const auto [re, im] = sum.value;
    return {{alpha.re * re - alpha.im * im, alpha.re * im + alpha.im * re,
             alpha.Size() * sum.bound + (1 + alpha.Size()) * tiny * (1 + sum.weight)}};
  }

  Entry alpha;
  double tiny;
  const double* x;
  Index ld;
};

template <int kParts>
struct SquareSum {
  using State = SquareSums;

  explicit SquareSum(ConstView vector)
      : weights(vector.empty() ? nullptr : vector.Cols(2, 1).as<double>()) {}

  TILEWISE_EVERYWHERE void Add(Entry a, Index k, State& sum) const {
    const double weight = weights == nullptr ? 1 : weights[k];
    sum.Add(a.re * weight);
    if constexpr (kParts == 2) sum.Add(a.im * weight);
  }

  TILEWISE_EVERYWHERE Share Finish(const State& sum) const {
    return {{sum.small, sum.middle, sum.large}};
  }

  const double* weights;
};

template <Scalar T>
inline constexpr int kPartsIn = kIsComplex<T> ? 2 : 1;

}  // namespace tilewise::verify
