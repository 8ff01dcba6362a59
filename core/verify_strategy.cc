#include "core/verify_strategy.h"

#include <algorithm>

namespace tilewise {

Cost ProbeCost(std::span<const Distribution> matrices, Index gathered) {
  constexpr Index kNumbersPerEntry = 3;
  // Along each side: those that a test holds, and the two ends of one that travels.
  constexpr Index kVectors = 6;
  Shape longest{1, 1};
  Index received = 0;
  for (const Distribution& matrix : matrices) {
    const auto [rows, cols] = matrix.MaxLocalShape();
    longest = {std::max(longest.rows, rows), std::max(longest.cols, cols)};
    if (matrix.rows.parts() > 1) received += cols;
    if (matrix.cols.parts() > 1) received += rows;
  }
  return {kNumbersPerEntry * received,
          kNumbersPerEntry * (kVectors * (longest.rows + longest.cols) + 2 * gathered)};
}

}  // namespace tilewise
