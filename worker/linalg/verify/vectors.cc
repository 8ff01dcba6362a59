#include "worker/linalg/verify/vectors.h"

#include <cmath>

#include "absl/functional/function_ref.h"
#include "core/cost/panels.h"
#include "core/status_macros.h"
#include "worker/device/accuracy_kernels.h"
#include "worker/device/probe_terms.h"
#include "worker/linalg/arrays/positions.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/transfer.h"

namespace tilewise::verify {
namespace {

constexpr ScalarType kDouble = ScalarType::kFloat64;

ProbeKernels& Kernels(Context& ctx) { return ctx.stream().accuracy().probes(); }

const Axis& AxisOf(const Vector& x) { return x.view().distribution.rows; }

Positions Placed(const ConstDistView& a) {
  return PositionsOf(a.distribution, Whole(a.shape()), a.rank);
}

absl::StatusOr<Vector> Allocate(Context& ctx, const Axis& axis) {
  return ctx.Allocate(kDouble, Distribution{axis, axis.Replicated().Sub(0, kVectorColumns)});
}

absl::StatusOr<Vector> Zeros(Context& ctx, const Axis& axis) {
  ASSIGN_OR_RETURN(Vector x, Allocate(ctx, axis));
  ctx.stream().Fill(0, x.local());
  return x;
}

absl::StatusOr<Vector> FromHost(Context& ctx, const Axis& axis,
                                absl::FunctionRef<Coefficient(Index)> entry) {
  ASSIGN_OR_RETURN(Vector x, Allocate(ctx, axis));
  const Index rows = x.local().rows;
  if (rows == 0) return x;
  const GlobalIndices indices = Placed(x.view()).rows;
  std::vector<double> columns(kVectorColumns * rows);
  for (Index i = 0; i < rows; ++i) {
    const Coefficient value = entry(indices(i));
    columns[i] = value.real();
    columns[i + rows] = value.imag();
    columns[i + 2 * rows] = std::abs(value);
  }
  RETURN_IF_ERROR(Upload(ctx, columns, x.local()));
  return x;
}

// What `combine` makes of each of the vector's rows.
template <typename T = double>
absl::StatusOr<std::vector<T>> Gather(Context& ctx, const Vector& x, const auto& combine) {
  ASSIGN_OR_RETURN(const Vector whole, Allocate(ctx, AxisOf(x).Replicated()));
  RETURN_IF_ERROR(Redistribute(ctx, x.view(), whole.view()));
  const Index rows = AxisOf(x).size;
  std::vector<double> columns(kVectorColumns * rows);
  ctx.stream().CopyToHost(whole.local(),
                          View::Packed(columns.data(), kDouble, whole.local().shape()));
  RETURN_IF_ERROR(ctx.stream().Synchronize());
  std::vector<T> combined(rows);
  for (Index i = 0; i < rows; ++i) {
    combined[i] = combine(columns[i], columns[i + rows], columns[i + 2 * rows]);
  }
  return combined;
}

// Lets `kernel` sum each rank's part of A's rows, and adds up the parts.
absl::StatusOr<Vector> SumRows(Context& ctx, const Factor& a,
                               absl::FunctionRef<void(const Piece&, View)> kernel) {
  const auto [rows, cols] = a.distribution();
  ASSIGN_OR_RETURN(Vector y, Zeros(ctx, rows));
  RETURN_IF_ERROR(ctx.stream().status());
  if (!a.stored.local.empty()) kernel({a.stored.local, Placed(a.stored), a.reading}, y.local());
  if (cols.parts() > 1) {
    const Group line = cols.spread == Spread::kGridCols ? Group::kRow : Group::kColumn;
    const Group group = cols.spread == Spread::kWorld ? Group::kWorld : line;
    RETURN_IF_ERROR(ctx.Wait(ctx.communicator().AllReduce(group, y.local())));
  }
  return y;
}

}  // namespace

Factor::Factor(const Operand& a)
    : stored(a.matrix),
      reading{.transposed = a.op != Op::kNone, .conjugated = a.op == Op::kAdjoint} {}

Factor::Factor(const Operand& a, Uplo uplo, Diagonal diagonal) : Factor(a) {
  reading.above = (uplo == Uplo::kUpper) != reading.transposed;
  reading.below = !reading.above;
  reading.diagonal = diagonal;
}

Factor Factor::Transposed() const {
  Factor turned = *this;
  turned.reading.transposed = !reading.transposed;
  return turned;
}

Factor Factor::Adjoint() const {
  Factor turned = Transposed();
  turned.reading.conjugated = !reading.conjugated;
  return turned;
}

std::vector<Factor> HermitianParts(const HermitianOperand& a) {
  return {{a.matrix, a.uplo, Diagonal::kReal}, Factor(a.matrix, a.uplo, Diagonal::kZero).Adjoint()};
}

absl::StatusOr<Vector> Probe(Context& ctx, const Axis& axis, double scale) {
  ASSIGN_OR_RETURN(Vector x, Allocate(ctx, axis));
  if (!x.local().empty()) Kernels(ctx).FillProbe(Placed(x.view()).rows, scale, x.local());
  return x;
}

absl::StatusOr<Vector> Probe(Context& ctx, const Axis& axis, double scale, const Sizes& weights) {
  return FromHost(ctx, axis, [&](Index i) { return scale * ProbeEntry(i) * weights[i]; });
}

absl::StatusOr<Vector> UnitVector(Context& ctx, const Axis& axis, double scale, Index index) {
  ASSIGN_OR_RETURN(Vector x, Zeros(ctx, axis));
  for (const Index column : {0, 2})
    ctx.stream().Fill(scale, x.view().Sub({index, column, 1, 1}).local);
  return x;
}

absl::StatusOr<Vector> Times(Context& ctx, Coefficient alpha, const Factor& a, const Vector& x) {
  Vector moved;
  ConstView mine = x.local();
  if (const Axis cols = a.distribution().cols; !Aligned(AxisOf(x), cols)) {
    ASSIGN_OR_RETURN(moved, Allocate(ctx, cols));
    RETURN_IF_ERROR(Redistribute(ctx, x.view(), moved.view()));
    mine = moved.local();
  }
  return SumRows(
      ctx, a, [&](const Piece& piece, View y) { Kernels(ctx).AddProduct(alpha, piece, mine, y); });
}

absl::StatusOr<Vector> TimesQ(Context& ctx, const Reflectors& q, Op op, const Vector& x) {
  Stream& stream = ctx.stream();
  const ScalarType type = q.vectors.type();
  ASSIGN_OR_RETURN(const Scratch column,
                   ctx.Allocate(type, ColumnBeside(q.vectors.distribution())));
  {
    ASSIGN_OR_RETURN(const Vector padded, Zeros(ctx, AxisOf(column)));
    RETURN_IF_ERROR(Redistribute(ctx, x.view(), padded.view().Sub(Whole(x.view().shape()))));
    stream.Convert(padded.local().Cols(0, 1), column.local());
    if (IsComplex(type)) {
      ASSIGN_OR_RETURN(const Scratch imaginary, ctx.Allocate(type, column.local().shape()));
      stream.Convert(padded.local().Cols(1, 1), imaginary.local());
      stream.Axpby({0, 1}, Op::kNone, imaginary.local(), 1, column.local());
    }
  }
  RETURN_IF_ERROR(ApplyQ(ctx, q, Side::kLeft, op, column.view()));
  ASSIGN_OR_RETURN(const Vector one, UnitVector(ctx, column.view().distribution.cols, 1, 0));
  return Times(ctx, 1, Operand{column.view()}, one);
}

absl::Status Accumulate(Context& ctx, const absl::StatusOr<Vector>& x, const Vector& sum) {
  RETURN_IF_ERROR(x.status());
  const DistView top = sum.view().Sub(Whole(x->view().shape()));
  ASSIGN_OR_RETURN(Transfer transfer, Transfer::StartAdd(ctx, x->view(), top));
  return transfer.Finish();
}

absl::StatusOr<HostVector> Times(Context& ctx, const Factor& a, const HostVector& x) {
  ASSIGN_OR_RETURN(const Vector given,
                   FromHost(ctx, a.distribution().cols, [&](Index i) { return x[i]; }));
  ASSIGN_OR_RETURN(const Vector y, Times(ctx, 1, a, given));
  return Gather<Coefficient>(ctx, y,
                             [](double re, double im, double) { return Coefficient(re, im); });
}

absl::StatusOr<Worst> WorstEntry(Context& ctx, const Vector& y) {
  if (y.local().empty()) return AmongRanks(ctx, {});
  ASSIGN_OR_RETURN(const Scratch worst, ctx.Allocate(kDouble, Shape{2, 1}));
  ctx.stream().Fill(0, worst.local());
  Kernels(ctx).FindWorst(y.local(), worst.local());
  ASSIGN_OR_RETURN(const Sizes found, DownloadMagnitudes(ctx, worst.local()));
  return AmongRanks(ctx, {found[0], Placed(y.view()).rows(static_cast<Index>(found[1]))});
}

absl::StatusOr<Worst> WorstEntry(Context& ctx, const Vector& y, const Sizes& scales) {
  ASSIGN_OR_RETURN(const Sizes sizes,
                   Gather(ctx, y, [](double re, double im, double) { return std::hypot(re, im); }));
  Worst worst;
  for (Index i = 0; i < std::ssize(sizes); ++i) {
    const double ratio = RatioToBound({sizes[i]}, Saturated(scales[i]));
    if (ratio > worst.ratio) worst = {ratio, i};
  }
  return AmongRanks(ctx, worst);
}

absl::StatusOr<Sizes> RowNorms(Context& ctx, const Factor& a, const Sizes& weights) {
  Vector x;
  if (!weights.empty()) {
    ASSIGN_OR_RETURN(x, FromHost(ctx, a.distribution().cols, [&](Index i) { return weights[i]; }));
  }
  ASSIGN_OR_RETURN(const Vector squares, SumRows(ctx, a, [&](const Piece& piece, View y) {
                     Kernels(ctx).AddRowSquares(piece, x.local(), y);
                   }));
  return Gather(ctx, squares, [](double small, double middle, double large) {
    return std::fmin(SquareSums{small, middle, large}.Norm(), INFINITY);
  });
}

absl::StatusOr<double> Norm(Context& ctx, const Vector& x) {
  const Operand parts{x.view().Sub({0, 0, AxisOf(x).size, 2}), Op::kTranspose};
  ASSIGN_OR_RETURN(const Sizes norms, RowNorms(ctx, parts));
  return std::hypot(norms[0], norms[1]);
}

absl::StatusOr<Worst> AmongRanks(Context& ctx, Worst mine) {
  double ratio = mine.ratio;
  RETURN_IF_ERROR(ctx.MaxOverRanks(ratio));
  double index = ratio == mine.ratio ? static_cast<double>(mine.index) : 0;
  RETURN_IF_ERROR(ctx.MaxOverRanks(index));
  return Worst{ratio, static_cast<Index>(index)};
}

}  // namespace tilewise::verify
