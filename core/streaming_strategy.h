// Cuts a step whose matrices are in host memory into windows that fit on the device. Pure.
#pragma once

#include <optional>

#include "core/gemm_strategy.h"

namespace tilewise {

struct StreamedGemmStrategy {
  // m×n of C stays on the device while windows of A and B pass by, k deep.
  ProductSizes window;
  // For the product of one window of A and one of B.
  GemmStrategy each;
  Cost cost;
  // What a rank copies to its device.
  double fetched = 0;
};

// The largest windows whose workspace is at most `room` elements, or else the smallest.
StreamedGemmStrategy ChooseStreamedGemm(const Distribution& a, const Distribution& b,
                                        const Distribution& c, bool gpu, Index room);

struct StreamedApplyQStrategy {
  // The part of C that stays on the device while the panels of reflectors pass by.
  Shape window;
  Cost cost;
};

// Nothing if the vectors are so long that no useful window fits. The arguments are ApplyQCost's.
std::optional<StreamedApplyQStrategy> ChooseStreamedApplyQ(const PoolShape& pool,
                                                           const Distribution& vectors, Side side,
                                                           const Distribution& c, Op stored,
                                                           Index room);

}  // namespace tilewise
