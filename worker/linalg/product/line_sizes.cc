#include "worker/linalg/product/line_sizes.h"

#include <algorithm>
#include <vector>

#include "core/status_macros.h"
#include "worker/device/array_kernels.h"
#include "worker/device/residue_math.h"

namespace tilewise {

absl::StatusOr<LineSizes> LineSizes::Allocate(Context& ctx, Index lines) {
  ASSIGN_OR_RETURN(Scratch values, ctx.Allocate(ScalarType::kFloat64, Shape{lines, 2}));
  ctx.stream().Fill(0, values.local());
  return LineSizes(ctx, std::move(values));
}

void LineSizes::Measure(const LineSet& lines, Index first) const {
  if (lines.lines == 0 || lines.length == 0) return;
  double* const largest = values_.local().as<double>() + first;
  ctx_->stream().tensor().Measure(lines, largest, largest + values_.local().rows);
}

absl::Status LineSizes::TakeNorms(ConstView matrix, bool rows) const {
  const View norms = values_.local().Cols(0, 1);
  ASSIGN_OR_RETURN(const Scratch slices,
                   ctx_->Allocate(norms.type, Shape{norms.rows, NormSlices(norms.rows)}));
  ArrayKernels& arrays = ctx_->stream().arrays();
  arrays.Reduce({tilewise::Measure::kNorm, rows ? Lines::kRows : Lines::kColumns},
                Elements::Of(matrix), slices.local());
  arrays.Reduce({tilewise::Measure::kNorm, Lines::kRows}, Elements::Of(slices.local()), norms);
  return absl::OkStatus();
}

LineScales LineSizes::Keeping(int bits) const {
  return {bounds(), std::nextafter(std::ldexp(1.0, bits), 0.0)};
}

absl::StatusOr<LineSizes::Summary> LineSizes::Summarize() const {
  const Index lines = values_.local().rows;
  std::vector<double> values(2 * lines);
  ctx_->stream().CopyToHost(values_.local().data, values.data(), values_.local().bytes());
  RETURN_IF_ERROR(ctx_->stream().Synchronize());
  Summary summary;
  for (Index line = 0; line < lines; ++line) {
    const double bound = values[line];
    if (!std::isfinite(bound)) return Summary{.finite = false};
    if (bound == 0) continue;
    summary.least_bound = std::min(summary.least_bound, bound);
    const int lowest = residue::kFinenessBias - static_cast<int>(values[lines + line]);
    summary.width = std::max(summary.width, std::ilogb(bound) + 1 - lowest);
  }
  return summary;
}

}  // namespace tilewise
