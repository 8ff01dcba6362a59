#include "worker/linalg/factor/scaling.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/status_macros.h"
#include "worker/device/factor_kernels.h"
#include "worker/linalg/columns.h"

namespace tilewise {
namespace {

constexpr int kMaxPasses = 8;
// Factors within this ratio of one another count as equal.
constexpr double kEvenSpread = 8;
constexpr double kSmallestFactor = std::numeric_limits<double>::min();

bool Even(const std::vector<double>& values) {
  const auto [least, most] = std::ranges::minmax(values);
  return most / kEvenSpread <= least;
}

// The values of this rank's rows or columns, or ones if there are no values.
absl::StatusOr<Scratch> OnDevice(Context& ctx, std::span<const double> values, const Axis& axis) {
  const int part = axis.PartOf(ctx.rank());
  ASSIGN_OR_RETURN(Scratch column,
                   ctx.Allocate(ScalarType::kFloat64, Shape{axis.LocalSize(part), 1}));
  if (values.empty()) {
    ctx.stream().Fill(1, column.local());
    return column;
  }
  for (const Run& run : axis.Runs(part)) {
    const View stretch = column.local().Rows(run.to, run.length);
    ctx.stream().CopyToDevice(&values[run.from], stretch.data, stretch.bytes());
  }
  RETURN_IF_ERROR(ctx.stream().Synchronize());
  return column;
}

double NearestPowerOfTwo(double value) {
  return std::ldexp(1.0, std::ilogb(value * std::numbers::sqrt2));
}

}  // namespace

absl::StatusOr<std::vector<double>> RowSums(Context& ctx, const Operand& a,
                                            std::span<const double> weights) {
  const auto [rows, cols] = a.distribution();
  std::vector<double> totals(rows.size);
  if (!a.matrix.local.empty() && a.matrix.distribution.CopyOf(ctx.rank()) == 0) {
    const int part = rows.PartOf(ctx.rank());
    ASSIGN_OR_RETURN(const Scratch x, OnDevice(ctx, weights, cols));
    ASSIGN_OR_RETURN(const Scratch sums,
                     ctx.Allocate(ScalarType::kFloat64, Shape{rows.LocalSize(part), 1}));
    ctx.stream().factors().MultiplyMagnitudes(a.op, a.matrix.local, x.local(), sums.local());
    ASSIGN_OR_RETURN(const std::vector<double> mine, DownloadMagnitudes(ctx, sums.local()));
    for (const Run& run : rows.Runs(part)) {
      std::copy_n(mine.begin() + run.to, run.length, totals.begin() + run.from);
    }
  }
  RETURN_IF_ERROR(ctx.Wait(ctx.communicator().AllReduceHost(totals, Reduction::kSum)));
  return totals;
}

bool Scaling::even() const { return Even(rows) && Even(cols); }

// Sinkhorn's iteration, which ends after two passes if A is well scaled.
absl::StatusOr<Scaling> Equilibrate(Context& ctx, Side first, const DistView& a) {
  const Index n = a.shape().rows;
  Scaling scaling{std::vector<double>(n, 1), std::vector<double>(n, 1)};
  Side side = first;
  for (int pass = 0; pass < kMaxPasses; ++pass) {
    ASSIGN_OR_RETURN(const std::vector<double> sums,
                     side == Side::kLeft ? RowSums(ctx, {a}, scaling.cols)
                                         : RowSums(ctx, {a, Op::kTranspose}, scaling.rows));
    std::vector<double>& factors = side == Side::kLeft ? scaling.rows : scaling.cols;
    std::vector<double> changes(n, 1);
    for (Index i = 0; i < n; ++i) {
      if (sums[i] == 0) continue;
      const double factor = std::clamp(1 / sums[i], kSmallestFactor, 1 / kSmallestFactor);
      changes[i] = factor / factors[i];
      factors[i] = factor;
    }
    if (pass > 0 && Even(changes)) break;
    side = side == Side::kLeft ? Side::kRight : Side::kLeft;
  }
  for (std::vector<double>* factors : {&scaling.rows, &scaling.cols}) {
    for (double& factor : *factors) factor = NearestPowerOfTwo(factor);
  }
  RETURN_IF_ERROR(ScaleLines(ctx, scaling.rows, scaling.cols, a));
  return scaling;
}

absl::Status ScaleLines(Context& ctx, std::span<const double> rows, std::span<const double> cols,
                        const DistView& a) {
  if (a.local.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Scratch left, OnDevice(ctx, rows, a.distribution.rows));
  Scratch right;
  if (!cols.empty()) {
    ASSIGN_OR_RETURN(right, OnDevice(ctx, cols, a.distribution.cols));
  }
  ctx.stream().factors().ScaleLines(left.local(), right.local(), a.local);
  return ctx.stream().status();
}

}  // namespace tilewise
