// Compares a device's kernels with the CPU's, on the same seeded operands.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "worker/device/device.h"

namespace tilewise::conformance {

enum class Depth {
  kQuick,  // one small case of the kernels that most steps use
  kFull,
};

// Of one kernel on one element type.
struct Outcome {
  std::string kernel;
  ScalarType type = ScalarType::kFloat64;
  int cases = 0;
  // The largest difference from the CPU, in units of what rounding explains.
  double error = 0;
  // The first case that failed, and how. Empty if all passed.
  std::string failure;
};

// A kernel's wrong result or error is in its outcome. The call itself fails if the device's memory
// is short, or if `proceed`, which is told the progress from 0 to 1 before each kernel, fails.
absl::StatusOr<std::vector<Outcome>> CompareWithCpu(
    Device& device, Depth depth, absl::FunctionRef<absl::Status(double)> proceed);

}  // namespace tilewise::conformance
