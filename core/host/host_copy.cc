#include "core/host/host_copy.h"

#include <algorithm>
#include <cstring>

namespace tilewise {
namespace {

// Goes through a small buffer, so that both matrices are walked along their columns. Leading
// dimensions that are powers of two would otherwise map a whole row to one cache set.
template <Stored T, bool kConjugate>
void Transpose(ConstView from, View to) {
  constexpr Index kEdge = sizeof(T) > 8 ? 32 : 64;
  alignas(64) std::byte storage[kEdge * kEdge * sizeof(T)];
  T* const buffer = reinterpret_cast<T*>(storage);
  for (Index j0 = 0; j0 < from.cols; j0 += kEdge) {
    const Index cols = std::min(kEdge, from.cols - j0);
    for (Index i0 = 0; i0 < from.rows; i0 += kEdge) {
      const Index rows = std::min(kEdge, from.rows - i0);
      for (Index j = 0; j < cols; ++j) {
        std::memcpy(storage + j * kEdge * sizeof(T), from.as<T>() + i0 + (j0 + j) * from.ld,
                    rows * sizeof(T));
      }
      for (Index i = 0; i < rows; ++i) {
        std::byte* const column = to.data + (j0 + (i0 + i) * to.ld) * sizeof(T);
        for (Index j = 0; j < cols; ++j) {
          T value = buffer[i + j * kEdge];
          if constexpr (kConjugate) value = Conjugate(value);
          std::memcpy(column + j * sizeof(T), &value, sizeof(T));
        }
      }
    }
  }
}

}  // namespace

void HostCopy(Op op, ConstView from, View to) {
  if (from.empty()) return;
  if (op == Op::kAdjoint && IsComplex(from.type)) {
    Dispatch(from.type, [&]<Scalar T>() { Transpose<T, kIsComplex<T>>(from, to); });
  } else if (op != Op::kNone) {
    DispatchStored(from.type, [&]<Stored T>() { Transpose<T, false>(from, to); });
  } else if (from.packed() && to.packed()) {
    std::memcpy(to.data, from.data, from.bytes());
  } else {
    const int64_t size = SizeOf(from.type);
    for (Index j = 0; j < from.cols; ++j) {
      std::memcpy(to.data + j * to.ld * size, from.data + j * from.ld * size, from.rows * size);
    }
  }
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
