#include "worker/linalg/spectral/eigh.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/errors/cause.h"
#include "core/spectral/eigh_blocking.h"
#include "core/spectral/layouts.h"
#include "core/status_macros.h"
#include "worker/device/spectral_kernels.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/factor/condition.h"
#include "worker/linalg/finite.h"
#include "worker/linalg/spectral/band_reduction.h"
#include "worker/linalg/spectral/chase.h"
#include "worker/linalg/spectral/divide_and_conquer.h"
#include "worker/linalg/spectral/hermitian.h"
#include "worker/linalg/transfer.h"

namespace tilewise {
namespace {

// In ε, as for a positive definite solve.
constexpr double kLeastRcond = 8;

// Every factor is exact, even in float32.
void MultiplyByPowerOfTwo(Stream& stream, int exponent, View view) {
  const int reach = RealType(view.type) == ScalarType::kFloat32 ? 120 : 1000;
  for (int step = 0; exponent != 0; exponent -= step) {
    step = std::clamp(exponent, -reach, reach);
    stream.Scale(std::ldexp(1.0, step), view);
  }
}

// Mirrors A's lower triangle, and scales its largest entry to about 2^wanted. Returns the exponent
// that undoes this. `given` is the triangle that the caller gave.
absl::StatusOr<int> Normalize(Context& ctx, const DistView& a, Uplo given, int wanted) {
  RETURN_IF_ERROR(MirrorLower(ctx, a));
  const auto complain = [&](Rect entry) {
    if ((entry.row < entry.col) != (given == Uplo::kUpper)) std::swap(entry.row, entry.col);
    return NotFiniteError("A", entry, "it must be finite");
  };
  ASSIGN_OR_RETURN(const double largest, LargestFinite(ctx, a, complain));
  const int exponent = largest == 0 ? 0 : std::ilogb(largest) - wanted;
  // Close enough saves a pass.
  if (std::abs(exponent) <= 4) return 0;
  MultiplyByPowerOfTwo(ctx.stream(), -exponent, a.local);
  return exponent;
}

// A copy whose lower triangle is A's.
absl::StatusOr<Scratch> CopyForSolver(Context& ctx, const HermitianOperand& a) {
  const Operand& given = a.matrix;
  ASSIGN_OR_RETURN(Scratch copy,
                   ctx.Allocate(given.type(), EighLayout(ctx.pool(), given.shape().rows)));
  const bool turned = a.uplo == Uplo::kUpper;
  RETURN_IF_ERROR(Copy(ctx, turned ? given.Turned() : given, copy.view()));
  if (turned && given.op == Op::kTranspose) ctx.stream().Conjugate(copy.local());
  return copy;
}

// w = 2^exponent·(its part of all values, which every rank has).
absl::Status StoreValues(Context& ctx, std::span<const double> all, int exponent,
                         const Eigenpairs& pairs) {
  const ScalarType type = pairs.w.type();
  const double most = type == ScalarType::kFloat32 ? std::numeric_limits<float>::max()
                                                   : std::numeric_limits<double>::max();
  std::vector<double> values;
  for (const double value : all.subspan(pairs.first, pairs.w.shape().rows)) {
    values.push_back(std::ldexp(value, exponent));
    if (std::abs(values.back()) <= most) continue;
    return ctx.Agree(absl::OutOfRangeError(
        absl::StrFormat("an eigenvalue overflows %s; scale the matrix down", Name(type))));
  }
  ASSIGN_OR_RETURN(const Scratch whole,
                   ctx.Allocate(type, ctx.pool().Distribute(pairs.w.shape(), Layout::kReplicated)));
  RETURN_IF_ERROR(Upload(ctx, values, whole.local()));
  return Copy(ctx, {whole.view()}, pairs.w);
}

absl::StatusOr<std::vector<double>> SolveHere(Context& ctx, View a, bool vectors) {
  SpectralKernels& kernels = ctx.stream().spectral();
  ASSIGN_OR_RETURN(const Scratch w, ctx.Allocate(RealType(a.type), Shape{a.rows, 1}));
  ASSIGN_OR_RETURN(const int64_t bytes, kernels.DenseWorkspaceBytes(a, vectors, w.local()));
  ASSIGN_OR_RETURN(const Scratch workspace, ctx.Allocate(ScalarType::kBool, Shape{bytes, 1}));
  const bool converged = kernels.SolveDense(a, vectors, w.local(), workspace.local());
  ASSIGN_OR_RETURN(const std::vector<Coefficient> found, Download(ctx, w.local()));
  if (!converged) return LinearAlgebraError("the device's eigensolver did not converge");
  std::vector<double> values;
  values.reserve(found.size());
  for (const Coefficient value : found) values.push_back(value.real());
  // Within a cluster, cuSOLVER's order can be off by rounding.
  std::ranges::sort(values);
  return values;
}

// Rank 0 computes, so that all ranks get the same bits.
absl::Status SolveDirectly(Context& ctx, const DistView& a, const Eigenpairs& pairs, int exponent) {
  const Index n = a.shape().rows;
  Scratch gathered;
  if (!HeldWhole(a.distribution)) {
    ASSIGN_OR_RETURN(gathered, ctx.Allocate(a.type(), OnFirstRank(ctx.pool(), a.shape())));
    RETURN_IF_ERROR(Redistribute(ctx, a, gathered.view()));
  }
  const DistView& whole = HeldWhole(a.distribution) ? a : gathered.view();
  const bool vectors = !pairs.v.shape().empty();
  absl::StatusOr<std::vector<double>> values =
      ctx.rank() == 0 ? SolveHere(ctx, whole.local, vectors) : std::vector<double>(n);
  RETURN_IF_ERROR(ctx.Agree(values.status()));
  RETURN_IF_ERROR(ctx.Wait(ctx.communicator().AllReduceHost(*values, Reduction::kSum)));
  RETURN_IF_ERROR(StoreValues(ctx, *values, exponent, pairs));
  if (!vectors) return absl::OkStatus();
  return Copy(ctx, {whole.Sub({0, pairs.first, n, pairs.v.shape().cols})}, pairs.v);
}

// A = Q₁·B·Q₁ᴴ, B = Q₂·T·Q₂ᴴ and T = X·Λ·Xᵀ give Vᴴ = Xᵀ·Q₂ᴴ·Q₁ᴴ.
absl::Status SolveInTwoStages(Context& ctx, const DistView& a, const Eigenpairs& pairs,
                              int exponent) {
  const ScalarType type = a.type();
  const Index n = a.shape().rows;
  const Index count = pairs.v.shape().empty() ? 0 : pairs.v.shape().cols;
  const EighStages seconds = PredictEighStages(ctx.pool(), {type, n, count});
  double elapsed = 0;
  const auto stage = [&](const char* name, double length, absl::FunctionRef<absl::Status()> work) {
    const double start = std::exchange(elapsed, elapsed + length);
    return ctx.Stage(name, start / seconds.total(), elapsed / seconds.total(), work);
  };

  const ChaseLayout layout = ChaseLayoutOf(ctx, type, n);
  ASSIGN_OR_RETURN(const Scratch tau, ctx.Allocate(type, Shape{n, 1}));
  ASSIGN_OR_RETURN(Scratch band, ctx.Allocate(type, Shape{2 * layout.width, n}));
  RETURN_IF_ERROR(stage("dense to band", seconds.band,
                        [&] { return ReduceToBand(ctx, a, tau.local(), band.local()); }));

  ASSIGN_OR_RETURN(Scratch kept, ctx.Allocate(type, count > 0 ? layout.LocalShape() : Shape{}));
  Tridiagonal tridiagonal;
  RETURN_IF_ERROR(stage("band to tridiagonal", seconds.chase, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(tridiagonal, Chase(ctx, band.local(), kept.local()));
    band = {};
    return absl::OkStatus();
  }));

