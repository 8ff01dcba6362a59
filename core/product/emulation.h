// How many moduli an emulated product needs, whether it pays, and how it is cut to fit. Pure.
#pragma once

#include <cstdint>

#include "core/product/gemm_choice.h"
#include "core/product/moduli.h"

namespace tilewise {

// The longest sum that is scaled as one. Longer ones are added up in floating point.
inline constexpr Index kMaxEmulatedDepth = 32768;
// From this length on, the emulated bound of (6·√k + 5)·u is below the native one of k·u.
inline constexpr Index kLeastEmulatedDepth = 64;

// Below this overlap, the moduli that full accuracy needs are slower than native arithmetic.
inline constexpr double kLeastOverlap = 0x1p-20;

// Lines and their lengths are padded to what integer tensor cores take.
constexpr Index PaddedLines(Index lines) { return CeilDiv(lines, 16) * 16; }
constexpr Index PaddedLength(Index length) { return CeilDiv(length, 128) * 128; }

// The overlap of a row a and a column b is Σ|a|·|b| / (‖a‖·‖b‖). This is a lower bound on it, from
// how far ‖x‖₁ / (√k·‖x‖₂) is below 1 for each.
double OverlapOfUnevenLines(double row, double col);

// For the type's own accuracy, if no row and column have less than this overlap.
const ResidueSystem* SystemForAccuracy(ScalarType type, double overlap);
// For sums of `length` products, of integers that have `bits` between the two.
const ResidueSystem* SystemForBits(ScalarType type, int bits, Index length);
// What normally distributed elements need.
const ResidueSystem& UsualSystem(ScalarType type);

// The emulated time over the native one, on a device that stores a sum of one plane in so many
// bytes. Infinite if the device has no rate for integers.
double EmulatedTimeRatio(const Rates& rates, ScalarType type, ProductSizes sizes,
                         const ResidueSystem& system, int sum_bytes = 1);
// A product that costs about as much as the lower triangle of this one.
constexpr ProductSizes LowerHalf(ProductSizes sizes) { return {sizes.m, sizes.n / 2, sizes.k}; }
// An update of `matrix` by a factorization's panel of `width` columns. Half of the work is in
// larger ones.
ProductSizes TypicalUpdate(const Distribution& matrix, Index width);

// The residues of a tile's two factors, and their products.
int64_t ResidueBytes(ProductSizes tile, int planes);
// The largest tile, up to `most`, that fits in `bytes`, or else the smallest. It keeps the depth.
ProductSizes FitTile(ProductSizes most, int planes, int64_t bytes);

// The tile of an emulated product of these sizes, given all the memory that it can use.
ProductSizes LargestEmulatedTile(ProductSizes sizes);
// The same for a reproducible one, whose depth is the width of its panels.
ProductSizes LargestExactTile(ProductSizes sizes, const DeviceProfile& device);
// What to give the residues of `tile` and of smaller ones, if `spare` bytes are free.
int64_t ResidueBudget(ProductSizes tile, int planes, int64_t spare, const DeviceProfile& device);

// The float64 values that describe the lines of a product, beside its residues.
Index LineWorkspace(ProductSizes sizes);

// How many consecutive indices of an axis leave no rank more than `most`.
Index WindowHolding(const Axis& axis, Index most);

}  // namespace tilewise
