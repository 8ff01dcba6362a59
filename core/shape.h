// Sizes, rectangles and the BLAS vocabulary.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

namespace tilewise {

using Index = int64_t;

enum class Op { kNone, kTranspose, kAdjoint };
enum class Side { kLeft, kRight };
enum class Uplo { kUpper, kLower };
enum class Diag { kNonUnit, kUnit };
enum class Order { kColumnMajor, kRowMajor };

struct Shape {
  Index rows = 0;
  Index cols = 0;

  constexpr Index elements() const { return rows * cols; }
  constexpr bool empty() const { return rows == 0 || cols == 0; }
  friend bool operator==(const Shape&, const Shape&) = default;
};

struct Rect {
  Index row = 0;
  Index col = 0;
  Index rows = 0;
  Index cols = 0;

  constexpr Shape shape() const { return {rows, cols}; }
  constexpr bool empty() const { return shape().empty(); }
  friend bool operator==(const Rect&, const Rect&) = default;
};

constexpr Index CeilDiv(Index a, Index b) { return a / b + (a % b > 0 ? 1 : 0); }

// The shape of op(A).
constexpr Shape Apply(Op op, Shape shape) {
  return op == Op::kNone ? shape : Shape{shape.cols, shape.rows};
}

constexpr Rect Whole(Shape shape) { return {0, 0, shape.rows, shape.cols}; }

// Safe for any values, however large or negative.
constexpr bool Contains(Shape shape, Rect rect) {
  return rect.row >= 0 && rect.col >= 0 && rect.rows >= 0 && rect.cols >= 0 &&
         rect.rows <= shape.rows && rect.cols <= shape.cols && rect.row <= shape.rows - rect.rows &&
         rect.col <= shape.cols - rect.cols;
}

constexpr Rect Intersect(Rect a, Rect b) {
  const Index row = std::max(a.row, b.row);
  const Index col = std::max(a.col, b.col);
  return {row, col, std::max<Index>(0, std::min(a.row + a.rows, b.row + b.rows) - row),
          std::max<Index>(0, std::min(a.col + a.cols, b.col + b.cols) - col)};
}

// "300×200"
inline std::string ToString(Shape shape) {
  return std::to_string(shape.rows) + "×" + std::to_string(shape.cols);
}

// "300×200 at (0, 64)"
inline std::string ToString(Rect rect) {
  return ToString(rect.shape()) + " at (" + std::to_string(rect.row) + ", " +
         std::to_string(rect.col) + ")";
}

}  // namespace tilewise
