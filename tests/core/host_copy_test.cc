#include "core/host/host_copy.h"

#include <random>
#include <vector>

#include "gtest/gtest.h"

namespace tilewise {
namespace {

// The target is large enough to be written past the caches, and its columns start at odd places.
TEST(HostStore, WritesThePieceAndNothingElse) {
  constexpr Index kColumnBytes = 1 << 18;
  constexpr Index kColumns = 67;
  std::mt19937 random(0);
  for (const ScalarType type : kStoredTypes) {
    const int64_t size = SizeOf(type);
    const Shape whole{kColumnBytes / size + 1, kColumns};
    for (const Index rows : {1, 9, 130, 1031}) {
      for (const Op op : {Op::kNone, Op::kTranspose}) {
        const Rect piece{3, 1, rows, kColumns - 2};
        std::vector<char> source(piece.shape().elements() * size);
        for (char& byte : source) byte = static_cast<char>(random());
        std::vector<char> found(whole.elements() * size, 7);
        std::vector<char> expected = found;
        for (Index j = 0; j < piece.cols; ++j) {
          for (Index i = 0; i < rows; ++i) {
            const Index from = op == Op::kNone ? i + j * rows : j + i * piece.cols;
            const Index to = piece.row + i + (piece.col + j) * whole.rows;
            std::copy_n(&source[from * size], size, &expected[to * size]);
          }
        }
        HostStore(op, ConstView::Packed(source.data(), type, Apply(op, piece.shape())),
                  View::Packed(found.data(), type, whole).Sub(piece));
        EXPECT_TRUE(found == expected) << Name(type) << ", " << rows << " rows";
      }
    }
  }
}

}  // namespace
}  // namespace tilewise
