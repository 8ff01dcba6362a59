#include "worker/linalg/factor/scaling.h"

#include <algorithm>
#include <cmath>
#include <limits>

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

absl::StatusOr<Scratch> OnDevice(Context& ctx, std::span<const double> values) {
  ASSIGN_OR_RETURN(Scratch column,
                   ctx.Allocate(ScalarType::kFloat64, Shape{std::ssize(values), 1}));
  RETURN_IF_ERROR(Upload(ctx, values, column.local()));
  return column;
}

// The values of this rank's columns.
std::vector<double> Mine(const std::vector<double>& values, const ConstDistView& a) {
  const Axis& cols = a.distribution.cols;
  std::vector<double> mine(a.local.cols);
  for (Index j = 0; j < a.local.cols; ++j)
    mine[j] = values[cols.GlobalIndex(j, cols.PartOf(a.rank))];
  return mine;
}

// The sums of the magnitudes in each row, or each column, with the other side scaled.
absl::StatusOr<std::vector<double>> LineSums(Context& ctx, Side side, const Scaling& scaling,
                                             const ConstDistView& a) {
  std::vector<double> totals(a.shape().rows);
  if (!a.local.empty() && a.distribution.CopyOf(a.rank) == 0) {
    const bool of_rows = side == Side::kLeft;
    const Axis& lines = of_rows ? a.distribution.rows : a.distribution.cols;
    const int part = lines.PartOf(a.rank);
    ASSIGN_OR_RETURN(const Scratch weights,
                     OnDevice(ctx, of_rows ? Mine(scaling.cols, a) : scaling.rows));
    ASSIGN_OR_RETURN(const Scratch sums,
                     ctx.Allocate(ScalarType::kFloat64, Shape{lines.LocalSize(part), 1}));
    ctx.stream().factors().MultiplyMagnitudes(of_rows ? Op::kNone : Op::kTranspose, a.local,
                                              weights.local(), sums.local());
    ASSIGN_OR_RETURN(const std::vector<double> mine, DownloadMagnitudes(ctx, sums.local()));
    for (Index i = 0; i < std::ssize(mine); ++i) totals[lines.GlobalIndex(i, part)] = mine[i];
  }
  RETURN_IF_ERROR(ctx.Wait(ctx.communicator().AllReduceHost(totals, Reduction::kSum)));
  return totals;
}

}  // namespace

bool Scaling::even() const { return Even(rows) && Even(cols); }

// Sinkhorn's iteration, which ends after two passes if A is well scaled.
absl::StatusOr<Scaling> Equilibrate(Context& ctx, Side first, const DistView& a) {
  const Index n = a.shape().rows;
  Scaling scaling{std::vector<double>(n, 1), std::vector<double>(n, 1)};
  Side side = first;
  for (int pass = 0; pass < kMaxPasses; ++pass) {
    ASSIGN_OR_RETURN(const std::vector<double> sums, LineSums(ctx, side, scaling, a));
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
    for (double& factor : *factors) factor = std::exp2(std::round(std::log2(factor)));
  }
  ASSIGN_OR_RETURN(const Scratch rows, OnDevice(ctx, scaling.rows));
  ASSIGN_OR_RETURN(const Scratch cols, OnDevice(ctx, Mine(scaling.cols, a)));
  ctx.stream().factors().ScaleLines(rows.local(), cols.local(), a.local);
  return scaling;
}

absl::Status ScaleRows(Context& ctx, std::span<const double> factors, const DistView& a) {
  ASSIGN_OR_RETURN(const Scratch rows, OnDevice(ctx, factors));
  ctx.stream().factors().ScaleLines(rows.local(), {}, a.local);
  return ctx.stream().status();
}

}  // namespace tilewise
