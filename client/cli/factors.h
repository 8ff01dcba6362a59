// Options that the commands for triangular factors, QR and least squares share.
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

inline Option RcondOption(std::string_view usual) {
  return {"--rcond",
          absl::StrCat("Fail if the scaled condition number is above 1/X; ", usual, " by default"),
          "X"};
}

}  // namespace tilewise::cli
