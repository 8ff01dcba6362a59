// The two passes of L-BFGS on the host: CyclicKernels::Project and Combine.
#pragma once

#include "worker/device/cyclic.h"

namespace tilewise {

void ProjectPairs(const PairColumns& pairs, std::span<const ConstView> vectors, View partials,
                  View products);
void CombinePairs(const PairColumns& pairs, const PairWeights& weights, ConstView v, View result);

}  // namespace tilewise
