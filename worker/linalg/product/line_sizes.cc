#include "worker/linalg/product/line_sizes.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/status_macros.h"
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

void LineSizes::TakeNorms(const LineSet& lines, double* unevenness) const {
  ctx_->stream().tensor().TakeNorms(lines, values_.local().as<double>(), unevenness);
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
    const int lowest = residue::kFinenessBias - static_cast<int>(values[lines + line]);
    summary.width = std::max(summary.width, std::ilogb(bound) + 1 - lowest);
  }
  return summary;
}

}  // namespace tilewise
