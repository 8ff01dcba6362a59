// Copies between matrices in host memory.
#pragma once

#include "core/shape.h"
#include "core/view.h"

namespace tilewise {

// to = op(from). The types are equal and the views do not overlap. A row-major m×n array is the
// column-major view of its n×m transpose, so this also changes element order.
void HostCopy(Op op, ConstView from, View to);

// The same, for a piece that arrives from outside. A large matrix is written past the caches, which
// spares reading the memory that it overwrites.
void HostStore(Op op, ConstView from, View to);

// As NumPy's astype on x86: complex to real drops the imaginary part, and a number that int64
// cannot hold becomes its least value.
template <Stored To, Stored From>
To ConvertElement(From value) {
  if constexpr (std::same_as<To, Bool> || std::same_as<From, Bool>) {
    return To(value == From{} ? 0 : 1);
  } else if constexpr (std::same_as<From, int64_t>) {
    return To(value);
  } else if constexpr (std::same_as<To, int64_t>) {
    return std::abs(std::real(value)) < 0x1p63 ? static_cast<To>(std::real(value)) : INT64_MIN;
  } else {
    return Narrow<To>(Coefficient(value));
  }
}

// to = from, element by element, between any two types.
void HostConvert(ConstView from, View to);

}  // namespace tilewise
