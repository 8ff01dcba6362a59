// Formulas, tile by tile. An input that the vector loops cannot read as it lies is first gathered
// into a buffer that stays in the cache.
#include <emmintrin.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/host/host_copy.h"
#include "worker/device/cpu/arrays.h"
#include "worker/device/cpu/share_work.h"
#include "worker/device/cpu/vector_loops.h"
#include "worker/device/element_math.h"

namespace tilewise {
namespace {

constexpr Index kTileElements = 2048;
constexpr Index kTransposedEdge = 128;
// A loop over fewer rows is mostly overhead.
constexpr Index kShortColumn = 32;
// An output of this size would leave the cache before its next use.
constexpr int64_t kMinStreamedBytes = int64_t{8} << 20;

// Elements that follow one another in memory, or with a step of 0, one that is repeated.
struct Sequence {
  Sequence After(Index count) const { return {data + count * step_bytes, step_bytes}; }

  const std::byte* data;
  int64_t step_bytes;
};

using Loop = void (*)(const Formula&, Index count, Sequence a, Sequence b, std::byte* to);

template <Formula::Kind kKind, Scalar T>
void LoopOf(const Formula& formula, Index count, Sequence a, Sequence b, std::byte* to) {
  using E = element::Of<T>;
  constexpr int kInputs = element::kInputs<kKind>;
  const element::Evaluator<kKind, E> evaluate{element::Rounded<T>(formula.alpha),
                                              element::Rounded<T>(formula.beta)};
  const auto* const x = reinterpret_cast<const E*>(a.data);
  const auto* const y = reinterpret_cast<const E*>(b.data);
  auto* const results = reinterpret_cast<decltype(evaluate(E{}, E{}))*>(to);
  const E x0 = kInputs > 0 ? *x : E{};
  const E y0 = kInputs > 1 ? *y : E{};
  const bool x_moves = kInputs > 0 && a.step_bytes != 0;
  const bool y_moves = kInputs > 1 && b.step_bytes != 0;
  if (x_moves && y_moves) {
    for (Index i = 0; i < count; ++i) results[i] = evaluate(x[i], y[i]);
  } else if (x_moves) {
    for (Index i = 0; i < count; ++i) results[i] = evaluate(x[i], y0);
  } else if (y_moves) {
    for (Index i = 0; i < count; ++i) results[i] = evaluate(x0, y[i]);
  } else {
    std::fill_n(results, count, evaluate(x0, y0));
  }
}

template <Formula::Kind kKind, Scalar T>
void FastestLoopOf(const Formula& formula, Index count, Sequence a, Sequence b, std::byte* to) {
  const auto loop = [&] { LoopOf<kKind, T>(formula, count, a, b, to); };
  if constexpr (kKind <= (kIsComplex<T> ? Formula::Kind::kProduct : Formula::Kind::kQuotient)) {
    WithWideVectors(loop);
  } else {
    loop();
  }
}

// Hands out tiles of an input whose columns are Sequences.
class TileReader {
 public:
  explicit TileReader(const Strided& input) : input_(input) {}

  Strided Read(Rect tile) {
    const Strided from = input_.From(tile.row, tile.col);
    const bool many_loops = tile.rows < kShortColumn && !IsOneSequence(from, tile.shape());
    if (from.row_step <= 1 && !from.conjugate && !many_loops) return from;
    if (from.data != gathered_from_ || tile.shape() != gathered_.shape())
      Gather(from, tile.shape());
    return {gathered_.data, gathered_.type, 1, tile.rows};
  }

  static bool IsOneSequence(const Strided& input, Shape shape) {
    return shape.cols == 1 || input.col_step == shape.rows * input.row_step;
  }

 private:
  void Gather(const Strided& from, Shape shape) {
    buffer_.resize(CeilDiv(shape.elements() * SizeOf(from.type), sizeof(element::Wide)));
    gathered_ = View::Packed(buffer_.data(), from.type, shape);
    gathered_from_ = from.data;
    if (from.transposed() && shape.cols >= kShortColumn) {
      for (Index i = 0; i < shape.rows; ++i) {
        const std::byte* const row = from.From(i, 0).data;
        for (int64_t at = 0; at < shape.cols * SizeOf(from.type); at += kCacheLine)
          PrefetchToL2(row + at);
      }
      return HostCopy(from.conjugate ? Op::kAdjoint : Op::kTranspose,
                      {from.data, from.type, shape.cols, shape.rows, from.row_step}, gathered_);
    }
    Dispatch(from.type, [&]<Scalar T>() {
      const auto copy = [from, shape, to = gathered_.as<T>()](Index i, Index j) {
        const T value =
            reinterpret_cast<const T*>(from.data)[i * from.row_step + j * from.col_step];
        to[i + j * shape.rows] = from.conjugate ? Conjugate(value) : value;
      };
      if (shape.rows < shape.cols) {
        for (Index i = 0; i < shape.rows; ++i) {
          for (Index j = 0; j < shape.cols; ++j) copy(i, j);
        }
      } else {
        for (Index j = 0; j < shape.cols; ++j) {
          for (Index i = 0; i < shape.rows; ++i) copy(i, j);
        }
      }
    });
  }

