#include "worker/device/cpu/elements.h"

#include <algorithm>
#include <cstring>

#include "core/host/host_copy.h"

namespace tilewise {
namespace {

// A real factor scales each part by itself: (∞ + i)·(1 + 0i) would be ∞ + NaN·i.
template <Scalar T>
T Times(T factor, T x) {
  if constexpr (kIsComplex<T>) {
    if (factor.imag() == 0) return factor.real() * x;
    return {factor.real() * x.real() - factor.imag() * x.imag(),
            factor.real() * x.imag() + factor.imag() * x.real()};
  } else {
    return factor * x;
  }
}

// to = α·from + β·to
void Combine(Coefficient alpha, ConstView from, Coefficient beta, View to) {
  Dispatch(to.type, [&]<Scalar T>() {
    const T a = Narrow<T>(alpha);
    const T b = Narrow<T>(beta);
    for (Index j = 0; j < to.cols; ++j) {
      const T* const x = from.as<T>() + j * from.ld;
      T* const y = to.as<T>() + j * to.ld;
      if (b == T{0}) {
        for (Index i = 0; i < to.rows; ++i) y[i] = Times(a, x[i]);
      } else {
        for (Index i = 0; i < to.rows; ++i) y[i] = Times(a, x[i]) + Times(b, y[i]);
      }
    }
  });
}

}  // namespace

void CpuElements::Fill(Coefficient value, View to) {
  Dispatch(to.type, [&]<Scalar T>() {
    for (Index j = 0; j < to.cols; ++j) {
      std::fill_n(to.as<T>() + j * to.ld, to.rows, Narrow<T>(value));
    }
  });
}

void CpuElements::Axpby(Coefficient alpha, Op op, ConstView from, Coefficient beta, View to) {
  if (alpha == 1.0 && beta == 0.0) return HostCopy(op, from, to);
  if (op == Op::kNone) return Combine(alpha, from, beta, to);
  // Transposes one tile at a time, which stays in the cache.
  constexpr Index kEdge = 64;
  alignas(64) std::byte storage[kEdge * kEdge * sizeof(Coefficient)];
  for (Index col = 0; col < to.cols; col += kEdge) {
    for (Index row = 0; row < to.rows; row += kEdge) {
      const Rect rect{row, col, std::min(kEdge, to.rows - row), std::min(kEdge, to.cols - col)};
      const View tile = View::Packed(storage, to.type, rect.shape());
      HostCopy(op, from.Sub({rect.col, rect.row, rect.cols, rect.rows}), tile);
      Combine(alpha, tile, beta, to.Sub(rect));
    }
  }
}

void CpuElements::Conjugate(View view) {
  Dispatch(view.type, [&]<Scalar T>() {
    for (Index j = 0; j < view.cols; ++j) {
      T* const column = view.as<T>() + j * view.ld;
      for (Index i = 0; i < view.rows; ++i) column[i] = tilewise::Conjugate(column[i]);
    }
  });
}

void CpuElements::CopyRuns(ConstView from, View to, std::span<const Run> rows,
                           std::span<const Run> cols, bool accumulate) {
  Dispatch(to.type, [&]<Scalar T>() {
    for (const Run& col : cols) {
      for (Index j = 0; j < col.length; ++j) {
        for (const Run row : rows) {
          const T* const x = from.as<T>() + row.from + (col.from + j) * from.ld;
          T* const y = to.as<T>() + row.to + (col.to + j) * to.ld;
          if (accumulate) {
            for (Index i = 0; i < row.length; ++i) y[i] += x[i];
          } else {
            std::memcpy(y, x, row.length * sizeof(T));
          }
        }
      }
    }
  });
}

}  // namespace tilewise
