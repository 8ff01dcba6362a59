// Cuts a step whose matrices are in host memory into windows that fit on the device. Pure.
#pragma once

#include "core/product/gemm_choice.h"

namespace tilewise {

// A window of t×t takes 16·t bytes for each 2·t² flops, so at 55 TFLOP/s and 40 GB/s the copies
// hide from t = 11,000 on.
constexpr Index LargestWindowEdge(const DeviceProfile& device) { return device.Tuned(2048, 20480); }
// The size of equal windows of about `wanted` indices, which both axes deal alike.
Index EvenWindow(const Axis& a, const Axis& b, Index wanted);
// The traffic of so many windows, safe from overflow.
Index Repeated(Index received, double times);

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
                                        const Distribution& c, const DeviceProfile& device,
                                        Index room);

}  // namespace tilewise
