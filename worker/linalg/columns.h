// Norms and changes of a distributed matrix's columns, and of its diagonal. Each takes or gives one
// number for each column, on the host and equal on all ranks, and waits for the device.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Collective. NaN for a column that holds NaN or infinity. Costs ColumnsCost.
absl::StatusOr<std::vector<double>> ColumnNorms(Context& ctx, const ConstDistView& a);

// Collective. The first column of a square matrix with 0 on the diagonal, or −1.
absl::StatusOr<Index> FirstZeroPivot(Context& ctx, const ConstDistView& a);

// a[:, j] /= divisors[j]
absl::Status DivideColumns(Context& ctx, std::span<const double> divisors, const DistView& a);

// Of a square matrix. Does not wait.
void FillDiagonal(Context& ctx, double value, const DistView& a);

// A = scale·I. Does not wait.
void SetIdentity(Context& ctx, const DistView& a, double scale = 1);

// Between the diagonal of a square matrix and `row`, which has an element for each local column. A
// column whose diagonal entry is on another rank is skipped. Neither waits.
void GetDiagonal(Context& ctx, const ConstDistView& a, View row);
void SetDiagonal(Context& ctx, ConstView row, const DistView& a);

// Collective. Its workspace is one element for each local column.
absl::StatusOr<std::vector<Coefficient>> DownloadDiagonal(Context& ctx, const ConstDistView& a);

// `to`, of any type, = `values` in column-major order.
absl::Status Upload(Context& ctx, std::span<const double> values, View to);

// The same for a matrix of one column, in any layout. Every rank has all the values.
absl::Status UploadColumn(Context& ctx, std::span<const double> values, const DistView& column);

// The elements, in column-major order.
absl::StatusOr<std::vector<Coefficient>> Download(Context& ctx, ConstView from);

// The absolute values of the elements, in column-major order.
absl::StatusOr<std::vector<double>> DownloadMagnitudes(Context& ctx, ConstView from);

}  // namespace tilewise
