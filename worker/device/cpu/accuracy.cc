#include "worker/device/cpu/accuracy.h"

#include <algorithm>
#include <array>

#include "core/expression/careful_sums.h"

namespace tilewise {
namespace {

template <Scalar T>
constexpr int kParts = kIsComplex<T> ? 2 : 1;

// The real numbers of element (i, j) and of those below it.
template <Scalar T, typename Byte>
auto* Reals(BasicView<Byte> view, Index i, Index j) {
  return view.template as<Real<T>>() + (i + j * view.ld) * kParts<T>;
}

// Where slice `index` of `length` terms starts, and where the one before it ends.
Index SliceStart(Index index, Index slices, Index length) {
  return std::min(index * CeilDiv(length, slices), length);
}

// Sums the terms [begin, end) for a batch of results at once. Without an op, that reads A along its
// columns; with one, it gives the processor independent sums to work on.
template <Scalar T>
void MultiplySlice(Op op, ConstView a, ConstView x, Index begin, Index end, View rounded,
                   View rest) {
  constexpr Index kLongBatch = 512;
  const bool adjoint = op == Op::kAdjoint;
  const Index batch = adjoint ? 4 : kLongBatch;
  std::array<DoubledDot<kParts<T>>, kLongBatch> sums;
  for (Index first = 0; first < rounded.rows; first += batch) {
    const Index count = std::min(batch, rounded.rows - first);
    for (Index j = 0; j < x.cols; ++j) {
      std::fill_n(sums.begin(), count, DoubledDot<kParts<T>>());
      for (Index k = begin; k < end; ++k) {
        for (Index i = 0; i < count; ++i) {
          sums[i].AddProduct(adjoint ? Reals<T>(a, k, first + i) : Reals<T>(a, first + i, k),
                             adjoint, Reals<T>(x, k, j));
        }
      }
      for (Index i = 0; i < count; ++i) {
        sums[i].Split(Reals<T>(rounded, first + i, j), Reals<T>(rest, first + i, j));
      }
    }
  }
}

}  // namespace

void CpuAccuracy::SumSquares(ConstView a, View sums) {
  const Index slices = sums.rows / 3;
  Dispatch(a.type, [&]<Scalar T>() {
    for (Index j = 0; j < a.cols; ++j) {
      for (Index slice = 0; slice < slices; ++slice) {
        SquareSums sum;
        std::for_each(Reals<T>(a, SliceStart(slice, slices, a.rows), j),
                      Reals<T>(a, SliceStart(slice + 1, slices, a.rows), j),
                      [&](double part) { sum.Add(part); });
        std::ranges::copy(std::array{sum.small, sum.middle, sum.large},
                          Reals<double>(sums, 3 * slice, j));
      }
    }
  });
}

void CpuAccuracy::DivideColumns(ConstView divisors, View a) {
  Dispatch(a.type, [&]<Scalar T>() {
    for (Index j = 0; j < a.cols; ++j) {
      const double divisor = divisors.as<double>()[j];
      Real<T>* const column = Reals<T>(a, 0, j);
      for (Index i = 0; i < a.rows * kParts<T>; ++i) column[i] /= divisor;
    }
  });
}

void CpuAccuracy::DoubledProduct(Op op, ConstView a, ConstView x, View terms) {
  const Index slices = terms.cols / (2 * x.cols);
  Dispatch(a.type, [&]<Scalar T>() {
    for (Index slice = 0; slice < slices; ++slice) {
      MultiplySlice<T>(
          op, a, x, SliceStart(slice, slices, x.rows), SliceStart(slice + 1, slices, x.rows),
          terms.Cols(2 * slice * x.cols, x.cols), terms.Cols((2 * slice + 1) * x.cols, x.cols));
    }
  });
}

}  // namespace tilewise
