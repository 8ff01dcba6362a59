// Options that the commands for factorizations and solvers share.
#pragma once

#include "absl/strings/str_cat.h"
#include "client/cli/computation.h"
#include "core/status_macros.h"

namespace tilewise::cli {

inline Option VerifyOption() {
  return FlagOption("--verify", "Test the result with random probes, and fail if it is wrong");
}

inline Option SideOption(std::string_view matrix) {
  return {.names = "--side",
          .help = absl::StrCat("The side that ", matrix, " is on; left by default"),
          .choices = {"left", "right"}};
}

inline Side ParseSide(const Arguments& arguments) {
  return arguments.Text("--side") == "right" ? Side::kRight : Side::kLeft;
}

inline Option TriangleOption(std::string_view matrix) {
  return {.names = "--triangle",
          .help = absl::StrCat("Read only this triangle of ", matrix,
                               ", which then need not be Hermitian"),
          .choices = {"lower", "upper"}};
}

inline std::optional<Uplo> ParseTriangle(const Arguments& arguments) {
  if (!arguments.Has("--triangle")) return std::nullopt;
  return arguments.Text("--triangle") == "lower" ? Uplo::kLower : Uplo::kUpper;
}

inline Option RcondOption(std::string_view usual) {
  return {"--rcond",
          absl::StrCat("Fail if the scaled condition number is above 1/X; ", usual, " by default"),
          "X"};
}

}  // namespace tilewise::cli
