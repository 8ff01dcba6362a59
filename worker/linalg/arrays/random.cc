#include "worker/linalg/arrays/random.h"

#include "worker/linalg/arrays/positions.h"

namespace tilewise {

void FillRandom(Context& ctx, uint64_t seed, RandomDistribution distribution, const DistView& to) {
  const Positions positions = PositionsOf(to.distribution, Whole(to.shape()), to.rank);
  ctx.stream().arrays().Random(seed, distribution, positions, to.local);
}

}  // namespace tilewise
