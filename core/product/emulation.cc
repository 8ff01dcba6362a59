#include "core/product/emulation.h"

#include <algorithm>
#include <cmath>

namespace tilewise {
namespace {

// Σ|a|·|b| / (‖a‖·‖b‖) is 2/π for normal elements. The least of many estimates is somewhat lower.
constexpr double kUsualOverlap = 0.5;
constexpr Index kSmallestEdge = PaddedLines(1);

// As sustained by an H100.
constexpr double kNativeFlops = 55e12;
constexpr double kIntegerOperations = 1250e12;
constexpr double kBytesPerSecond = 2.4e12;
constexpr double kFixedSeconds = 0.3e-3;

Index Evenly(Index size, Index most) { return CeilDiv(size, CeilDiv(size, most)); }

}  // namespace

// Scaling a line's norm to at least 2^(L − 1) leaves errors of 0.41·‖a‖·‖b‖·2^(1 − L) in a sum, and
// a native one has 0.3·Σ|a|·|b|·2^−digits or more, both as root mean squares. This L keeps the
// first below twice the second.
const ResidueSystem* SystemForAccuracy(ScalarType type, double overlap) {
  const double digits = 1 - std::log2(Epsilon(type));
  return SmallestSystem(IsComplex(type), 2 * (digits + 0.5 - std::log2(overlap)));
}

const ResidueSystem* SystemForBits(ScalarType type, int bits, Index length) {
  const double terms = static_cast<double>(std::max<Index>(1, length)) * (IsComplex(type) ? 2 : 1);
  return SmallestSystem(IsComplex(type), bits + std::log2(terms));
}

const ResidueSystem& UsualSystem(ScalarType type) {
  return *SystemForAccuracy(type, kUsualOverlap);
}

double EmulatedTimeRatio(ScalarType type, ProductSizes sizes, const ResidueSystem& system) {
  const auto planes = static_cast<double>(system.planes.size());
  const auto size = static_cast<double>(SizeOf(type));
  const double outputs = static_cast<double>(sizes.m) * static_cast<double>(sizes.n);
  const double inputs = static_cast<double>(sizes.m + sizes.n) * static_cast<double>(sizes.k);
  const double flops = 2 * outputs * static_cast<double>(sizes.k);
  // The inputs are read for their norms, their overlap and their residues.
  const double bytes = inputs * (3 * size + planes) + outputs * (2 * size + 6 * (planes + 1));
  const double seconds =
      kFixedSeconds + (planes + 0.25) * flops / kIntegerOperations + bytes / kBytesPerSecond;
  return seconds / ((IsComplex(type) ? 4 : 1) * flops / kNativeFlops);
}

bool EmulationPays(ScalarType type, ProductSizes sizes, const ResidueSystem& system) {
  return EmulatedTimeRatio(type, sizes, system) < 1;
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

Index LineWorkspace(ProductSizes sizes) {
  return 2 * (sizes.m + sizes.n) + 16 * std::min<Index>(65536, std::max(sizes.m, sizes.n)) + 1;
}

Index WindowHolding(const Axis& axis, Index most) {
  if (axis.MaxLocalSize() <= most) return axis.size;
  if (axis.parts() == 1) return Evenly(axis.size, most);
  return most < axis.block ? most : most / axis.block * axis.block * axis.parts();
}

}  // namespace tilewise
