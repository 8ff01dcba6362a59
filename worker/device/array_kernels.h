// The local kernels that create, combine and reduce elements: Stream::arrays().
//
// The caller has checked shapes and types. A call whose output is empty does nothing.
#pragma once

#include <cstdint>

#include "core/view.h"
#include "worker/device/careful_sums.h"

namespace tilewise {

// The global index behind each of a rank's local ones, along one axis.
struct GlobalIndices {
  TILEWISE_EVERYWHERE Index operator()(Index local) const {
    return first + local + (gap == 0 ? 0 : (phase + local) / block * gap);
  }
  // How many indices follow one another from `local` on, if there are `size` in all.
  Index RunLength(Index local, Index size) const {
    return gap == 0 ? size - local : std::min(size - local, block - (phase + local) % block);
  }

  Index first = 0;
  Index phase = 0;  // the place of `first` in its block
  Index block = 1;
  Index gap = 0;  // the indices that other ranks hold between two blocks
};

// Where the elements of a local matrix lie in the whole.
struct Positions {
  GlobalIndices rows;
  GlobalIndices cols;
};

enum class RandomLaw { kNormal, kUniform };

class ArrayKernels {
 public:
  virtual ~ArrayKernels() = default;

  // Column j, read as real numbers, has at 2·i and 2·i + 1 the two that random_numbers.h makes from
  // the counter (i, j).
  virtual void Random(uint64_t seed, RandomLaw law, const Positions& positions, View to) = 0;
};

}  // namespace tilewise
