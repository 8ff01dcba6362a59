#include "worker/device/cpu/probes.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "worker/device/probe_terms.h"

namespace tilewise::verify {
namespace {

// Sums a batch of rows at once. That reads a plain matrix along its columns, and gives the
// processor independent sums to work on in a transposed one.
template <Scalar T, bool kTransposed, typename Sum>
void SumRows(const Piece& a, Sum sum, View y) {
  constexpr Index kBatch = kTransposed ? 4 : 512;
  const Entries<Real<T>, kPartsIn<T>, kTransposed> entries(a);
  const Index length = kTransposed ? a.stored.rows : a.stored.cols;
  for (Index first = 0; first < y.rows; first += kBatch) {
    const Index count = std::min(kBatch, y.rows - first);
    std::array<typename Sum::State, kBatch> states{};
    std::array<Crossing, kBatch> crossings;
    for (Index i = 0; i < count; ++i) crossings[i] = entries.CrossingOf(first + i);
    for (Index k = 0; k < length; ++k) {
      for (Index i = 0; i < count; ++i) {
        sum.Add(entries.Read(entries.Load(first + i, k), crossings[i], k), k, states[i]);
      }
    }
    for (Index i = 0; i < count; ++i) {
      const Share share = sum.Finish(states[i]);
      for (Index j = 0; j < y.cols; ++j) y.as<double>()[first + i + j * y.ld] += share.columns[j];
    }
  }
}

template <Scalar T>
void SumRows(const Piece& a, auto sum, View y) {
  a.reading.transposed ? SumRows<T, true>(a, sum, y) : SumRows<T, false>(a, sum, y);
}

}  // namespace

void CpuProbes::FillProbe(GlobalIndices indices, double scale, View x) {
  for (Index i = 0; i < x.rows; ++i) {
    double* const row = x.as<double>() + i;
    row[0] = scale * ProbeEntry(indices(i));
    row[x.ld] = 0;
    row[2 * x.ld] = std::abs(row[0]);
  }
}

void CpuProbes::AddProduct(Coefficient alpha, const Piece& a, ConstView x, View y) {
  const ScalarType type = a.stored.type;
  Dispatch(type, [&]<Scalar T>() { SumRows<T>(a, ProductSum<kPartsIn<T>>(alpha, type, x), y); });
}

void CpuProbes::AddRowSquares(const Piece& a, ConstView x, View y) {
  Dispatch(a.stored.type, [&]<Scalar T>() { SumRows<T>(a, SquareSum<kPartsIn<T>>(x), y); });
}

void CpuProbes::FindWorst(ConstView y, View worst) {
  double* const found = worst.as<double>();
  for (Index i = 0; i < y.rows; ++i) {
    const double* const row = y.as<double>() + i;
    const double ratio = RatioToBound({row[0], row[y.ld]}, row[2 * y.ld]);
    if (ratio < found[0]) continue;
    found[0] = ratio;
    found[1] = static_cast<double>(i);
  }
}

}  // namespace tilewise::verify
