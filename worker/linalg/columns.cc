#include "worker/linalg/columns.h"

#include <algorithm>
#include <complex>

#include "core/cost/panels.h"
#include "core/expression/careful_sums.h"
#include "core/host/host_copy.h"
#include "core/status_macros.h"
#include "worker/device/accuracy_kernels.h"

namespace tilewise {
namespace {

constexpr ScalarType kDouble = ScalarType::kFloat64;

template <typename Byte>
Index GlobalColumn(const BasicDistView<Byte>& a, Index local) {
  const Axis& cols = a.distribution.cols;
  return cols.GlobalIndex(local, cols.PartOf(a.rank));
}

// The stretches of the diagonal that a rank holds, from local rows to local columns.
std::vector<Run> DiagonalRuns(const ConstDistView& a) {
  const auto& [rows, cols] = a.distribution;
  return SharedRuns(rows, rows.PartOf(a.rank), cols, cols.PartOf(a.rank));
}

// One such stretch, as a row.
template <typename Byte>
BasicView<Byte> Diagonal(BasicView<Byte> local, Run run) {
  return {local.Sub({run.from, run.to, 1, 1}).data, local.type, 1, run.length, local.ld + 1};
}

}  // namespace

absl::StatusOr<std::vector<double>> ColumnNorms(Context& ctx, const ConstDistView& a) {
  std::vector<double> totals(3 * a.shape().cols);
  if (!a.local.empty() && a.distribution.CopyOf(a.rank) == 0) {
    const auto [rows, cols] = a.distribution.MaxLocalShape();
    const Shape shape{3 * SliceCount(rows, cols), a.local.cols};
    ASSIGN_OR_RETURN(const Scratch sums, ctx.Allocate(kDouble, shape));
    ctx.stream().accuracy().SumSquares(a.local, sums.local());
    ASSIGN_OR_RETURN(const std::vector<double> mine, DownloadMagnitudes(ctx, sums.local()));
    for (Index j = 0; j < shape.cols; ++j) {
      double* const total = &totals[3 * GlobalColumn(a, j)];
      for (Index i = 0; i < shape.rows; ++i) total[i % 3] += mine[i + j * shape.rows];
    }
  }
  RETURN_IF_ERROR(ctx.Wait(ctx.communicator().AllReduceHost(totals, Reduction::kSum)));
  std::vector<double> norms;
  for (size_t i = 0; i < totals.size(); i += 3) {
    norms.push_back(SquareSums{totals[i], totals[i + 1], totals[i + 2]}.Norm());
  }
  return norms;
}

absl::StatusOr<Index> FirstZeroPivot(Context& ctx, const ConstDistView& a) {
  ASSIGN_OR_RETURN(const Scratch pivots, ctx.Allocate(a.type(), Shape{1, a.local.cols}));
  ctx.stream().Fill(1, pivots.local());
  GetDiagonal(ctx, a, pivots.local());
  ASSIGN_OR_RETURN(const std::vector<double> sizes, DownloadMagnitudes(ctx, pivots.local()));
  const auto zero = std::ranges::find(sizes, 0.0);
  const Index n = a.shape().cols;
  double from_end = zero == sizes.end() ? 0 : n - GlobalColumn(a, zero - sizes.begin());
  RETURN_IF_ERROR(ctx.MaxOverRanks(from_end));
  return from_end == 0 ? -1 : n - static_cast<Index>(from_end);
}

absl::Status DivideColumns(Context& ctx, std::span<const double> divisors, const DistView& a) {
  if (a.local.empty()) return absl::OkStatus();
  std::vector<double> mine(a.local.cols);
  for (Index j = 0; j < a.local.cols; ++j) mine[j] = divisors[GlobalColumn(a, j)];
  ASSIGN_OR_RETURN(const Scratch column, ctx.Allocate(kDouble, Shape{a.local.cols, 1}));
  RETURN_IF_ERROR(Upload(ctx, mine, column.local()));
  ctx.stream().accuracy().DivideColumns(column.local(), a.local);
  return ctx.stream().status();
}

void FillDiagonal(Context& ctx, double value, const DistView& a) {
  for (const Run& run : DiagonalRuns(a)) ctx.stream().Fill(value, Diagonal(a.local, run));
}

void SetIdentity(Context& ctx, const DistView& a, double scale) {
  ctx.stream().Fill(0, a.local);
  FillDiagonal(ctx, scale, a);
}

void GetDiagonal(Context& ctx, const ConstDistView& a, View row) {
  for (const Run& run : DiagonalRuns(a)) {
    ctx.stream().Copy(Op::kNone, Diagonal(a.local, run), row.Cols(run.to, run.length));
  }
}

void SetDiagonal(Context& ctx, ConstView row, const DistView& a) {
  for (const Run& run : DiagonalRuns(a)) {
    ctx.stream().Copy(Op::kNone, row.Cols(run.to, run.length), Diagonal(a.local, run));
  }
}

absl::StatusOr<std::vector<Coefficient>> DownloadDiagonal(Context& ctx, const ConstDistView& a) {
  ASSIGN_OR_RETURN(const Scratch row, ctx.Allocate(a.type(), Shape{1, a.local.cols}));
  ctx.stream().Fill(0, row.local());
  if (a.distribution.CopyOf(a.rank) == 0) GetDiagonal(ctx, a, row.local());
  ASSIGN_OR_RETURN(const std::vector<Coefficient> mine, Download(ctx, row.local()));
  std::vector<Coefficient> diagonal(a.shape().cols);
  for (const Run& run : a.distribution.cols.Runs(a.distribution.cols.PartOf(a.rank))) {
    std::copy_n(mine.begin() + run.to, run.length, diagonal.begin() + run.from);
  }
  const std::span parts(reinterpret_cast<double*>(diagonal.data()), 2 * diagonal.size());
  RETURN_IF_ERROR(ctx.Wait(ctx.communicator().AllReduceHost(parts, Reduction::kSum)));
  return diagonal;
}

absl::Status Upload(Context& ctx, std::span<const double> values, View to) {
  std::vector<std::byte> bytes(to.bytes());
  const View host = View::Packed(bytes.data(), to.type, to.shape());
  HostConvert(ConstView::Packed(values.data(), kDouble, to.shape()), host);
  ctx.stream().CopyToDevice(host, to);
  return ctx.stream().Synchronize();
}

absl::Status UploadColumn(Context& ctx, std::span<const double> values, const DistView& column) {
  if (column.local.empty()) return absl::OkStatus();
  const Axis& rows = column.distribution.rows;
  std::vector<double> mine(column.local.rows);
  for (Index i = 0; i < column.local.rows; ++i) {
    mine[i] = values[rows.GlobalIndex(i, rows.PartOf(column.rank))];
  }
  return Upload(ctx, mine, column.local);
}

absl::StatusOr<std::vector<Coefficient>> Download(Context& ctx, ConstView from) {
  std::vector<std::byte> bytes(from.bytes());
  const View host = View::Packed(bytes.data(), from.type, from.shape());
  ctx.stream().CopyToHost(from, host);
  RETURN_IF_ERROR(ctx.stream().Synchronize());
  std::vector<Coefficient> values(from.shape().elements());
  HostConvert(host, View::Packed(values.data(), ScalarType::kComplex128, from.shape()));
  return values;
}

absl::StatusOr<std::vector<double>> DownloadMagnitudes(Context& ctx, ConstView from) {
  return Dispatch(from.type, [&]<Scalar T>() -> absl::StatusOr<std::vector<double>> {
    std::vector<T> values(from.shape().elements());
    ctx.stream().CopyToHost(from, View::Packed(values.data(), from.type, from.shape()));
    RETURN_IF_ERROR(ctx.stream().Synchronize());
    std::vector<double> sizes(values.size());
    std::ranges::transform(values, sizes.begin(), [](T value) { return std::abs(value); });
    return sizes;
  });
}

}  // namespace tilewise
