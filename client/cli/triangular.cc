// `tilewise multiply-triangular` and `tilewise solve-triangular`.
#include "client/cpp/triangular.h"

#include "client/cli/factors.h"
#include "client/cpp/blas.h"

namespace tilewise::cli {
namespace {

absl::StatusOr<std::vector<Step>> Steps(bool solve, const Arguments& arguments,
                                        const Inputs& inputs) {
  TriangularOptions options{.diag = arguments.Has("--unit-diagonal") ? Diag::kUnit : Diag::kNonUnit,
                            .side = ParseSide(arguments),
                            .verify = arguments.Has("--verify")};
  ASSIGN_OR_RETURN(options.alpha, arguments.Number("--alpha", 1));
  ASSIGN_OR_RETURN(const std::optional<double> rcond, arguments.Real("--rcond"));
  const auto sweep = [&](const Operand& a, const Operand& b) {
    return solve ? SolveTriangularStep(a, b, options, rcond)
                 : MultiplyTriangularStep(a, b, options);
  };
  const bool lower = arguments.Has("--lower");
  if (lower && arguments.Has("--upper")) {
    return absl::InvalidArgumentError("give --lower or --upper, not both");
  }
  // As in BLAS, the triangle is that of A as it is stored. The service speaks of op(A).
  const Op op = ParseOp(arguments, "--op-a");
  if (lower || arguments.Has("--upper")) {
    options.uplo = lower == (op == Op::kNone) ? Uplo::kLower : Uplo::kUpper;
  }
  const Operand& b = inputs.at("B");
  if (options.uplo || op == Op::kNone) return std::vector{sweep(inputs.at("A").After(op), b)};

  // The service must choose the triangle of A itself, so op(A)·B is computed as op(op(B)·A).
  options.side = options.side == Side::kLeft ? Side::kRight : Side::kLeft;
  if (op == Op::kAdjoint) options.alpha = std::conj(options.alpha);
  std::vector steps{sweep(inputs.at("A"), b.After(op)), CopyStep(Operand(StepOutput()).After(op))};
  steps.back().output().matrix.vector = b.is_vector();
  return steps;
}

Computation Sweep(bool solve, std::string name, std::string help, const Options& more) {
  return {.name = std::move(name),
          .help = std::move(help),
          .inputs = {MatrixOption("A", "A square matrix, of which one triangle is read", true),
                     MatrixOption("B", "The other operand", true)},
          .outputs = {{MatrixOption("-o,--output", "Where the result goes", true)}},
          .coefficients = {{"--alpha", "Scales the result; 1 by default", "X"}},
          .options = Join(
              {{FlagOption("--lower", "Read A's lower triangle; the default if the upper is zero"),
                FlagOption("--upper", "Read A's upper triangle; otherwise the default"),
                FlagOption("--unit-diagonal", "Take A's diagonal as ones"), SideOption("A"),
                OpOption("--op-a", "A")},
               more}),
          .steps = std::bind_front(Steps, solve)};
}

Computation MultiplyTriangularComputation() {
  return Sweep(false, "multiply-triangular", "Compute op(A) B or B op(A) for a triangular A", {});
}

Computation SolveTriangularComputation() {
  return Sweep(true, "solve-triangular", "Solve op(A) X = B or X op(A) = B for a triangular A",
               {RcondOption("the type's epsilon"), VerifyOption()});
}

const bool kRegistered =
    AddComputation(MultiplyTriangularComputation) && AddComputation(SolveTriangularComputation);

}  // namespace
}  // namespace tilewise::cli