  const Strided input_;
  std::vector<element::Wide> buffer_;
  View gathered_;
  const std::byte* gathered_from_ = nullptr;
};

// Writes past the cache. An ordinary store would first read each line that it overwrites.
void StreamLoop(Loop loop, const Formula& formula, Sequence a, Sequence b, View column) {
  constexpr int64_t kBatchBytes = 512;
  const int64_t size = SizeOf(column.type);
  const Index batch = kBatchBytes / size;
  const Index per_line = kCacheLine / size;
  Index done =
      std::min<Index>(column.rows, -reinterpret_cast<uintptr_t>(column.data) % kCacheLine / size);
  if (done > 0) loop(formula, done, a, b, column.data);
  for (; done + batch <= column.rows; done += batch) {
    alignas(kCacheLine) std::byte results[kBatchBytes];
    loop(formula, batch, a.After(done), b.After(done), results);
    const auto* const from = reinterpret_cast<const __m128i*>(results);
    auto* const to = reinterpret_cast<__m128i*>(column.data + done * size);
    for (Index line = 0; line < kBatchBytes / kCacheLine; ++line) {
      if (a.step_bytes != 0) PrefetchToL1(a.After(done + line * per_line).data + kPrefetchBytes);
      if (b.step_bytes != 0) PrefetchToL1(b.After(done + line * per_line).data + kPrefetchBytes);
      for (Index k = 4 * line; k < 4 * line + 4; ++k) _mm_stream_si128(to + k, from[k]);
    }
  }
  if (done == column.rows) return;
  loop(formula, column.rows - done, a.After(done), b.After(done), column.data + done * size);
}

Shape TileShape(Shape shape, bool transposed) {
  const Index elements = transposed ? kTransposedEdge * kTransposedEdge : kTileElements;
  const Index longest = transposed ? std::max(kTransposedEdge, elements / shape.cols) : elements;
  const Index rows = std::min(shape.rows, longest);
  return {rows, elements / rows};
}

}  // namespace

void CpuArrays::RunEvaluate(const Formula& formula, const Strided& a, const Strided& b, View to) {
  const Loop loop = Dispatch(a.type, [&]<Scalar T>() {
    return element::DispatchKind(
        formula.kind, []<Formula::Kind kKind>() -> Loop { return FastestLoopOf<kKind, T>; });
  });
  const int64_t size = SizeOf(a.type);
  const bool streamed = to.bytes() >= kMinStreamedBytes;
  const Shape tile = TileShape(to.shape(), a.transposed() || b.transposed());
  const Index down = CeilDiv(to.rows, tile.rows);
  ShareWork(down * CeilDiv(to.cols, tile.cols), to.rows * to.cols, [&](Index begin, Index end) {
    TileReader left(a);
    TileReader right(b);
    for (Index k = begin; k < end; ++k) {
      const Rect rect = Intersect(
          {k % down * tile.rows, k / down * tile.cols, tile.rows, tile.cols}, Whole(to.shape()));
      const Strided x = left.Read(rect);
      const Strided y = right.Read(rect);
      View results = to.Sub(rect);
      if (results.packed() && TileReader::IsOneSequence(x, rect.shape()) &&
          TileReader::IsOneSequence(y, rect.shape())) {
        results = View::Packed(results.data, to.type, {rect.rows * rect.cols, 1});
      }
      for (Index j = 0; j < results.cols; ++j) {
        const Sequence xs{x.data + j * x.col_step * size, x.row_step * size};
        const Sequence ys{y.data + j * y.col_step * size, y.row_step * size};
        if (streamed) {
          StreamLoop(loop, formula, xs, ys, results.Cols(j, 1));
        } else {
          loop(formula, results.rows, xs, ys, results.Cols(j, 1).data);
        }
      }
    }
    _mm_sfence();
  });
}

}  // namespace tilewise
