#include "worker/linalg/factor/systems/estimate.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "core/factor/triangular_choice.h"
#include "core/status_macros.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/factor/condition.h"
#include "worker/linalg/product/gemm.h"

namespace tilewise {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Scales each column to length 1, and returns the greatest length: infinite after an overflow.
absl::StatusOr<double> Normalize(Context& ctx, const DistView& vectors) {
  ASSIGN_OR_RETURN(std::vector<double> lengths, ColumnNorms(ctx, vectors));
  if (!std::ranges::all_of(lengths, [](double each) { return std::isfinite(each); })) {
    return kInfinity;
  }
  const double greatest = std::ranges::max(lengths);
  std::ranges::replace(lengths, 0.0, 1.0);
  RETURN_IF_ERROR(DivideColumns(ctx, lengths, vectors));
  return greatest;
}

// The largest |yᴴ·w| of any two columns.
absl::StatusOr<double> LargestProduct(Context& ctx, ConstView y, ConstView w) {
  ASSIGN_OR_RETURN(const Scratch products, ctx.Allocate(y.type, Shape{y.cols, w.cols}));
  ctx.stream().Gemm(Op::kAdjoint, Op::kNone, 1, y, w, 0, products.local());
  ASSIGN_OR_RETURN(const std::vector<double> sizes, DownloadMagnitudes(ctx, products.local()));
  double largest = std::ranges::max(sizes);
  RETURN_IF_ERROR(ctx.MaxOverRanks(largest));
  return largest;
}

}  // namespace

absl::StatusOr<double> EstimateCondition(Context& ctx, const ConstDistView& a, Divider divide) {
  const Index n = a.shape().rows;
  ASSIGN_OR_RETURN(
      const Scratch vectors,
      ctx.Allocate(a.type(), ctx.pool().Distribute({n, 3 * kProbes}, Layout::kReplicated)));
  const auto block = [&](Index i) { return vectors.view().Sub({0, i * kProbes, n, kProbes}); };
  const DistView x = block(0);
  const DistView y = block(1);
  const DistView w = block(2);
  FillProbes(ctx, y);

  // The largest singular value, by power iteration.
  RETURN_IF_ERROR(Gemm(ctx, 1, {a}, {y}, 0, w));
  RETURN_IF_ERROR(Gemm(ctx, 1, {a, Op::kAdjoint}, {w}, 0, x));
  RETURN_IF_ERROR(Normalize(ctx, x).status());
  RETURN_IF_ERROR(Gemm(ctx, 1, {a}, {x}, 0, w));
  ASSIGN_OR_RETURN(const double largest, Normalize(ctx, w));

  // The smallest, by inverse iteration, which turns y and x into its singular vectors.
  RETURN_IF_ERROR(divide(Op::kAdjoint, y));
  ASSIGN_OR_RETURN(const double first_growth, Normalize(ctx, y));
  ctx.stream().Copy(Op::kNone, y.local, x.local);
  RETURN_IF_ERROR(divide(Op::kNone, x));
  ASSIGN_OR_RETURN(const double growth, Normalize(ctx, x));
  if (std::isinf(first_growth) || std::isinf(growth)) return kInfinity;

  // That was the smallest of the factors, which give A only up to rounding. Rounding can lift an
  // exactly singular matrix above ε, and after element growth it can sink a regular one. A itself
  // tells.
  RETURN_IF_ERROR(Gemm(ctx, 1, {a}, {x}, 0, w));
  ASSIGN_OR_RETURN(const std::vector<double> images, ColumnNorms(ctx, w));
  const double epsilon = Epsilon(a.type());
  if (const double shortest = std::ranges::min(images); shortest > std::sqrt(epsilon) * largest) {
    return std::max(1.0, largest / shortest);
  }
  // yᴴ·A·x has the rounding of one entry of A·x, not of all. Far below ε it is only that.
  ASSIGN_OR_RETURN(const double quotient, LargestProduct(ctx, y.local, w.local));
  return std::max(largest * growth, std::min(largest / quotient, 16 / epsilon));
}

}  // namespace tilewise
