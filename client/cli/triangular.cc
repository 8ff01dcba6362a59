// `tilewise multiply-triangular` and `tilewise solve-triangular`.
#include "client/cpp/triangular.h"

#include "client/cli/factors.h"

namespace tilewise::cli {
namespace {

absl::StatusOr<std::vector<Step>> Steps(bool solve, const Arguments& arguments,
                                        const Inputs& inputs) {
  TriangularOptions options{.diag = arguments.Has("--unit-diagonal") ? Diag::kUnit : Diag::kNonUnit,
                            .side = ParseSide(arguments),
                            .verify = arguments.Has("--verify")};
  ASSIGN_OR_RETURN(options.alpha, arguments.Number("--alpha", 1));
  // As in BLAS, --lower speaks of the matrix as it is stored.
  const Op op = ParseOp(arguments, "--op-a");
  options.uplo = arguments.Has("--lower") == (op == Op::kNone) ? Uplo::kLower : Uplo::kUpper;
  const Operand a = inputs.at("A").After(op);
  if (!solve) return std::vector{MultiplyTriangularStep(a, inputs.at("B"), options)};
  ASSIGN_OR_RETURN(const std::optional<double> rcond, ParseReal(arguments, "--rcond"));
  return std::vector{SolveTriangularStep(a, inputs.at("B"), options, rcond)};
}

Computation Sweep(bool solve, std::string name, std::string help, const Options& more) {
  return {.name = std::move(name),
          .help = std::move(help),
          .inputs = {MatrixOption("A", "A square matrix, of which one triangle is read", true),
                     MatrixOption("B", "The other operand", true)},
          .outputs = {{MatrixOption("-o,--output", "Where the result goes", true)}},
          .coefficients = {{"--alpha", "Scales the result; 1 by default", "X"}},
          .options = Join({{FlagOption("--lower", "Read A's lower triangle, not its upper"),
                            FlagOption("--unit-diagonal", "Take A's diagonal as ones"),
                            SideOption("A"), OpOption("--op-a", "A")},
                           more}),
          .steps = std::bind_front(Steps, solve)};
}

}  // namespace

Computation MultiplyTriangularComputation() {
  return Sweep(false, "multiply-triangular", "Compute op(A) B or B op(A) for a triangular A", {});
}

Computation SolveTriangularComputation() {
  return Sweep(true, "solve-triangular", "Solve op(A) X = B or X op(A) = B for a triangular A",
               {RcondOption("the type's epsilon"), VerifyOption()});
}

}  // namespace tilewise::cli
