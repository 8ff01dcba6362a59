#include "worker/linalg/verify/fingerprint.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/expression/careful_sums.h"
#include "core/status_macros.h"
#include "worker/device/accuracy_kernels.h"
#include "worker/device/probe_kernels.h"
#include "worker/linalg/arrays/positions.h"

namespace tilewise {
namespace {

using verify::kVectorColumns;

constexpr ScalarType kDouble = ScalarType::kFloat64;
// Keeps sums of the largest finite numbers from overflowing.
constexpr double kProbeScale = 0x1p-20;
// p takes other random numbers than q, or the antisymmetric part of A would not count.
constexpr Index kOtherNumbers = Index{1} << 50;
// Runs agree if ‖A − A′‖ is about this many ε·‖A‖, or less.
constexpr double kRoundings = 256;

// A real and an imaginary part, each as a row of ProbeKernels' vectors.
constexpr Shape kTwoRows{2, kVectorColumns};

}  // namespace

absl::StatusOr<FingerprintShare> TakeFingerprint(Context& ctx, const ConstDistView& a,
                                                 int64_t workspace_bytes) {
  // LU's permutation needs none: any that gives the same factors is as right.
  if (!IsFloating(a.type())) return FingerprintShare{};
  const Distribution& whole = a.distribution;
  const bool replicated = whole.rows.parts() * whole.cols.parts() == 1;
  if (a.local.empty() || (replicated && ctx.rank() > 0)) return FingerprintShare{};
  verify::ProbeKernels& kernels = ctx.stream().accuracy().probes();

  // y = A·q, of the transpose if A is wide: the longer y is, the closer ‖y‖ follows ‖A‖.
  const bool wide = a.shape().cols > a.shape().rows;
  const Index length = std::max(a.shape().rows, a.shape().cols);
  const Index width = std::min(a.shape().rows, a.shape().cols);
  const Index room = (workspace_bytes / SizeOf(kDouble) / kVectorColumns - 4) / 2;
  const Index band = std::clamp<Index>(room, 1, std::min<Index>(length, 1 << 20));
  ASSIGN_OR_RETURN(const Scratch products, ctx.Allocate(kDouble, Shape{band, kVectorColumns}));
  ASSIGN_OR_RETURN(const Scratch probes, ctx.Allocate(kDouble, Shape{band, kVectorColumns}));
  ASSIGN_OR_RETURN(const Scratch sums, ctx.Allocate(kDouble, Shape{2, 2 * kVectorColumns}));
  const View dot = sums.local().Cols(0, kVectorColumns);
  const View squares = sums.local().Cols(kVectorColumns, kVectorColumns);
  ctx.stream().Fill(0, sums.local());
  const auto top = [](const Scratch& vector, Index rows) {
    return vector.local().Sub({0, 0, rows, kVectorColumns});
  };
  for (Index first = 0; first < length; first += band) {
    View y;
    GlobalIndices along;
    for (Index across = 0; across < width; across += band) {
      Rect rect{first, across, std::min(band, length - first), std::min(band, width - across)};
      if (wide) rect = {rect.col, rect.row, rect.cols, rect.rows};
      const ConstView part = a.Sub(rect).local;
      if (part.empty()) continue;
      const Positions positions = PositionsOf(whole, rect, ctx.rank());
      if (y.empty()) {
        y = top(products, wide ? part.cols : part.rows);
        along = wide ? positions.cols : positions.rows;
        ctx.stream().Fill(0, y);
      }
      const View q = top(probes, wide ? part.rows : part.cols);
      kernels.FillProbe(wide ? positions.rows : positions.cols, kProbeScale, q);
      kernels.AddProduct(1, {part, positions, {.transposed = wide}}, q, y);
    }
    if (y.empty()) continue;
    const View p = top(probes, y.rows);
    along.first += kOtherNumbers;
    kernels.FillProbe(along, 1, p);
    const verify::Piece parts{y.Cols(0, 2), {}, {.transposed = true}};
    kernels.AddProduct(1, parts, p, dot);
    kernels.AddRowSquares(parts, {}, squares);
  }
  std::array<double, 2 * kTwoRows.elements()> found{};
  ctx.stream().CopyToHost(sums.local(), View::Packed(found.data(), kDouble, sums.local().shape()));
  RETURN_IF_ERROR(ctx.stream().Synchronize());
  const double* const square = found.data() + kTwoRows.elements();
  const double norm =
      SquareSums{square[0] + square[1], square[2] + square[3], square[4] + square[5]}.Norm();
  // The second term is the rounding of these sums themselves.
  const double relative = kRoundings * Epsilon(a.type()) +
                          4 * std::sqrt(static_cast<double>(length)) * Epsilon(kDouble);
  return FingerprintShare{{found[0], found[1]}, relative * norm};
}

}  // namespace tilewise
