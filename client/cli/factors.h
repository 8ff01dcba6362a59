// Options that the commands for triangular factors, QR and least squares share.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/computation.h"
#include "core/status_macros.h"

namespace tilewise::cli {

inline Option MatrixOption(std::string names, std::string help, bool required = false) {
  return {std::move(names), std::move(help), "FILE|@NAME", required};
}

inline Option FlagOption(std::string name, std::string help) {
  return {.names = std::move(name), .help = std::move(help), .kind = Option::Kind::kFlag};
}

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

inline absl::StatusOr<std::optional<double>> ParseReal(const Arguments& arguments,
                                                       const std::string& key) {
  if (!arguments.Has(key)) return std::nullopt;
  ASSIGN_OR_RETURN(const Coefficient value, arguments.Number(key, 0));
  if (value.imag() == 0) return value.real();
  return absl::InvalidArgumentError(
      absl::StrCat(key, " is ", arguments.Text(key), "; it must be a real number"));
}

}  // namespace tilewise::cli
