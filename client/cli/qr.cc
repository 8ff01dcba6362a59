// `tilewise qr`, `tilewise apply-q` and `tilewise lstsq`.
#include "client/cli/factors.h"
#include "client/cpp/least_squares.h"

namespace tilewise::cli {
namespace {

absl::StatusOr<std::vector<Step>> QrSteps(const Arguments& arguments, const Inputs& inputs) {
  const bool forms_q = arguments.Has("--q");
  if (arguments.Has("--full") && !forms_q) {
    return absl::InvalidArgumentError("--full has no effect without --q");
  }
  const bool r_only = !forms_q && !arguments.Has("--reflectors") && !arguments.Has("--tau");
  std::vector steps{QrStep(inputs.at("A"), r_only, {.verify = arguments.Has("--verify")})};
  if (forms_q) steps.push_back(FormQStep(QrStepReflectors(0), arguments.Has("--full")));
  return steps;
}

absl::StatusOr<std::vector<Step>> ApplyQSteps(const Arguments& arguments, const Inputs& inputs) {
  return std::vector{ApplyQStep({inputs.at("REFLECTORS"), inputs.at("TAU")}, inputs.at("C"),
                                {ParseSide(arguments), arguments.Has("--adjoint")})};
}

absl::StatusOr<std::vector<Step>> LstsqSteps(const Arguments& arguments, const Inputs& inputs) {
  ASSIGN_OR_RETURN(const std::optional<double> damp, arguments.Real("--damp"));
  LstsqOptions options{.damp = damp.value_or(0),
                       .refine = arguments.Has("--refine"),
                       .verify = arguments.Has("--verify"),
                       .minimum_norm = arguments.Has("--minimum-norm"),
                       .singular_values = arguments.Has("--singular-values")};
  if (!options.minimum_norm && (options.singular_values || arguments.Has("--rank"))) {
    return absl::InvalidArgumentError("--rank and --singular-values need --minimum-norm");
  }
  ASSIGN_OR_RETURN(options.rcond, arguments.Real("--rcond"));
  std::optional<Operand> a = inputs.at("A");
  if (inputs.contains("--tau")) {
    if (options.refine) {
      return absl::InvalidArgumentError("--refine needs the matrix itself; leave --tau out");
    }
    options.factorization = {*std::exchange(a, std::nullopt), inputs.at("--tau")};
  }
  return std::vector{LstsqStep(a, inputs.at("B"), options)};
}

Computation QrComputation() {
  return {
      .name = "qr",
      .help = "Factor A = Q R",
      .inputs = {MatrixOption("A", "Any finite matrix", true)},
      .outputs = {{MatrixOption("-o,--output,--r", "Where R goes"), 0, 0},
                  {MatrixOption("--q", "Where Q goes"), 0, 1},
                  {MatrixOption("--reflectors", "Where the matrix of LAPACK's geqrf goes"), 1, 0},
                  {MatrixOption("--tau", "Where the reflectors' factors go"), 2, 0}},
      .options = {FlagOption("--full", "Make Q square"), VerifyOption()},
      .steps = QrSteps};
}

Computation ApplyQComputation() {
  return {.name = "apply-q",
          .help = "Multiply C by the Q of a QR factorization, without forming Q",
          .inputs = {MatrixOption("REFLECTORS", "From tilewise qr or LAPACK's geqrf", true),
                     MatrixOption("TAU", "The reflectors' factors", true),
                     MatrixOption("C", "The other operand", true)},
          .outputs = {{MatrixOption("-o,--output", "Where the result goes", true)}},
          .options = {SideOption("Q"), FlagOption("--adjoint", "Use Q's conjugate transpose")},
          .steps = ApplyQSteps};
}

Computation LstsqComputation() {
  return {
      .name = "lstsq",
      .help = "Find the shortest X that minimizes |A X - B|",
      .inputs = {MatrixOption("A", "The matrix, or with --tau its reflectors", true),
                 MatrixOption("B", "The right-hand sides, one in each column", true),
                 MatrixOption("--tau", "Reuse a factorization that has these factors")},
      .outputs = {{MatrixOption("-o,--output", "Where X goes", true), 0},
                  {MatrixOption("--residual-norms", "Where each column's |A X - B| goes"), 1},
                  {MatrixOption("--condition", "Where the condition estimate goes"), 2},
                  {MatrixOption("--rank", "Where A's rank goes"), 3},
                  {MatrixOption("--singular-values", "Where A's singular values go"), 4}},
      .options = {{"--damp", "Minimize |A X - B|^2 + D^2 |X|^2 instead", "D"},
                  RcondOption("32 times the type's epsilon"),
                  FlagOption(
                      "--minimum-norm",
                      "Take any rank: singular values up to rcond times the largest count as 0"),
                  FlagOption("--refine", "Correct X with residuals in twice the precision"),
                  VerifyOption()},
      .steps = LstsqSteps};
}

const bool kRegistered = AddComputation(QrComputation) && AddComputation(ApplyQComputation) &&
                         AddComputation(LstsqComputation);

}  // namespace
}  // namespace tilewise::cli
