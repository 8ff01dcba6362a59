// Helpers that let a loop over elements run at the speed of memory.
#pragma once

#include <cstdint>

namespace tilewise {

inline constexpr int64_t kCacheLine = 64;
// How far ahead of its reads a loop asks for memory. The processor's own guesses stop at each page.
inline constexpr int64_t kPrefetchBytes = 2048;

inline void PrefetchToL1(const void* data) { __builtin_prefetch(data, /*rw=*/0, /*locality=*/3); }
inline void PrefetchToL2(const void* data) { __builtin_prefetch(data, /*rw=*/0, /*locality=*/2); }

template <typename Work>
[[gnu::target("avx2"), gnu::flatten]] void WithAvx2(Work work) {
  work();
}

// Runs `work`, compiled for vectors of twice the baseline's width if the processor has them. The
// operations and their order are the same, and so are the bits of the results.
template <typename Work>
void WithWideVectors(Work work) {
  __builtin_cpu_supports("avx2") ? WithAvx2(work) : work();
}

}  // namespace tilewise
