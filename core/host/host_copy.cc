#include "core/host/host_copy.h"

#include <emmintrin.h>

#include <algorithm>
#include <cstring>

namespace tilewise {
namespace {

constexpr Index kCacheLine = 64;
// A block of a transposition gives this many columns of the target a run of this many bytes.
constexpr Index kBlockColumns = 32;
constexpr Index kRunBytes = 1024;
// The padding keeps the runs of a block in different cache sets.
constexpr Index kRunPitch = kRunBytes + kCacheLine;
// Shorter runs would not repay the buffer.
constexpr Index kFewColumns = 8;
// A piece whose columns spread this far belongs to a matrix that the caches cannot keep.
constexpr Index kUncachedBytes = 16 << 20;

// With `bypass`, whole lines go straight to memory, and other threads see them only after a fence.
void CopyRun(const std::byte* from, std::byte* to, Index bytes, bool bypass) {
  const Index head = -reinterpret_cast<intptr_t>(to) & (kCacheLine - 1);
  if (!bypass || bytes < head + kCacheLine) {
    std::memcpy(to, from, bytes);
    return;
  }
  const Index tail = bytes - (bytes - head) % kCacheLine;
  std::memcpy(to, from, head);
  for (Index at = head; at < tail; at += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
  }
  std::memcpy(to + tail, from + tail, bytes - tail);
}

// The lines that `CopyRun` writes through the caches.
void PrefetchRun(const std::byte* to, Index bytes, bool bypass) {
  const auto fetch = [](const std::byte* at) { __builtin_prefetch(at, /*rw=*/1, /*locality=*/2); };
  if (!bypass) {
    for (Index at = 0; at < bytes; at += kCacheLine) fetch(to + at);
    return;
  }
  for (const std::byte* const edge : {to, to + bytes}) {
    if (reinterpret_cast<intptr_t>(edge) % kCacheLine != 0) fetch(edge);
  }
}

// Puts `kCount` neighbouring columns side by side into `rows` runs that lie `pitch` bytes apart.
template <Stored T, bool kConjugate, Index kCount>
void Interleave(const T* first, Index ld, Index rows, std::byte* __restrict runs, Index pitch) {
#pragma GCC unroll 4
  for (Index i = 0; i < rows; ++i) {
#pragma GCC unroll 16
    for (Index k = 0; k < kCount; ++k) {
      T value;
      std::memcpy(&value, first + i + k * ld, sizeof(T));
      if constexpr (kConjugate) value = Conjugate(value);
      std::memcpy(runs + i * pitch + k * sizeof(T), &value, sizeof(T));
    }
  }
}

// Goes through a small buffer, so that both matrices are walked along their columns. Leading
// dimensions that are powers of two would otherwise map a whole row to one cache set. The runs are
// too short for the processor to guess, so both sides are prefetched while the buffer fills.
template <Stored T, bool kConjugate>
void Transpose(ConstView from, View to, bool bypass) {
  constexpr Index kSize = sizeof(T);
  constexpr Index kGroup = std::min<Index>(16 / kSize, 4);
  constexpr Index kAhead = 8;
  // Spreads the prefetching of the target over the block.
  constexpr Index kColumnsPerRun = kRunBytes / kSize / kBlockColumns;
  alignas(kCacheLine) std::byte runs[kBlockColumns * kRunPitch];
  for (Index j0 = 0; j0 < from.cols; j0 += kRunBytes / kSize) {
    const Index cols = std::min(kRunBytes / kSize, from.cols - j0);
    for (Index i0 = 0; i0 < from.rows; i0 += kBlockColumns) {
      const Index rows = std::min(kBlockColumns, from.rows - i0);
      const T* const source = from.as<T>() + i0 + j0 * from.ld;
      std::byte* const target = to.data + (j0 + i0 * to.ld) * kSize;
      if (cols <= kFewColumns) {
        for (Index j = 0; j < cols; ++j) {
          Interleave<T, kConjugate, 1>(source + j * from.ld, from.ld, rows, target + j * kSize,
                                       to.ld * kSize);
        }
        continue;
      }
      Index j = 0;
      for (; j + kGroup <= cols; j += kGroup) {
        for (Index k = j + kAhead; k < std::min(j + kAhead + kGroup, cols); ++k) {
          for (Index i = 0; i < rows; i += kCacheLine / kSize) {
            __builtin_prefetch(source + i + k * from.ld);
          }
        }
        if (const Index run = j / kColumnsPerRun; run < rows && j % kColumnsPerRun == 0) {
          PrefetchRun(target + run * to.ld * kSize, cols * kSize, bypass);
        }
        Interleave<T, kConjugate, kGroup>(source + j * from.ld, from.ld, rows, runs + j * kSize,
                                          kRunPitch);
      }
      for (; j < cols; ++j) {
        Interleave<T, kConjugate, 1>(source + j * from.ld, from.ld, rows, runs + j * kSize,
                                     kRunPitch);
      }
      for (Index i = 0; i < rows; ++i) {
        CopyRun(runs + i * kRunPitch, target + i * to.ld * kSize, cols * kSize, bypass);
      }
    }
  }
}

void Copy(Op op, ConstView from, View to, bool bypass) {
  if (from.empty()) return;
  if (op == Op::kAdjoint && IsComplex(from.type)) {
    Dispatch(from.type, [&]<Scalar T>() { Transpose<T, kIsComplex<T>>(from, to, bypass); });
  } else if (from.packed() && to.packed() &&
             (op == Op::kNone || from.rows == 1 || from.cols == 1)) {
    std::memcpy(to.data, from.data, from.bytes());
  } else if (op != Op::kNone) {
    DispatchStored(from.type, [&]<Stored T>() { Transpose<T, false>(from, to, bypass); });
  } else {
    const int64_t size = SizeOf(from.type);
    for (Index j = 0; j < from.cols; ++j) {
      CopyRun(from.data + j * from.ld * size, to.data + j * to.ld * size, from.rows * size, bypass);
    }
  }
}

}  // namespace

void HostCopy(Op op, ConstView from, View to) { Copy(op, from, to, /*bypass=*/false); }

void HostStore(Op op, ConstView from, View to) {
  Copy(op, from, to, /*bypass=*/to.ld * to.cols * SizeOf(to.type) >= kUncachedBytes);
  _mm_sfence();
}

void HostConvert(ConstView from, View to) {
  DispatchStored(from.type, [&]<Stored From>() {
    DispatchStored(to.type, [&]<Stored To>() {
      for (Index j = 0; j < from.cols && from.rows > 0; ++j) {
        const From* const column = from.as<From>() + j * from.ld;
        std::transform(column, column + from.rows, to.as<To>() + j * to.ld,
                       [](From value) { return ConvertElement<To>(value); });
      }
    });
  });
}

}  // namespace tilewise