  std::optional<DivideAndConquer> solver;
  RETURN_IF_ERROR(stage("eigenvalues", seconds.values, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(solver, DivideAndConquer::Solve(ctx, type, std::move(tridiagonal)));
    return StoreValues(ctx, solver->values(), exponent, pairs);
  }));
  if (count == 0) return absl::OkStatus();

  ASSIGN_OR_RETURN(const Scratch y, ctx.Allocate(type, VectorRowsLayout(ctx.pool(), n, count)));
  RETURN_IF_ERROR(stage("tridiagonal vectors", seconds.vectors,
                        [&] { return solver->FormVectors(pairs.first, y.view(), pairs.v.local); }));
  solver.reset();
  RETURN_IF_ERROR(stage("back to band", seconds.undo_chase,
                        [&] { return UndoChase(ctx, kept.local(), y.local()); }));
  kept = {};
  return stage("back to dense", seconds.undo_band, [&]() -> absl::Status {
    RETURN_IF_ERROR(UndoBandReduction(ctx, a, tau.local(), y.view()));
    return Copy(ctx, {y.view(), Op::kAdjoint}, pairs.v);
  });
}

absl::Status Solve(Context& ctx, EighMethod method, const DistView& a, Uplo given, int exponent,
                   const Eigenpairs& pairs) {
  if (a.shape().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int scale, Normalize(ctx, a, given, 0));
  if (pairs.w.shape().empty()) return absl::OkStatus();
  if (method == EighMethod::kTwoStage && a.shape().rows > 1) {
    return SolveInTwoStages(ctx, a, pairs, exponent + scale);
  }
  return ctx.Stage("direct", 0, 1, [&] { return SolveDirectly(ctx, a, pairs, exponent + scale); });
}

