// A column-major matrix in host or device memory that something else owns.
#pragma once

#include <cstddef>
#include <type_traits>

#include "core/scalar.h"
#include "core/shape.h"

namespace tilewise {

// Element (i, j) lies `i + j·ld` elements after `data`. An empty view's `data` may be null.
template <typename Byte>
struct BasicView {
  Byte* data = nullptr;
  ScalarType type = ScalarType::kFloat64;
  Index rows = 0;
  Index cols = 0;
  Index ld = 1;

  // Columns that follow one another with no gap.
  static BasicView Packed(std::conditional_t<std::is_const_v<Byte>, const void, void>* data,
                          ScalarType type, Shape shape) {
    return {static_cast<Byte*>(data), type, shape.rows, shape.cols, std::max<Index>(1, shape.rows)};
  }

  operator BasicView<const std::byte>() const
    requires(!std::is_const_v<Byte>)
  {
    return {data, type, rows, cols, ld};
  }

  Shape shape() const { return {rows, cols}; }
  bool empty() const { return shape().empty(); }
  bool packed() const { return ld == rows || cols <= 1 || rows == 0; }
  // The size of the elements alone, without the gaps between columns.
  int64_t bytes() const { return rows * cols * SizeOf(type); }

  BasicView Sub(Rect rect) const {
    Byte* first = rect.empty() ? nullptr : data + (rect.row + rect.col * ld) * SizeOf(type);
    return {first, type, rect.rows, rect.cols, ld};
  }
  BasicView Rows(Index first, Index count) const { return Sub({first, 0, count, cols}); }
  BasicView Cols(Index first, Index count) const { return Sub({0, first, rows, count}); }

  template <Stored T>
  auto* as() const {
    return reinterpret_cast<std::conditional_t<std::is_const_v<Byte>, const T, T>*>(data);
  }
};

using View = BasicView<std::byte>;
using ConstView = BasicView<const std::byte>;

}  // namespace tilewise
