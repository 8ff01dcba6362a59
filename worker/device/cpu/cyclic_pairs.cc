// The two passes over S and Y. Each takes a chunk of rows through all columns, so that the vectors
// stay in the cache and only S and Y stream from memory.
#include "worker/device/cpu/cyclic_pairs.h"

#include <cblas.h>

#include <algorithm>
#include <array>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace tilewise {
namespace {

constexpr Index kChunkRows = 4096;
// Less work than this does not pay for starting a thread.
constexpr Index kMinElementsPerThread = Index{1} << 19;

using Lanes = double __attribute__((vector_size(16)));

// The window's columns, oldest first: s, y, s, y, …
template <typename R>
std::vector<const R*> ColumnsOf(const PairColumns& pairs) {
  std::vector<const R*> columns;
  for (Index i = 0; i < pairs.ring.size() && pairs.s.rows > 0; ++i) {
    for (const ConstView matrix : {pairs.s, pairs.y}) {
      columns.push_back(matrix.as<R>() + pairs.ring.Slot(i) * matrix.ld);
    }
  }
  return columns;
}

Index ThreadsFor(const PairColumns& pairs) {
  return std::clamp<Index>(pairs.s.rows * 2 * pairs.ring.size() / kMinElementsPerThread, 1,
                           openblas_get_num_threads());
}

// Calls visit(thread, first row, rows). Each thread gets consecutive chunks.
void ForEachChunk(Index rows, Index threads, absl::FunctionRef<void(Index, Index, Index)> visit) {
  const Index share = CeilDiv(CeilDiv(rows, kChunkRows), threads) * kChunkRows;
  const auto work = [&](Index thread) {
    const Index end = std::min(rows, (thread + 1) * share);
    for (Index first = thread * share; first < end; first += kChunkRows) {
      visit(thread, first, std::min(kChunkRows, end - first));
    }
  };
  std::vector<std::jthread> others;
  for (Index thread = 1; thread < threads; ++thread) others.emplace_back(work, thread);
  work(0);
}

// sums[c·kVectors + k] += columns[c]ᵀ·vectors[k], over the rows [first, end).
template <int kColumns, size_t kVectors, typename R>
void AddDots(const R* const* columns, std::array<const R*, kVectors> vectors, Index first,
             Index end, double* sums) {
  Lanes dots[kColumns][kVectors] = {};
  const auto add = [&](auto load) {
    for (int c = 0; c < kColumns; ++c) {
      for (size_t k = 0; k < kVectors; ++k) dots[c][k] += load(columns[c]) * load(vectors[k]);
    }
  };
  Index i = first;
  for (; i + 1 < end; i += 2) add([&](const R* from) { return Lanes{from[i], from[i + 1]}; });
  if (i < end) add([&](const R* from) { return Lanes{from[i], 0}; });
  for (int c = 0; c < kColumns; ++c) {
    for (size_t k = 0; k < kVectors; ++k) sums[c * kVectors + k] += dots[c][k][0] + dots[c][k][1];
  }
}

template <typename R, size_t kVectors>
void ProjectOn(const PairColumns& pairs, std::array<const R*, kVectors> vectors, View partials,
               View products) {
  const std::vector<const R*> columns = ColumnsOf<R>(pairs);
  const Index count = 2 * pairs.ring.size();
  const Index threads = std::min(ThreadsFor(pairs), partials.cols);
  const auto sums_of = [&](Index thread) { return partials.as<double>() + thread * partials.ld; };
  std::fill(sums_of(0), sums_of(threads - 1) + partials.rows, 0.0);
  ForEachChunk(pairs.s.rows, threads, [&](Index thread, Index first, Index rows) {
    for (Index c = 0; c < count; c += 4) {
      const auto add = c + 4 <= count ? AddDots<4, kVectors, R> : AddDots<2, kVectors, R>;
      add(&columns[c], vectors, first, first + rows, sums_of(thread) + c * kVectors);
    }
  });
  for (Index c = 0; c < count; ++c) {
    for (size_t k = 0; k < kVectors; ++k) {
      double sum = 0;
      for (Index thread = 0; thread < threads; ++thread) sum += sums_of(thread)[c * kVectors + k];
      products.as<double>()[pairs.ring.Slot(c / 2) + (2 * k + c % 2) * products.ld] = sum;
    }
  }
}

template <int kColumns, typename R>
void AddColumns(const R* const* columns, const double* weights, Index first, Index rows,
                double* __restrict sums) {
  for (Index i = 0; i < rows; ++i) {
    double sum = sums[i];
    for (int c = 0; c < kColumns; ++c) sum += weights[c] * columns[c][first + i];
    sums[i] = sum;
  }
}

template <typename R>
void CombineAs(const PairColumns& pairs, const PairWeights& weights, const R* v, R* result) {
  const std::vector<const R*> columns = ColumnsOf<R>(pairs);
  std::vector<double> factors;
  for (Index i = 0; i < pairs.ring.size(); ++i) {
    factors.push_back(weights.s_weights.as<double>()[pairs.ring.Slot(i)]);
    factors.push_back(weights.y_weights.as<double>()[pairs.ring.Slot(i)] * weights.y_factor);
  }
  ForEachChunk(pairs.s.rows, ThreadsFor(pairs), [&](Index, Index first, Index rows) {
    double sums[kChunkRows];
    for (Index i = 0; i < rows; ++i) sums[i] = weights.v_factor * v[first + i];
    for (size_t c = 0; c < columns.size(); c += 4) {
      const auto add = c + 4 <= columns.size() ? AddColumns<4, R> : AddColumns<2, R>;
      add(&columns[c], &factors[c], first, rows, sums);
    }
    for (Index i = 0; i < rows; ++i) result[first + i] = static_cast<R>(sums[i]);
  });
}

}  // namespace

void ProjectPairs(const PairColumns& pairs, std::span<const ConstView> vectors, View partials,
                  View products) {
  Dispatch(pairs.s.type, [&]<Scalar T>() {
    using R = Real<T>;
    if (vectors.size() == 1) {
      ProjectOn<R, 1>(pairs, {vectors[0].as<R>()}, partials, products);
    } else {
      ProjectOn<R, 2>(pairs, {vectors[0].as<R>(), vectors[1].as<R>()}, partials, products);
    }
  });
}

void CombinePairs(const PairColumns& pairs, const PairWeights& weights, ConstView v, View result) {
  Dispatch(result.type,
           [&]<Scalar T>() { CombineAs(pairs, weights, v.as<Real<T>>(), result.as<Real<T>>()); });
}

}  // namespace tilewise
