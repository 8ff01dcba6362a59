// Matrices in the caller's memory: views with any strides, and a matrix that owns its elements.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <type_traits>

#include "absl/status/statusor.h"
#include "core/scalar.h"
#include "core/shape.h"

namespace tilewise {

// Element (i, j) lies `i·row_stride + j·col_stride` elements after `data`. Strides may be negative,
// and zero in a view that is only read. Something else owns the memory.
template <typename Byte>
struct BasicHostView {
  using Pointer = std::conditional_t<std::is_const_v<Byte>, const void, void>*;

  Byte* data = nullptr;
  ScalarType type = ScalarType::kFloat64;
  Shape shape;
  Index row_stride = 0;
  Index col_stride = 0;

  static BasicHostView Packed(Pointer data, ScalarType type, Shape shape, Order order) {
    const bool by_rows = order == Order::kRowMajor;
    return {static_cast<Byte*>(data), type, shape, by_rows ? shape.cols : 1,
            by_rows ? 1 : shape.rows};
  }

  operator BasicHostView<const std::byte>() const
    requires(!std::is_const_v<Byte>)
  {
    return {data, type, shape, row_stride, col_stride};
  }

  // The size of the elements alone.
  int64_t bytes() const { return shape.elements() * SizeOf(type); }
  // The order that walks memory in the shorter steps.
  Order order() const {
    const bool by_rows =
        shape.rows == 1 || (shape.cols != 1 && std::abs(col_stride) <= std::abs(row_stride));
    return by_rows ? Order::kRowMajor : Order::kColumnMajor;
  }

  BasicHostView Transposed() const {
    return {data, type, {shape.cols, shape.rows}, col_stride, row_stride};
  }
  // `rect` must lie inside the view.
  BasicHostView Window(Rect rect) const {
    return {rect.empty() ? nullptr : address(rect.row, rect.col), type, rect.shape(), row_stride,
            col_stride};
  }

  Byte* address(Index row, Index col) const {
    return data + (row * row_stride + col * col_stride) * SizeOf(type);
  }
  // T must be the view's type.
  template <Stored T>
  auto& at(Index row, Index col) const {
    using Element = std::conditional_t<std::is_const_v<Byte>, const T, T>;
    return reinterpret_cast<Element*>(data)[row * row_stride + col * col_stride];
  }
};

using HostView = BasicHostView<const std::byte>;
using MutableHostView = BasicHostView<std::byte>;

// These give a HostView of const elements, and a MutableHostView of others.
template <typename T, typename Element = std::remove_const_t<T>>
  requires Scalar<Element> || std::same_as<Element, int64_t> || std::same_as<Element, bool>
auto Strided(T* data, Index rows, Index cols, Index row_stride, Index col_stride) {
  using Byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;
  ScalarType type = std::same_as<Element, bool> ? ScalarType::kBool : ScalarType::kInt64;
  if constexpr (Scalar<Element>) type = kScalarTypeOf<Element>;
  return BasicHostView<Byte>{reinterpret_cast<Byte*>(data), type, Shape{rows, cols}, row_stride,
                             col_stride};
}

template <typename T>
auto RowMajor(T* data, Index rows, Index cols) {
  return Strided(data, rows, cols, cols, 1);
}

template <typename T>
auto ColumnMajor(T* data, Index rows, Index cols) {
  return Strided(data, rows, cols, 1, rows);
}

// to = from, converting the type. The shapes are equal and the views do not overlap.
void CopyElements(HostView from, MutableHostView to);

// A packed matrix that owns its elements. It moves but does not copy.
class HostMatrix {
 public:
  static absl::StatusOr<HostMatrix> Zeros(ScalarType type, Shape shape,
                                          Order order = Order::kColumnMajor);

  ScalarType type() const { return view_.type; }
  Shape shape() const { return view_.shape; }
  HostView view() const { return view_; }
  MutableHostView mutable_view() { return view_; }

  // T must be the matrix's type.
  template <Stored T>
  T& at(Index row, Index col) {
    return view_.at<T>(row, col);
  }
  template <Stored T>
  const T& at(Index row, Index col) const {
    return view_.at<T>(row, col);
  }

 private:
  struct Free {
    void operator()(std::byte* data) const { std::free(data); }
  };

  explicit HostMatrix(MutableHostView view) : storage_(view.data), view_(view) {}

  std::unique_ptr<std::byte, Free> storage_;
  MutableHostView view_;
};

}  // namespace tilewise
