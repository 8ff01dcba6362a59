#include "core/product/emulation.h"

#include <algorithm>
#include <cmath>

namespace tilewise {
namespace {

// What OverlapOfUnevenLines proves for normal elements. Their true overlap is 2/π.
constexpr double kUsualOverlap = 0.2;
constexpr Index kSmallestEdge = PaddedLines(1);

// The conversions reach this share of a copy's rate.
constexpr double kShareOfBandwidth = 0.85;
// The launches, and one wait for the device.
constexpr double kFixedSeconds = 60e-6;

Index Evenly(Index size, Index most) { return CeilDiv(size, CeilDiv(size, most)); }

}  // namespace

// The vectors |a| and |b| lie at known angles from (1, …, 1), so at most their sum apart.
double OverlapOfUnevenLines(double row, double col) {
  constexpr double kRoundingOfNorms = 1e-9;
  return std::cos(std::acos(1 - kRoundingOfNorms - row) + std::acos(1 - kRoundingOfNorms - col));
}

// With norms scaled to within a factor of two of R = 1/(2u·overlap), rounding the lines moves a
// real sum by at most 2·√k·‖a‖·‖b‖/R ≤ 4·√k·u·Σ|a|·|b|. docs/algorithms/precision.md has the rest.
const ResidueSystem* SystemForAccuracy(ScalarType type, double overlap) {
  return SmallestSystem(IsComplex(type), -2 * std::log2(Epsilon(type) * overlap));
}

const ResidueSystem* SystemForBits(ScalarType type, int bits, Index length) {
  const double terms = static_cast<double>(std::max<Index>(1, length)) * (IsComplex(type) ? 2 : 1);
  return SmallestSystem(IsComplex(type), bits + std::log2(terms));
}

const ResidueSystem& UsualSystem(ScalarType type) {
  return *SystemForAccuracy(type, kUsualOverlap);
}

double EmulatedTimeRatio(const Rates& rates, ScalarType type, ProductSizes sizes,
                         const ResidueSystem& system, int sum_bytes) {
  const double outputs = static_cast<double>(sizes.m) * static_cast<double>(sizes.n);
  const double inputs = static_cast<double>(sizes.m + sizes.n) * static_cast<double>(sizes.k);
  const double flops = 2 * outputs * static_cast<double>(sizes.k);
  if (rates.integer_ops_per_second == 0 || flops == 0) return HUGE_VAL;
  const auto planes = static_cast<double>(system.planes.size());
  const auto size = static_cast<double>(SizeOf(type));
  // The inputs are read for their norms and for their residues. The sums are written and read.
  const double bytes = inputs * (2 * size + planes) + outputs * 2 * (size + sum_bytes * planes);
  const double seconds = kFixedSeconds + planes * flops / rates.integer_ops_per_second +
                         bytes / (kShareOfBandwidth * rates.memory_bytes_per_second);
  const bool single = RealType(type) == ScalarType::kFloat32;
  return seconds * (single ? rates.single_flops_per_second : rates.flops_per_second) /
         ((IsComplex(type) ? 4 : 1) * flops);
}

ProductSizes TypicalUpdate(const Distribution& matrix, Index width) {
  const auto [rows, cols] = matrix.MaxLocalShape();
  return {rows / 4 * 3, cols / 4 * 3, std::min({width, matrix.rows.size, matrix.cols.size})};
}

int64_t ResidueBytes(ProductSizes tile, int planes) {
  const Index rows = PaddedLines(tile.m);
  const Index cols = PaddedLines(tile.n);
  return planes * ((rows + cols) * PaddedLength(tile.k) + 4 * rows * cols);
}

ProductSizes FitTile(ProductSizes most, int planes, int64_t bytes) {
  while (ResidueBytes(most, planes) > bytes && std::max(most.m, most.n) > kSmallestEdge) {
    Index& longer = most.m > most.n ? most.m : most.n;
    longer = PaddedLines(CeilDiv(longer, 2));
  }
  return most;
}

// A is split once, and B once for each band of rows. Strips of this width already fill a GPU.
ProductSizes LargestEmulatedTile(ProductSizes sizes) {
  return {std::min<Index>(sizes.m, 16384), std::min<Index>(sizes.n, 2048),
          std::min(sizes.k, kMaxEmulatedDepth)};
}

// Both factors are split again for each tile, so a square is best.
ProductSizes LargestExactTile(ProductSizes sizes, const DeviceProfile& device) {
  const Index edge = device.Tuned(1024, 8192);
  return {std::clamp<Index>(sizes.m, 1, edge), std::clamp<Index>(sizes.n, 1, edge),
          std::clamp<Index>(sizes.k, 1, edge)};
}

int64_t ResidueBudget(ProductSizes tile, int planes, int64_t spare, const DeviceProfile& device) {
  const int64_t most = device.Tuned(256 << 20, int64_t{8} << 30);
  return std::clamp(
      std::min(most, spare), ResidueBytes({1, 1, tile.k}, planes),
      ResidueBytes({std::max<Index>(1, tile.m), std::max<Index>(1, tile.n), tile.k}, planes));
}

Index LineWorkspace(ProductSizes sizes) { return 2 * (sizes.m + sizes.n) + 2; }

Index WindowHolding(const Axis& axis, Index most) {
  if (axis.MaxLocalSize() <= most) return axis.size;
  if (axis.parts() == 1) return Evenly(axis.size, most);
  return most < axis.block ? most : most / axis.block * axis.block * axis.parts();
}

}  // namespace tilewise
