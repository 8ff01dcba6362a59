#include "worker/linalg/product/exact_product.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "worker/linalg/panel_pairs.h"
#include "worker/linalg/product/line_sizes.h"
#include "worker/linalg/product/residue_tile.h"

namespace tilewise {
namespace {

// What turns this rank's lines into integers. The system is the same on all ranks.
struct Encoding {
  const ResidueSystem* system;
  LineScales rows;
  LineScales cols;
};

absl::StatusOr<Encoding> ChooseEncoding(Context& ctx, ScalarType type, Index k,
                                        const LineSizes& rows, const LineSizes& cols) {
  std::array<double, 2> widths{};
  for (int side = 0; const LineSizes* lines : {&rows, &cols}) {
    ASSIGN_OR_RETURN(const LineSizes::Summary summary, lines->Summarize());
    widths[side++] = summary.finite ? summary.width : HUGE_VAL;
  }
  RETURN_IF_ERROR(ctx.MaxOverRanks(widths));
  if (std::isinf(widths[0]) || std::isinf(widths[1])) {
    return ctx.Agree(absl::InvalidArgumentError(
        absl::StrCat(std::isinf(widths[0]) ? "A" : "B",
                     " has NaN or infinity, which a reproducible product cannot take")));
  }
  const int most = ctx.arithmetic().precision.bits;
  const auto kept = [&](double width) {
    return static_cast<int>(most > 0 ? std::fmin(width, most) : width);
  };
  const int row_bits = kept(widths[0]);
  const int col_bits = kept(widths[1]);
  if (const ResidueSystem* system = SystemForBits(type, row_bits + col_bits, k)) {
    return Encoding{system, rows.Keeping(row_bits), cols.Keeping(col_bits)};
  }
  int limit = static_cast<int>(LargestSystem(IsComplex(type)).bits);
  while (SystemForBits(type, limit, k) == nullptr) --limit;
  return ctx.Agree(absl::InvalidArgumentError(absl::StrCat(
      "the range of exponents is too wide for a reproducible product: a row of A spans ", row_bits,
      " bits and a column of B ", col_bits, ", and the limit is ", limit,
      " for the two; give a number of bits as the precision, to round each line to so many")));
}

// One window of C, whose sums stay in the tile until every panel has been added.
absl::Status MultiplyWindow(Context& ctx, Index width, const Encoding& encoding,
                            const ResidueTile& tile, const Operand& a, const Operand& b,
                            const Distribution& c, const Blend& result) {
  TensorKernels& kernels = ctx.stream().tensor();
  const ResidueSystem& system = *encoding.system;
  const SumPlanes sums = tile.Sums(result.to.rows, result.to.cols);
  Index terms = 0;  // since the sums were last small
  RETURN_IF_ERROR(ForEachPanelPair(ctx, a, b, c, width, [&](const Panel& a_k, const Panel& b_k) {
    if (result.to.empty()) return;
    const BytePlanes left = tile.Left(sums.rows, a_k.rect.cols);
    const BytePlanes right = tile.Right(sums.cols, a_k.rect.cols);
    kernels.Split(LineSet::RowsOf(a_k.op, a_k.local), encoding.rows, system, left);
    kernels.Split(LineSet::ColumnsOf(b_k.op, b_k.local), encoding.cols, system, right);
    if (terms + left.length > SumPlanes::kMaxTerms) {
      kernels.Shrink(system, sums);
      terms = 0;
    }
    kernels.Multiply(left, right, /*accumulate=*/a_k.rect.col > 0, sums);
    terms += left.length;
  }));
  if (result.to.empty()) return absl::OkStatus();
  if (terms == 0)
    ctx.stream().Memset(sums.data, 0, sizeof(int32_t) * sums.planes * sums.plane_elements());
  kernels.Rebuild(system, sums, encoding.rows, encoding.cols, result);
  return ctx.stream().status();
}

}  // namespace

absl::Status ExactProduct(Context& ctx, Index panel_width, Coefficient alpha, const Operand& a,
                          const Operand& b, Coefficient beta, const DistView& c) {
  ctx.arithmetic().ran = "reproducible";
  const auto [m, n] = c.shape();
  if (c.shape().empty()) return absl::OkStatus();
  const Index k = alpha == 0.0 ? 0 : a.shape().cols;
  if (k == 0) alpha = 0;

  ASSIGN_OR_RETURN(const LineSizes rows, LineSizes::Allocate(ctx, c.local.rows));
  ASSIGN_OR_RETURN(const LineSizes cols, LineSizes::Allocate(ctx, c.local.cols));
  // The workspace holds the panels of one window, so lines are measured by windows too.
  const auto [most_rows, most_cols] = c.distribution.MaxLocalShape();
  const ProductSizes most = LargestExactTile({most_rows, most_cols, k}, ctx.pool().device);
  const auto windows = [&](ProductSizes tile) {
    return Shape{WindowHolding(c.distribution.rows, tile.m),
                 WindowHolding(c.distribution.cols, tile.n)};
  };
  const Shape step = windows(most);
  for (Index i = 0, j = 0; i < m || j < n; i += step.rows, j += step.cols) {
    const Rect rect =
        Intersect({std::min(i, m), std::min(j, n), step.rows, step.cols}, {0, 0, m, n});
    const Rect mine = c.distribution.LocalRect(rect, c.rank);
    RETURN_IF_ERROR(ForEachPanelPair(
        ctx, a.Sub({rect.row, 0, rect.rows, k}), b.Sub({0, rect.col, k, rect.cols}),
        c.distribution.Sub(rect), panel_width, [&](const Panel& a_k, const Panel& b_k) {
          rows.Measure(LineSet::RowsOf(a_k.op, a_k.local), mine.row);
          cols.Measure(LineSet::ColumnsOf(b_k.op, b_k.local), mine.col);
        }));
  }
  ASSIGN_OR_RETURN(const Encoding encoding, ChooseEncoding(ctx, c.type(), k, rows, cols));
  ctx.arithmetic().most_moduli = std::ssize(encoding.system->moduli);

  ASSIGN_OR_RETURN(const ResidueTile tile,
                   ResidueTile::Allocate(ctx, most, std::ssize(encoding.system->planes)));
  const std::vector<Rect> rects = Windows(c.shape(), windows(tile.sizes()));
  for (Index part = 0; const Rect rect : rects) {
    ctx.BeginPart(part++, std::ssize(rects));
    const Rect mine = c.distribution.LocalRect(rect, c.rank);
    RETURN_IF_ERROR(MultiplyWindow(
        ctx, panel_width,
        {encoding.system, encoding.rows.From(mine.row), encoding.cols.From(mine.col)}, tile,
        a.Sub({rect.row, 0, rect.rows, k}), b.Sub({0, rect.col, k, rect.cols}),
        c.distribution.Sub(rect), Blend{alpha, beta, c.local, c.local}.Sub(mine)));
  }
  return absl::OkStatus();
}

}  // namespace tilewise
