// `tilewise cholesky` and `tilewise solve`.
#include "client/cpp/solve.h"

#include "client/cli/factors.h"

namespace tilewise::cli {
namespace {

absl::StatusOr<std::vector<Step>> CholeskySteps(const Arguments& arguments, const Inputs& inputs) {
  return std::vector{CholeskyStep(inputs.at("A").After(ParseOp(arguments, "--op-a")),
                                  {.verify = arguments.Has("--verify")})};
}

absl::StatusOr<std::vector<Step>> SolveSteps(const Arguments& arguments, const Inputs& inputs) {
  SolveOptions options{.positive_definite = arguments.Has("--positive-definite"),
                       .verify = arguments.Has("--verify")};
  ASSIGN_OR_RETURN(options.rcond, ParseReal(arguments, "--rcond"));
  return std::vector{
      SolveStep(inputs.at("A").After(ParseOp(arguments, "--op-a")), inputs.at("B"), options)};
}

}  // namespace

Computation CholeskyComputation() {
  return {.name = "cholesky",
          .help = "Factor a positive definite op(A) as L L^H",
          .inputs = {MatrixOption("A", "A square matrix; op(A)'s lower triangle is read", true)},
          .outputs = {{MatrixOption("-o,--output", "Where the lower triangular L goes", true)}},
          .options = {OpOption("--op-a", "A"), VerifyOption()},
          .steps = CholeskySteps};
}

Computation SolveComputation() {
  return {.name = "solve",
          .help = "Solve op(A) X = B for a square A",
          .inputs = {MatrixOption("A", "A square matrix", true),
                     MatrixOption("B", "The right-hand sides", true)},
          .outputs = {{MatrixOption("-o,--output", "Where X goes", true)}},
          .options = {FlagOption("--positive-definite", "Use Cholesky on op(A)'s lower triangle"),
                      OpOption("--op-a", "A"), RcondOption("the type's epsilon"), VerifyOption()},
          .steps = SolveSteps};
}

}  // namespace tilewise::cli
