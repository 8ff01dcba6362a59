#include "worker/device/cpu/arrays_random.h"

#include <algorithm>

#include "worker/device/cpu/share_work.h"
#include "worker/device/random_numbers.h"

namespace tilewise {
namespace {

using random_numbers::Two;

// Writes the real numbers [first, first + count) of a column.
template <typename R>
void Draw(uint64_t seed, RandomDistribution distribution, uint64_t column, Index first, Index count,
          R* to) {
  constexpr Index kBatch = 128;
  Two<uint64_t> bits[kBatch];
  R values[2 * kBatch];
  for (const Index end = first + count; first < end;) {
    const Index skipped = first % 2;
    const Index taken = std::min(2 * kBatch - skipped, end - first);
    const Index pairs = CeilDiv(skipped + taken, 2);
    for (Index k = 0; k < pairs; ++k) {
      bits[k] = random_numbers::Philox(seed, {static_cast<uint64_t>(first / 2 + k), column});
    }
    for (Index k = 0; k < pairs; ++k) {
      const Two<double> pair = distribution == RandomDistribution::kNormal
                                   ? random_numbers::Normal(bits[k])
                                   : random_numbers::Uniform<R>(bits[k]);
      values[2 * k] = static_cast<R>(pair.first);
      values[2 * k + 1] = static_cast<R>(pair.second);
    }
    to = std::copy_n(values + skipped, taken, to);
    first += taken;
  }
}

}  // namespace

void DrawOnCpu(uint64_t seed, RandomDistribution distribution, const Positions& positions,
               View to) {
  Dispatch(to.type, [&]<Scalar T>() {
    constexpr Index kParts = kIsComplex<T> ? 2 : 1;
    ShareColumns(to.shape(), [&](Index j, Index i, Index rows) {
      for (const Index end = i + rows; i < end;) {
        const Index length = positions.rows.RunLength(i, end);
        Draw(seed, distribution, positions.cols(j), kParts * positions.rows(i), kParts * length,
             to.as<Real<T>>() + kParts * (i + j * to.ld));
        i += length;
      }
    });
  });
}

}  // namespace tilewise
