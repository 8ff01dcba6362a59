// NumPy's .npy format, versions 1 to 3. Thread-safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/host/file.h"
#include "core/scalar.h"
#include "core/shape.h"

namespace tilewise {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  // NumPy's code: 'b' (boolean), 'i', 'u', 'f' or 'c'.
  char kind = 'f';
  int item_bytes = 8;
  bool big_endian = false;
  Order order = Order::kRowMajor;
  // A 1-D array is one column, and a 0-D array is 1×1.
  Shape shape;
  bool vector = false;
  int64_t data_offset = 0;

  // What the elements read as: float64, unless they are of a floating type already.
  ScalarType type() const;
  // Whether the file's bytes are values of type `to` as they stand.
  bool Holds(ScalarType to) const;
};

// Also checks that the file holds exactly the elements that the header describes.
absl::StatusOr<NpyHeader> ReadNpyHeader(const File& file);

// Reads `count` elements as type `to`, from number `first` in the file's own order.
absl::Status ReadNpyElements(const File& file, const NpyHeader& header, Index first, Index count,
                             ScalarType to, std::byte* out);

// All that comes before the elements of a row-major file. `vector` makes it 1-D.
std::string FormatNpyHeader(ScalarType type, Shape shape, bool vector);

// Refuses a shape that no pool could hold, with its size in bytes.
absl::Status CheckDenseSize(std::string_view name, ScalarType type, Shape shape);

}  // namespace tilewise
