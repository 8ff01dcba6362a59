// Chases the bulges of a band. Several ranks may each run it, and must get the same bits, so the
// order of every sum is written out and no product is fused.
#include <cblas.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <limits>
#include <thread>
#include <vector>

#include "worker/device/cpu/spectral.h"
#include "worker/device/cpu/vector_loops.h"
#include "worker/device/reflector_math.h"

namespace tilewise::cpu {
namespace {

constexpr Index kWidest = 64;

template <Scalar T>
using Column = std::array<T, kWidest>;

template <Scalar T>
T Join(Real<T> re, [[maybe_unused]] Real<T> im) {
  if constexpr (kIsComplex<T>) {
    return {re, im};
  } else {
    return re;
  }
}

// Σ conj(x)·y
template <Scalar T>
T Dot(const T* __restrict x, const T* __restrict y, Index count) {
  constexpr Index kLanes = 64 / sizeof(T);
  T lanes[kLanes] = {};
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) {
#pragma GCC unroll 1
    for (Index lane = 0; lane < kLanes; ++lane) lanes[lane] += Conjugate(x[i + lane]) * y[i + lane];
  }
  T rest{};
  for (; i < count; ++i) rest += Conjugate(x[i]) * y[i];
  for (Index half = kLanes / 2; half > 0; half /= 2) {
    for (Index lane = 0; lane < half; ++lane) lanes[lane] += lanes[lane + half];
  }
  return lanes[0] + rest;
}

// y += α·x
template <Scalar T>
void AddMultiple(T alpha, const T* __restrict x, T* __restrict y, Index count) {
  for (Index i = 0; i < count; ++i) y[i] += alpha * x[i];
}

// y −= α·u + β·v
template <Scalar T>
void SubtractTwo(T alpha, const T* __restrict u, T beta, const T* __restrict v, T* __restrict y,
                 Index count) {
  for (Index i = 0; i < count; ++i) y[i] -= alpha * u[i] + beta * v[i];
}

// Turns x into β·e₁, and returns the τ of the reflector that does so. `v` gets its vector.
template <Scalar T>
T Reflect(T* x, Index count, T* v) {
  const ReflectorScalars<Real<T>> scalars(std::real(x[0]), std::imag(x[0]),
                                          std::real(Dot(x + 1, x + 1, count - 1)));
  const T scale = Join<T>(scalars.scale_re, scalars.scale_im);
  for (Index i = 1; i < count; ++i) v[i] = scale * std::exchange(x[i], 0);
  x[0] = scalars.beta;
  v[0] = 1;
  return Join<T>(scalars.tau_re, scalars.tau_im);
}

// The lower triangle of D = Hᴴ·D·H, as D −= v·wᴴ + w·vᴴ.
template <Scalar T>
void UpdateDiagonalBlock(T tau, const T* v, T* d, Index order, Index ld) {
  Column<T> w{};
  for (Index j = 0; j < order; ++j) {
    const T* const below = d + j * ld + j + 1;
    AddMultiple(v[j], below, w.data() + j + 1, order - j - 1);
    w[j] += std::real(below[-1]) * v[j] + Dot(below, v + j + 1, order - j - 1);
  }
  for (T& entry : w) entry *= tau;
  AddMultiple(Real<T>{-0.5} * tau * Dot(w.data(), v, order), v, w.data(), order);
  for (Index j = 0; j < order; ++j) {
    SubtractTwo(Conjugate(w[j]), v + j, Conjugate(v[j]), w.data() + j, d + j * ld + j, order - j);
  }
}

// B = Gᴴ·B·H, where the new reflector G clears the first column of B·H. Returns G's τ.
template <Scalar T>
T MoveBulge(T tau, const T* v, T* b, Index rows, Index cols, Index ld, T* u) {
  Column<T> x{};
  for (Index j = 0; j < cols; ++j) AddMultiple(tau * v[j], b + j * ld, x.data(), rows);
  AddMultiple(T{-1}, x.data(), b, rows);
  const T sigma = Reflect(b, rows, u);
  const T overlap = Dot(u, x.data(), rows);
  for (Index j = 1; j < cols; ++j) {
    const T projection = Dot(u, b + j * ld, rows) - overlap * Conjugate(v[j]);
    SubtractTwo(Conjugate(v[j]), x.data(), Conjugate(sigma) * projection, u, b + j * ld, rows);
  }
  return sigma;
}

// `reflector` and `kept` hold τ in place of the leading 1.
template <Scalar T>
void Step(View band, Index sweep, Index step, T* reflector, T* kept) {
  const Index width = band.rows / 2;
  const Index first = sweep + 1 + step * width;
  const Index order = std::min(width, band.cols - first);
  const Index below = std::min(width, band.cols - first - order);
  // Seen with one row less, the band is an ordinary matrix.
  const Index ld = band.rows - 1;
  T* const block = band.as<T>() + first * band.rows;
  if (step == 0) {
    const T tau = Reflect(block - ld, order, reflector);
    reflector[0] = tau;
  }
  if (kept != nullptr) std::copy_n(reflector, order, kept);
  Column<T> v;
  std::copy_n(reflector, order, v.begin());
  const T tau = std::exchange(v[0], 1);
  if (tau != T{}) UpdateDiagonalBlock(tau, v.data(), block, order, ld);
  if (below == 0) return;
  const T sigma = MoveBulge(tau, v.data(), block + order, below, order, ld, reflector);
  reflector[0] = sigma;
}

}  // namespace

void ChaseStep(View band, Index sweep, Index step, View reflector, View kept) {
  Dispatch(band.type, [&]<Scalar T>() {
    WithWideVectors([&] { Step(band, sweep, step, reflector.as<T>(), kept.as<T>()); });
  });
}

// Threads take the sweeps in turn. Each stays two steps behind the sweep before it.
void ChaseSweeps(View band, Index first, Index count, const ChaseLayout& layout, View kept,
                 View progress) {
  const Index width = layout.width;
  int64_t* const steps_done = progress.as<int64_t>();
  constexpr int64_t kAll = std::numeric_limits<int64_t>::max();
  std::fill_n(steps_done, count + 1, 0);
  steps_done[0] = kAll;
  const Index threads =
      std::clamp<Index>((layout.order - first) / (4 * width), 1, openblas_get_num_threads());
  const auto work = [&](Index thread) {
    Column<std::complex<double>> storage;
    const View reflector = View::Packed(storage.data(), band.type, {width, 1});
    for (Index turn = thread; turn < count; turn += threads) {
      const Index sweep = first + turn;
      const std::atomic_ref ahead(steps_done[turn]);
      const std::atomic_ref mine(steps_done[turn + 1]);
      for (Index step = 0; sweep + 1 + step * width < layout.order; ++step) {
        while (ahead.load(std::memory_order_acquire) < step + 2) std::this_thread::yield();
        const bool keeps = !kept.empty() && layout.Owner(step / 2) == layout.rank;
        const Rect place{step % 2 * width, layout.ColumnsBefore(step / 2) + sweep + 1, width, 1};
        ChaseStep(band, sweep, step, reflector, keeps ? kept.Sub(place) : View{});
        mine.store(step + 1, std::memory_order_release);
      }
      mine.store(kAll, std::memory_order_release);
    }
  };
  std::vector<std::jthread> others;
  for (Index thread = 1; thread < threads; ++thread) others.emplace_back(work, thread);
  work(0);
}

}  // namespace tilewise::cpu
