// `tilewise multiply`.
#include "client/cli/factors.h"
#include "client/cpp/blas.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

absl::StatusOr<std::vector<Step>> Steps(const Arguments& arguments, const Inputs& inputs) {
  MultiplyOptions options{.verify = arguments.Has("--verify"),
                          .reproducible = arguments.Has("--reproducible")};
  if (inputs.contains("--c")) options.c = inputs.at("--c");
  ASSIGN_OR_RETURN(options.alpha, arguments.Number("--alpha", 1));
  ASSIGN_OR_RETURN(options.beta, arguments.Number("--beta", 0));
  if (options.c && !arguments.Has("--beta")) {
    return absl::InvalidArgumentError("--c has no effect without --beta; give --beta 1 to add it");
  }
  if (!options.c && options.beta != 0.0) {
    return absl::InvalidArgumentError("--beta needs --c, the matrix that it scales");
  }
  return std::vector{MultiplyStep(inputs.at("A").After(ParseOp(arguments, "--op-a")),
                                  inputs.at("B").After(ParseOp(arguments, "--op-b")), options)};
}

Computation MultiplyComputation() {
  return {
      .name = "multiply",
      .help = "Compute alpha op(A) op(B) + beta C",
      .inputs = {MatrixOption("A", "The left factor", true),
                 MatrixOption("B", "The right factor", true), MatrixOption("--c", "The matrix C")},
      .outputs = {{MatrixOption("-o,--output", "Where the result goes", true)}},
      .coefficients = {{"--alpha", "Such as 2 or 1+2j; 1 by default", "X"},
                       {"--beta", "Scales C, and is required with --c", "X"}},
      .options = {OpOption("--op-a", "A"), OpOption("--op-b", "B"), VerifyOption(),
                  FlagOption("--reproducible", "Give the same bits on any pool and device")},
      .steps = Steps};
}

const bool kRegistered = AddComputation(MultiplyComputation);

}  // namespace
}  // namespace tilewise::cli
