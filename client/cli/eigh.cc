// `tilewise eigh`.
#include "client/cpp/eigh.h"

#include "absl/strings/numbers.h"
#include "client/cli/factors.h"

namespace tilewise::cli {
namespace {

// FIRST:STOP, of which either may be left out. The service checks the range.
absl::StatusOr<EighOptions::Subset> ParseSubset(std::string_view text, Index order) {
  EighOptions::Subset subset{0, order};
  const auto read = [](std::string_view part, Index& position) {
    return part.empty() || absl::SimpleAtoi(part, &position);
  };
  const size_t colon = text.find(':');
  if (colon != std::string_view::npos && read(text.substr(0, colon), subset.first) &&
      read(text.substr(colon + 1), subset.stop)) {
    return subset;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "--subset is '", text, "' but must be FIRST:STOP, such as 0:100 for the lowest hundred"));
}

absl::StatusOr<std::vector<Step>> Steps(const Arguments& arguments, const Inputs& inputs) {
  const Operand& a = inputs.at("A");
  EighOptions options{.triangle = ParseTriangle(arguments), .verify = arguments.Has("--verify")};
  if (inputs.contains("--b")) options.b = inputs.at("--b");
  if (inputs.contains("--cholesky")) options.cholesky = inputs.at("--cholesky");
  if (arguments.Has("--subset")) {
    ASSIGN_OR_RETURN(options.subset,
                     ParseSubset(arguments.Text("--subset"), a.shape().value_or(Shape{}).rows));
  }
  if (arguments.Has("--method")) {
    using enum EighOptions::Method;
    options.method = arguments.Text("--method") == "direct" ? kDirect : kTwoStage;
  }
  return std::vector{EighStep(a, options, /*values_only=*/!arguments.Has("--vectors"))};
}

Computation EighComputation() {
  return {
      .name = "eigh",
      .help = "Solve A V = B V diag(W) for a Hermitian A",
      .inputs = {MatrixOption("A", "A Hermitian matrix, or one triangle of it", true),
                 MatrixOption("--b", "A positive definite B; the identity by default"),
                 MatrixOption("--cholesky", "In place of --b: its factor from `cholesky`")},
      .outputs = {{MatrixOption("-o,--output,--values", "Where the ascending eigenvalues go"), 0},
                  {MatrixOption("--vectors", "Where the eigenvectors go, as columns"), 1}},
      .options = {{"--subset", "Only these eigenpairs, counted from 0 and without STOP",
                   "FIRST:STOP"},
                  TriangleOption("A and of B"),
                  {.names = "--method",
                   .help = "Override the plan's choice",
                   .choices = {"two-stage", "direct"}},
                  VerifyOption()},
      .steps = Steps};
}

const bool kRegistered = AddComputation(EighComputation);

}  // namespace
}  // namespace tilewise::cli
