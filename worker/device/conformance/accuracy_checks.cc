// The kernels behind norms, refinement and `verify`.
#include "worker/device/accuracy_kernels.h"
#include "worker/device/conformance/checks.h"
#include "worker/device/probe_kernels.h"

namespace tilewise::conformance {
namespace {

void SumSquares(Trial& trial) {
  const View a = trial.Matrix({trial.Length("m"), 3});
  trial.stream().accuracy().SumSquares(a, trial.Matrix(ScalarType::kFloat64, {3, a.cols}));
}

void DivideColumns(Trial& trial) {
  const View a = trial.Matrix({trial.Size("m"), trial.Size("n")});
  trial.stream().accuracy().DivideColumns(trial.Matrix(ScalarType::kFloat64, {a.cols, 1}), a);
}

// The terms cancel but for what a product in working precision would lose.
void DoubledProduct(Trial& trial) {
  const Shape shape{trial.Size("m"), trial.Size("k") + 2};
  const Op op = trial.Choose("op", {Op::kNone, Op::kAdjoint});
  const double huge = 1 / Epsilon(trial.type());
  const View a = trial.Matrix(Apply(op, shape), [&](Index i, Index j, Coefficient random) {
    const Index k = op == Op::kNone ? j : i;
    return k == 0 ? huge : k == shape.cols - 1 ? -huge : random;
  });
  const View x = trial.Matrix({shape.cols, 2}, [&](Index k, Index, Coefficient random) {
    return k == 0 || k == shape.cols - 1 ? 1 : random;
  });
  trial.stream().accuracy().DoubledProduct(op, a, x, trial.Matrix({shape.rows, 2 * x.cols}));
}

void Probes(Trial& trial) {
  using verify::Diagonal;
  const verify::Reading reading{
      trial.Choose("transposed", {false, true}), trial.Choose("conjugated", {false, true}),
      trial.Choose("above", {false, true}), trial.Choose("below", {false, true}),
      trial.Choose("diagonal",
                   {Diagonal::kStored, Diagonal::kReal, Diagonal::kUnit, Diagonal::kZero})};
  const Shape shape{trial.Size("m"), trial.Size("n")};
  const verify::Piece a{
      trial.Matrix(Apply(reading.transposed ? Op::kTranspose : Op::kNone, shape)), {}, reading};
  const auto vector = [&](Index size) {
    return trial.Matrix(ScalarType::kFloat64, {size, verify::kVectorColumns},
                        [](Index, Index, Coefficient) { return 0; });
  };
  verify::ProbeKernels& probes = trial.stream().accuracy().probes();
  const View x = vector(shape.cols);
  probes.FillProbe({}, 1, x);
  probes.AddProduct(kAlpha, a, x, vector(shape.rows));
  probes.AddRowSquares(a, x, vector(shape.rows));
}

}  // namespace

std::vector<Check> AccuracyChecks() {
  return {{"SumSquares", SumSquares, Depth::kQuick},
          {"DivideColumns", DivideColumns},
          {"DoubledProduct", DoubledProduct, Depth::kQuick},
          {"Probes", Probes, Depth::kQuick}};
}

}  // namespace tilewise::conformance
