// The kernels that copy, create, combine and reduce elements.
#include <array>
#include <cmath>
#include <span>

#include "core/expression/expression.h"
#include "core/expression/functions.h"
#include "worker/device/array_kernels.h"
#include "worker/device/conformance/checks.h"

namespace tilewise::conformance {
namespace {

// Those of the second of two ranks, with blocks of 8.
constexpr Positions kDealt{{.first = 8, .block = 8, .gap = 8}, {.first = 3}};

Shape AnyShape(Trial& trial) { return {trial.Size("m"), trial.Size("n")}; }

void Fill(Trial& trial) {
  trial.stream().Fill(kAlpha, trial.Matrix(AnyShape(trial)));
  const View column = trial.Matrix({trial.Length("length"), 1});
  trial.stream().Memset(column.data, 0, column.bytes());
}

void Axpby(Trial& trial) {
  const Shape shape = AnyShape(trial);
  const Op op = trial.AnyOp("op");
  const View from = trial.Matrix(Apply(op, shape));
  trial.stream().Axpby(kAlpha, op, from, kBeta, trial.Matrix(shape));
  trial.stream().Conjugate(from);
}

void Copy(Trial& trial) {
  const Shape shape = AnyShape(trial);
  const Op op = trial.AnyOp("op");
  const View from = trial.Matrix(Apply(op, shape));
  trial.stream().Copy(op, from, trial.Matrix(shape));
  for (const ScalarType type : kStoredTypes) {
    trial.stream().Convert(from, trial.Matrix(type, from.shape()));
  }
}

void CopyRuns(Trial& trial) {
  const Shape shape = AnyShape(trial);
  const auto halves_exchanged = [](Index size) {
    return std::array{Run{0, size - size / 2, size / 2}, Run{size / 2, 0, size - size / 2}};
  };
  const View from = trial.Matrix(shape);
  const View to = trial.Matrix(shape);
  trial.stream().CopyRuns(from, to, halves_exchanged(shape.rows), halves_exchanged(shape.cols),
                          trial.Choose("accumulate", {false, true}));
}

void Random(Trial& trial) {
  const auto law = trial.Choose("law", {RandomDistribution::kNormal, RandomDistribution::kUniform});
  trial.stream().arrays().Random(/*seed=*/7, law, kDealt, trial.Matrix(AnyShape(trial)));
}

void KeepBand(Trial& trial) {
  const Band band{trial.Choose("side", {Uplo::kLower, Uplo::kUpper}),
                  trial.Choose("offset", {-9, 0, 2})};
  const View from = trial.Matrix(AnyShape(trial));
  trial.stream().arrays().KeepBand(band, kDealt, from, trial.Matrix(from.shape()));
}

// Positive terms keep a long sum well conditioned.
void Reduce(Trial& trial) {
  const Shape shape{trial.Length("length"), trial.Choose<Index>("lines", {1, 5})};
  const Lines lines = trial.Choose("along", {Lines::kColumns, Lines::kRows});
  const View terms =
      trial.Matrix(Apply(lines == Lines::kRows ? Op::kTranspose : Op::kNone, shape),
                   [](Index, Index, Coefficient random) { return random + Coefficient(1, 1); });
  for (const Measure measure :
       {Measure::kSum, Measure::kNorm, Measure::kLargest, Measure::kMax, Measure::kMin}) {
    const bool real = measure == Measure::kNorm || measure == Measure::kLargest;
    const View to = trial.Matrix(real ? RealType(terms.type) : terms.type, {shape.cols, 1});
    trial.stream().arrays().Reduce({measure, lines}, Elements::Of(terms), to);
  }
}

// Real arguments begin with all pairs of these.
Coefficient Argument(ScalarType type, int position, Index i, Coefficient random) {
  constexpr std::array<double, 6> kSpecial = {0, 1, -1, INFINITY, -INFINITY, NAN};
  constexpr Index kCount = std::ssize(kSpecial);
  if (IsComplex(type) || i >= kCount * kCount) return 2.0 * random;
  return kSpecial[position == 0 ? i % kCount : i / kCount];
}

absl::StatusOr<Program> Compile(const Signature& function, ScalarType type) {
  Expression expression;
  std::vector<Expression::Value> arguments;
  arguments.reserve(function.arity);
  for (int i = 0; i < function.arity; ++i) arguments.push_back(expression.Operand(i, type));
  const absl::StatusOr<Expression::Value> value = expression.Call(function.name, arguments);
  if (!value.ok()) return value.status();
  return expression.Compile(*value);
}

void Evaluate(const Signature& function, Trial& trial) {
  const Program program = *Compile(function, trial.type());
  Elements elements{&program, {trial.Size("m"), trial.Choose<Index>("n", {2, 5})}};
  for (int position = 0; position < function.arity; ++position) {
    const Trial::Entry entry = [&](Index i, Index, Coefficient random) {
      return Argument(trial.type(), position, i, random);
    };
    elements.slots[elements.input_count++] =
        Strided::Of(trial.Matrix(elements.shape, IsFloating(trial.type()) ? entry : nullptr));
  }
  trial.stream().arrays().Evaluate(elements, trial.Matrix(program.type(), elements.shape));
}

}  // namespace

std::vector<Check> ElementChecks() {
  std::vector<Check> checks = {{"Fill", Fill, Depth::kQuick},
                               {"Axpby", Axpby, Depth::kQuick},
                               {"Copy", Copy, Depth::kQuick, AllTypes()},
                               {"CopyRuns", CopyRuns, Depth::kQuick},
                               {"Random", Random},
                               {"KeepBand", KeepBand, Depth::kFull, AllTypes()},
                               {"Reduce", Reduce, Depth::kQuick}};
  for (const Signature& function : kSignatures) {
    if (function.name.empty()) continue;
    std::vector<ScalarType> types = AllTypes();
    std::erase_if(types, [&](ScalarType type) { return !Compile(function, type).ok(); });
    const bool quick = function.name == "multiply" || function.name == "exp";
    checks.push_back({absl::StrCat("Evaluate ", function.name), std::bind_front(Evaluate, function),
                      quick ? Depth::kQuick : Depth::kFull, types});
  }
  return checks;
}

}  // namespace tilewise::conformance
