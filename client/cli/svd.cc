// `tilewise svd`.
#include "client/cpp/svd.h"

#include "client/cli/factors.h"

namespace tilewise::cli {
namespace {

absl::StatusOr<std::vector<Step>> Steps(const Arguments& arguments, const Inputs& inputs) {
  if (!arguments.Has("--rank")) {
    for (const char* const key :
         {"--oversampling", "--power-iterations", "--tolerance", "--seed"}) {
      if (!arguments.Has(key)) continue;
      return absl::InvalidArgumentError(absl::StrCat(key, " has no effect without --rank"));
    }
    return std::vector{
        SvdStep(inputs.at("A"), !arguments.Has("--u") && !arguments.Has("--vh"),
                {.full_matrices = arguments.Has("--full"), .verify = arguments.Has("--verify")})};
  }
  for (const char* const key : {"--full", "--verify"}) {
    if (!arguments.Has(key)) continue;
    return absl::InvalidArgumentError(absl::StrCat(key, " is for the whole SVD; leave --rank out"));
  }
  ASSIGN_OR_RETURN(const int64_t rank, arguments.Integer("--rank", 0, 1));
  TruncatedSvdOptions options;
  ASSIGN_OR_RETURN(options.seed, arguments.Integer("--seed", 0));
  ASSIGN_OR_RETURN(options.tolerance, arguments.Real("--tolerance"));
  if (arguments.Has("--oversampling")) {
    ASSIGN_OR_RETURN(options.oversampling, arguments.Integer("--oversampling", 0));
  }
  if (arguments.Has("--power-iterations")) {
    ASSIGN_OR_RETURN(options.power_iterations,
                     arguments.Integer("--power-iterations", 0, 0, INT32_MAX));
  }
  return std::vector{TruncatedSvdStep(inputs.at("A"), rank, options)};
}

Computation SvdComputation() {
  return {.name = "svd",
          .help = "Decompose A = U diag(S) VH, or with --rank find its leading part",
          .inputs = {MatrixOption("A", "A finite matrix", true)},
          .outputs = {{MatrixOption("-o,--output,--s", "Where the singular values go"), 0},
                      {MatrixOption("--u", "Where U goes"), 1},
                      {MatrixOption("--vh", "Where V's conjugate transpose goes"), 2}},
          .options = {FlagOption("--full", "Make U and VH square"),
                      VerifyOption(),
                      {"--rank", "Find only the first K triplets, from a random sketch", "K"},
                      {"--tolerance", "The most that |A v - s u| / s may be; 1e-4 by default", "X"},
                      {"--oversampling", "More columns for the sketch; 10 by default", "P"},
                      {"--power-iterations", "Make so many passes instead, and test nothing", "Q"},
                      {"--seed", "Of the sketch; 0 by default", "N"}},
          .steps = Steps};
}

const bool kRegistered = AddComputation(SvdComputation);

}  // namespace
}  // namespace tilewise::cli
