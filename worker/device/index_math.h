// What the index kernels of every back end do to one element.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/distribution.h"
#include "core/expression/element_math.h"
#include "worker/device/index_arguments.h"

namespace tilewise::indexing {

// Calls visit(E{}) with the type in which kernels hold elements of `type`.
template <typename Visitor>
decltype(auto) WithElement(ScalarType type, Visitor visit) {
  return DispatchStored(type, [&]<Stored T>() { return visit(element::Of<T>{}); });
}

// A matrix with any strides. Reading it by () conjugates if it is to.
template <typename E>
struct Array {
  TILEWISE_EVERYWHERE E& at(Index i, Index j = 0) const { return data[i * down + j * across]; }
  TILEWISE_EVERYWHERE std::remove_const_t<E> operator()(Index i, Index j = 0) const {
    return conjugate ? element::Conj(at(i, j)) : at(i, j);
  }

  E* data;
  Index down;
  Index across;
  bool conjugate;
};

// These three have the lines as their columns.
template <typename E>
Array<const E> Reading(const Strided& input, Lines lines = Lines::kColumns) {
  const Strided turned = lines == Lines::kColumns ? input : input.Transposed();
  return {reinterpret_cast<const E*>(input.data), turned.row_step, turned.col_step,
          input.conjugate};
}
template <typename E>
Array<E> Writing(View view, Lines lines = Lines::kColumns) {
  E* const data = view.empty() ? nullptr : reinterpret_cast<E*>(view.data);
  return lines == Lines::kColumns ? Array<E>{data, 1, view.ld, false}
                                  : Array<E>{data, view.ld, 1, false};
}
inline Shape ShapeOf(View view, Lines lines) {
  return lines == Lines::kColumns ? view.shape() : Shape{view.cols, view.rows};
}

// As in NumPy, the sum of two bool is their disjunction.
template <typename E>
TILEWISE_EVERYWHERE E Plus(E a, E b) {
  if constexpr (std::is_same_v<E, Bool>) {
    return a != 0 || b != 0;
  } else {
    return a + b;
  }
}

// An element as a scan counts it.
template <typename E>
TILEWISE_EVERYWHERE auto Term(E x) {
  if constexpr (std::is_same_v<E, Bool>) {
    return static_cast<int64_t>(x != 0);
  } else {
    return x;
  }
}

// Unsigned numbers in the order of the elements. Only complex elements need the second.
struct SortKey {
  TILEWISE_EVERYWHERE bool operator<(const SortKey& other) const {
    return high < other.high || (high == other.high && low < other.low);
  }

  uint64_t high;
  uint64_t low;
};

// Both zeros are equal, and so are all NaN, which come last.
TILEWISE_EVERYWHERE inline uint64_t OrderedBits(double x) {
  if (std::isnan(x)) return ~uint64_t{0};
  const double signless = x + 0.0;
  uint64_t bits = 0;
  memcpy(&bits, &signless, sizeof(bits));
  return bits >> 63 != 0 ? ~bits : bits | uint64_t{1} << 63;
}

template <typename E>
TILEWISE_EVERYWHERE SortKey KeyOf(E x, bool descending) {
  SortKey key{0, 0};
  if constexpr (!element::kIsReal<E>) {
    // NumPy's order is x + yi, then x + NaN·i, then NaN + yi, and last NaN + NaN·i.
    constexpr uint64_t kNan = ~uint64_t{0};
    key = {OrderedBits(x.re), OrderedBits(x.im)};
    if (key.low == kNan && key.high != kNan) key = {kNan - (uint64_t{1} << 32), key.high};
  } else if constexpr (std::is_same_v<E, Bool>) {
    key.high = x != 0;
  } else if constexpr (std::is_same_v<E, int64_t>) {
    key.high = static_cast<uint64_t>(x) ^ uint64_t { 1 } << 63;
  } else {
    key.high = OrderedBits(x);
  }
  return descending ? SortKey{~key.high, ~key.low} : key;
}

template <typename E>
TILEWISE_EVERYWHERE Index PlaceAmong(const Searching& how, const Array<const E>& sorted,
                                     Index length, E value) {
  const SortKey key = KeyOf(value, how.descending);
  Index begin = 0;
  while (length > 0) {
    const Index half = length / 2;
    const SortKey middle = KeyOf(sorted(begin + half), how.descending);
    const bool after = how.right ? !(key < middle) : middle < key;
    begin += after ? length - half : 0;
    length = half;
  }
  return how.first + begin;
}

// Axis::Owner and Axis::LocalBefore, for a kernel.
struct Dealing {
  static Dealing Of(const Axis& axis) {
    return {axis.block, axis.parts(), axis.digit().stride,
            axis.offset % (axis.block * axis.parts())};
  }

  TILEWISE_EVERYWHERE void Locate(Index index, int64_t& owner, int64_t& local) const {
    const Index number = (offset + index) / block;
    const Index part = number % parts;
    const Index skipped = offset - part * block;
    owner += part * stride;
    local = number / parts * block + (offset + index) % block -
            (skipped < 0       ? 0
             : skipped > block ? block
                               : skipped);
  }

  Index block;
  Index parts;
  Index stride;
  Index offset;  // less than block·parts
};

}  // namespace tilewise::indexing
