// The kernels of QR, Cholesky, LU and the eigensolver.
#include "core/diagnosis/sizes.h"
#include "worker/device/array_kernels.h"
#include "worker/device/conformance/checks.h"
#include "worker/device/factor_kernels.h"
#include "worker/device/lapack.h"
#include "worker/device/spectral_kernels.h"

namespace tilewise::conformance {
namespace {

Index LeafWidth(Trial& trial) { return trial.Choose<Index>("width", {1, 7, 32}); }

View Triangle(Trial& trial, Uplo uplo, View square) {
  trial.stream().arrays().KeepBand({uplo}, {}, square, square);
  return square;
}

View Numbers(Trial& trial, Index count) { return trial.Matrix(ScalarType::kFloat64, {count, 1}); }

void CopyTrapezoid(Trial& trial) {
  const View from = trial.Matrix({trial.Size("m"), trial.Size("n")});
  const Trapezoid part =
      trial.Choose("part", {Trapezoid::kUnitLower, Trapezoid::kUpper, Trapezoid::kUpperOnly});
  trial.stream().lapack().CopyTrapezoid(part, {{from.rows}, {from.cols}}, 0, 0.5, from,
                                        trial.Matrix(from.shape()));
}

void FindLargest(Trial& trial) {
  const View from = trial.Matrix({trial.Length("m"), 3});
  trial.stream().lapack().FindLargest(from, Numbers(trial, 1));
}

void SubtractProduct(Trial& trial) {
  const View c = trial.Matrix({trial.Size("m"), trial.Size("n")});
  const View a = trial.Matrix({c.rows, trial.Size("k")});
  const Op op = trial.Choose("op", {Op::kNone, Op::kAdjoint});
  const View b = trial.Matrix(Apply(op, {a.cols, c.cols}));
  trial.stream().lapack().SubtractProduct(c, a, op, b, trial.Matrix(c.shape()));
}

void MultiplyUpper(Trial& trial) {
  const View from = trial.Matrix({trial.Size("m"), trial.Size("n")});
  const Side side = trial.Choose("side", {Side::kLeft, Side::kRight});
  const Op op = trial.Choose("op", {Op::kNone, Op::kAdjoint});
  const View upper =
      Triangle(trial, Uplo::kUpper, trial.Regular(side == Side::kLeft ? from.rows : from.cols));
  trial.stream().lapack().MultiplyUpper(side, op, -1, upper, from, trial.Matrix(from.shape()));
}

void BuildBlockFactor(Trial& trial) {
  const View gram = trial.Regular(trial.Size("n"));
  const View spoiled = trial.Workspace(gram.type, gram.shape());
  trial.stream().Copy(Op::kNone, gram, spoiled);
  const View tau = trial.Matrix({gram.rows, 1});
  trial.stream().lapack().BuildBlockFactor(tau, spoiled, trial.Matrix(gram.shape()));
}

void TrsmRightUpper(Trial& trial) {
  const View upper = Triangle(trial, Uplo::kUpper, trial.Regular(LeafWidth(trial)));
  trial.stream().lapack().TrsmRightUpper(upper, trial.Matrix({trial.Size("m"), upper.cols}));
}

// Q and R may differ in their signs, but their product is the leaf again.
void FactorTiles(Trial& trial) {
  const Index n = LeafWidth(trial);
  const auto tiles = trial.Choose<Index>("tiles", {1, 3});
  const View leaf = trial.Matrix({tiles * 2 * n + 1, n});
  const View stack = trial.Workspace(leaf.type, {tiles * n, n});
  trial.stream().lapack().FactorTiles(leaf, stack);
  trial.stream().lapack().MultiplyTiles(stack, leaf);
}

void FactorCholesky(Trial& trial) {
  const View square = trial.Regular(trial.Size("n"));
  trial.stream().factors().FactorCholesky(square);
  const View panel = trial.Matrix({trial.Size("m"), square.cols});
  trial.stream().factors().TrsmRightLowerAdjoint(Triangle(trial, Uplo::kLower, square), panel);
}

// Each column has one clear pivot.
void FactorLu(Trial& trial) {
  const Index n = trial.Size("n");
  const Index m = n + trial.Choose<Index>("more rows", {0, 200});
  const View panel = trial.Matrix({m, n}, [=](Index i, Index j, Coefficient random) {
    return (i == m - 1 - j ? 2.0 : 0.0) + random / static_cast<double>(2 * n);
  });
  trial.stream().factors().FactorLu(panel, /*first=*/5, Numbers(trial, n));
}

void SwapRows(Trial& trial) {
  const View a = trial.Matrix({trial.Size("m"), trial.Size("n")});
  const View pivots = trial.Matrix(ScalarType::kFloat64, {a.rows, 1}, [&](Index i, Index, auto) {
    return static_cast<double>(5 + i + 7 * i % (a.rows - i));
  });
  trial.stream().factors().SwapRows(pivots, /*first=*/5, a);
}

void CopyRows(Trial& trial) {
  const View from = trial.Matrix({trial.Size("m"), trial.Size("n")});
  const View backwards =
      trial.Matrix(ScalarType::kInt64, {from.rows, 1},
                   [&](Index i, Index, auto) { return static_cast<double>(from.rows - 1 - i); });
  trial.stream().factors().CopyRows(from, backwards, trial.Matrix(from.shape()), {});
  trial.stream().factors().CopyRows(from, {}, trial.Matrix(from.shape()), backwards);
}

void MultiplyMagnitudes(Trial& trial) {
  const Shape shape{trial.Size("m"), trial.Size("n")};
  const Op op = trial.Choose("op", {Op::kNone, Op::kTranspose});
  const View a = trial.Matrix(Apply(op, shape));
  const View x = Numbers(trial, shape.cols);
  trial.stream().factors().MultiplyMagnitudes(op, a, x, Numbers(trial, shape.rows));
}

void ScaleLines(Trial& trial) {
  const View a = trial.Matrix({trial.Size("m"), trial.Size("n")});
  const View rows = Numbers(trial, a.rows);
  trial.stream().factors().ScaleLines(rows, Numbers(trial, a.cols), a);
}

void Mirror(Trial& trial) {
  const Index n = trial.Size("n");
  const Op op = trial.Choose("op", {Op::kTranspose, Op::kAdjoint});
  trial.stream().factors().Mirror(op, trial.Matrix({n, n}));
}

void SolveDense(Trial& trial) {
  const View given = trial.Regular(trial.Choose<Index>("n", {1, 33, 130}));
  const View a = trial.Workspace(given.type, given.shape());
  trial.stream().Copy(Op::kNone, given, a);
  const View w = trial.Matrix(RealType(a.type), {a.rows, 1});
  SpectralKernels& kernels = trial.stream().spectral();
  const absl::StatusOr<int64_t> bytes = kernels.DenseWorkspaceBytes(a, /*vectors=*/false, w);
  if (!bytes.ok()) return trial.stream().Fail(bytes.status());
  if (*bytes > kConformanceBytes / 2) {
    return trial.stream().Fail(absl::InternalError(absl::StrCat("it wants ", *bytes, " bytes")));
  }
  if (!kernels.SolveDense(a, /*vectors=*/false, w, trial.Workspace(*bytes))) {
    trial.stream().Fail(absl::InternalError("the eigensolver did not converge"));
  }
}

// The eigenvalues are one cluster, which is hard to converge on, and whose order does not matter.
void SolveLeaves(Trial& trial) {
  constexpr Index kLeaves = 8;
  const auto order = trial.Choose<Index>("order", {3, 38, 64});
  const double centre = trial.Choose("centre in tenths", {10, 13, -19}) / 10.0;
  const View diagonals =
      trial.Matrix({kLeaves * order, 2}, [&](Index, Index j, Coefficient random) {
        return (j == 0 ? centre : 0) + 2 * Epsilon(trial.type()) * random;
      });
  const View solved = trial.Workspace(trial.type(), {diagonals.rows, kLeafVectors + order});
  trial.stream().Fill(0, solved);
  trial.stream().spectral().SolveLeaves(diagonals, kLeaves, {}, solved);
  trial.stream().Copy(Op::kNone, solved.Cols(kLeafValue, 1), Numbers(trial, solved.rows));
}

}  // namespace

std::vector<Check> FactorChecks() {
  return {{"CopyTrapezoid", CopyTrapezoid, Depth::kQuick},
          {"FindLargest", FindLargest, Depth::kQuick},
          {"SubtractProduct", SubtractProduct},
          {"MultiplyUpper", MultiplyUpper},
          {"BuildBlockFactor", BuildBlockFactor},
          {"TrsmRightUpper", TrsmRightUpper},
          {"FactorTiles", FactorTiles, Depth::kQuick},
          {"FactorCholesky", FactorCholesky, Depth::kQuick},
          {"FactorLu", FactorLu, Depth::kQuick},
          {"SwapRows", SwapRows, Depth::kQuick},
          {"CopyRows", CopyRows},
          {"MultiplyMagnitudes", MultiplyMagnitudes, Depth::kQuick},
          {"ScaleLines", ScaleLines, Depth::kQuick},
          {"Mirror", Mirror},
          {"SolveDense", SolveDense},
          {"SolveLeaves", SolveLeaves, Depth::kFull, {ScalarType::kFloat64}}};
}

}  // namespace tilewise::conformance
