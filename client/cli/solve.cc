// `tilewise cholesky` and `tilewise solve`.
#include "client/cpp/solve.h"

#include "client/cli/factors.h"

namespace tilewise::cli {
namespace {

absl::StatusOr<std::vector<Step>> CholeskySteps(const Arguments& arguments, const Inputs& inputs) {
  return std::vector{
      CholeskyStep(inputs.at("A").After(ParseOp(arguments, "--op-a")),
                   {.verify = arguments.Has("--verify"), .triangle = ParseTriangle(arguments)})};
}

absl::StatusOr<std::vector<Step>> SolveSteps(const Arguments& arguments, const Inputs& inputs) {
  SolveOptions options{.positive_definite = arguments.Has("--positive-definite"),
                       .verify = arguments.Has("--verify"),
                       .triangle = ParseTriangle(arguments)};
  if (options.triangle && !options.positive_definite) {
    return absl::InvalidArgumentError(
        "--triangle needs --positive-definite; for a triangular A, use solve-triangular");
  }
  ASSIGN_OR_RETURN(options.rcond, arguments.Real("--rcond"));
  return std::vector{
      SolveStep(inputs.at("A").After(ParseOp(arguments, "--op-a")), inputs.at("B"), options)};
}

Computation CholeskyComputation() {
  return {.name = "cholesky",
          .help = "Factor a positive definite op(A) as L L^H",
          .inputs = {MatrixOption("A", "A Hermitian matrix, or one triangle of it", true)},
          .outputs = {{MatrixOption("-o,--output", "Where the lower triangular L goes", true)}},
          .options = {OpOption("--op-a", "A"), TriangleOption("op(A)"), VerifyOption()},
          .steps = CholeskySteps};
}

Computation SolveComputation() {
  return {.name = "solve",
          .help = "Solve op(A) X = B for a square A",
          .inputs = {MatrixOption("A", "A square matrix", true),
                     MatrixOption("B", "The right-hand sides", true)},
          .outputs = {{MatrixOption("-o,--output", "Where X goes", true)}},
          .options = {FlagOption("--positive-definite", "Use Cholesky, not LU"),
                      TriangleOption("op(A)"), OpOption("--op-a", "A"),
                      RcondOption("8 times the type's epsilon"), VerifyOption()},
          .steps = SolveSteps};
}

const bool kRegistered = AddComputation(CholeskyComputation) && AddComputation(SolveComputation);

}  // namespace
}  // namespace tilewise::cli