// Returns the exponent of L's largest pivot.
absl::StatusOr<int> CheckFactor(Context& ctx, const TriangularOperand& l) {
  const double rcond = kLeastRcond * Epsilon(l.matrix.type());
  ASSIGN_OR_RETURN(const Conditioning found, EstimateCondition(ctx, l, std::sqrt(rcond)));
  if (found.flaw == Conditioning::Flaw::kNone) {
    return std::ilogb(std::ranges::max(found.column_norms));
  }
  if (found.flaw == Conditioning::Flaw::kNotFinite) {
    return ctx.Agree(LinearAlgebraError(absl::StrFormat(
        "B's factor has NaN or infinity in row %d (counting from 0)", found.column)));
  }
  return ctx.Agree(LinearAlgebraError(absl::StrFormat(
      "B is not positive definite: it is singular to rounding at pivot %d (counting from 0)",
      found.column)));
}

}  // namespace

absl::Status Eigh(Context& ctx, EighMethod method, const DistView& a, const Eigenpairs& pairs,
                  int exponent) {
  return Solve(ctx, method, a, Uplo::kLower, exponent, pairs);
}

absl::Status Eigh(Context& ctx, EighMethod method, const HermitianOperand& a,
                  const Eigenpairs& pairs) {
  ASSIGN_OR_RETURN(const Scratch copy, CopyForSolver(ctx, a));
  return Solve(ctx, method, copy.view(), a.uplo, 0, pairs);
}

// L⁻¹·A·L⁻ᴴ has the same eigenvalues, and the eigenvectors Lᴴ·V.
absl::Status GeneralizedEigh(Context& ctx, EighMethod method, const HermitianOperand& a,
                             const Operand& l, const Eigenpairs& pairs) {
  if (l.shape().empty()) return absl::OkStatus();
  const TriangularOperand lower{l, Uplo::kLower};
  ASSIGN_OR_RETURN(const int size, CheckFactor(ctx, lower));
  ASSIGN_OR_RETURN(const Scratch c, CopyForSolver(ctx, a));
  // An A of L's size keeps both quotients in range.
  ASSIGN_OR_RETURN(const int exponent, Normalize(ctx, c.view(), a.uplo, size));
  RETURN_IF_ERROR(ctx.Stage("to standard form", 0, 0.1,
                            [&] { return Trsm(ctx, Side::kLeft, lower, c.view()); }));
  RETURN_IF_ERROR(ctx.Stage("to standard form", 0.1, 0.2,
                            [&] { return TrsmAdjoint(ctx, Side::kRight, lower, c.view()); }));
  RETURN_IF_ERROR(RequireFinite(ctx, {c.view()}, "the standard form",
                                "an eigenvalue overflows, so scale B's diagonal more evenly"));
  RETURN_IF_ERROR(
      ctx.Stage("", 0.2, 0.9, [&] { return Eigh(ctx, method, c.view(), pairs, exponent); }));
  if (pairs.v.shape().empty()) return absl::OkStatus();
  return ctx.Stage("from standard form", 0.9, 1,
                   [&] { return TrsmAdjoint(ctx, Side::kLeft, lower, pairs.v); });
}

}  // namespace tilewise
