// What the kernels of index_kernels.h are told to do.
#pragma once

#include <cstdint>

#include "worker/device/array_kernels.h"

namespace tilewise::indexing {

// `count` positions along an axis of `size`: start + i·step, or else list[i·step], where a negative
// one counts from the end.
struct Selection {
  static Selection All(Index size) { return {0, 1, size, size}; }
  // `column` is int64.
  static Selection Listed(ConstView column, Index size) {
    return {0, 1, column.rows, size, column.as<int64_t>()};
  }

  TILEWISE_EVERYWHERE Index operator()(Index i) const {
    if (list == nullptr) return start + i * step;
    const Index index = list[i * step];
    return index < 0 ? index + size : index;
  }

  Index start = 0;
  Index step = 1;
  Index count = 0;
  Index size = 0;
  const int64_t* list = nullptr;
};

// The elements (rows(i), cols(j)), or the column of the elements (rows(i), cols(i)).
struct Chosen {
  Shape shape() const { return {rows.count, pointwise ? 1 : cols.count}; }

  Selection rows;
  Selection cols;
  bool pointwise = false;
};

// In these two, `first` is the position of a line's first element.
struct Sorting {
  Lines lines = Lines::kColumns;
  bool descending = false;
  Index first = 0;
};

struct Searching {
  // A value goes after those equal to it.
  bool right = false;
  bool descending = false;
  Index first = 0;
};

struct Scanning {
  Lines lines = Lines::kColumns;
  bool product = false;
};

}  // namespace tilewise::indexing
