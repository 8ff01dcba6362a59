// Cuts a matrix into rectangles that follow one another in its packed storage.
#pragma once

#include <algorithm>

#include "core/shape.h"

namespace tilewise {

// Each band is whole lines (columns, or rows if row-major), or a part of a line that is too long.
class Bands {
 public:
  Bands(Shape shape, Order order, Index max_elements)
      : order_(order),
        stored_(order == Order::kColumnMajor ? shape : Apply(Op::kTranspose, shape)),
        length_(std::clamp<Index>(stored_.rows, 1, max_elements)),
        lines_(max_elements / length_),
        per_line_(CeilDiv(stored_.rows, length_)) {}

  Order order() const { return order_; }
  Index count() const { return per_line_ * CeilDiv(stored_.cols, lines_); }

  Rect operator[](Index index) const {
    const Index first = index % per_line_ * length_;
    const Index line = index / per_line_ * lines_;
    const Index length = std::min(length_, stored_.rows - first);
    const Index lines = std::min(lines_, stored_.cols - line);
    return order_ == Order::kColumnMajor ? Rect{first, line, length, lines}
                                         : Rect{line, first, lines, length};
  }

  // How many elements are stored before a band.
  Index Start(Index index) const {
    return index / per_line_ * lines_ * stored_.rows + index % per_line_ * length_;
  }

 private:
  Order order_;
  Shape stored_;
  Index length_;
  Index lines_;
  Index per_line_;
};

}  // namespace tilewise
