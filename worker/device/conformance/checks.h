// The cases of each family of kernels.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "worker/device/conformance/conformance.h"
#include "worker/device/conformance/trial.h"

namespace tilewise::conformance {

struct Check {
  std::string kernel;
  // Makes well-conditioned operands of about the size 1, and calls the kernel. Its results must be
  // the only right ones.
  std::function<void(Trial&)> run;
  // The least depth that includes it.
  Depth depth = Depth::kFull;
  std::vector<ScalarType> types = {std::begin(kScalarTypes), std::end(kScalarTypes)};
};

inline std::vector<ScalarType> AllTypes() {
  return {std::begin(kStoredTypes), std::end(kStoredTypes)};
}

inline std::vector<ScalarType> RealTypes() { return {ScalarType::kFloat32, ScalarType::kFloat64}; }

// Real types take their real parts.
inline constexpr Coefficient kAlpha{-1.5, 0.5};
inline constexpr Coefficient kBeta{0.5, 1};

std::vector<Check> BlasChecks();
std::vector<Check> ElementChecks();
std::vector<Check> FactorChecks();
std::vector<Check> AccuracyChecks();
std::vector<Check> CyclicChecks();
std::vector<Check> IndexChecks();

}  // namespace tilewise::conformance
