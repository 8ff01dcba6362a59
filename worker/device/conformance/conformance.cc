#include "worker/device/conformance/conformance.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/diagnosis/sizes.h"
#include "core/status_macros.h"
#include "worker/device/conformance/checks.h"
#include "worker/device/cpu/device.h"

namespace tilewise::conformance {
namespace {

constexpr int kFullCases = 12;
constexpr int64_t kQuickBytes = 1 << 20;
// In ε. It leaves room for any order of summation, and none for TensorFloat-32.
constexpr double kTolerance = 1024;

std::vector<Check> ChecksOf(Depth depth) {
  std::vector<Check> checks;
  for (const auto family :
       {ElementChecks, BlasChecks, FactorChecks, AccuracyChecks, CyclicChecks, IndexChecks}) {
    std::ranges::copy_if(family(), std::back_inserter(checks),
                         [&](const Check& check) { return check.depth <= depth; });
  }
  return checks;
}

// Infinite unless both are finite or they are the same.
double Difference(double found, double expected, double allowed) {
  if (found == expected || (std::isnan(found) && std::isnan(expected))) return 0;
  const double ratio = std::abs(found - expected) / allowed;
  return std::isnan(ratio) ? HUGE_VAL : ratio;
}

// Raises the outcome's error, and describes the first element that is wrong.
absl::Status Compare(const Result& found, const Result& expected, Outcome& outcome) {
  const auto epsilon = [](ScalarType type) { return IsFloating(type) ? Epsilon(type) : 0; };
  const double roundoff = IsFloating(found.type)
                              ? kTolerance * std::max(epsilon(found.type), epsilon(outcome.type))
                              : 0;
  for (Index at = 0; at < std::ssize(found.values); ++at) {
    const Coefficient x = found.values[at];
    const Coefficient y = expected.values[at];
    const double allowed = roundoff * std::max(1.0, std::abs(y));
    outcome.error = std::max({outcome.error, Difference(x.real(), y.real(), allowed),
                              Difference(x.imag(), y.imag(), allowed)});
    if (outcome.error <= 1) continue;
    const auto text = [&](Coefficient z) {
      return IsComplex(found.type) ? absl::StrFormat("%.17g%+.17gj", z.real(), z.imag())
                                   : absl::StrFormat("%.17g", z.real());
    };
    return absl::InternalError(absl::StrFormat("an element (%d, %d) is %s, but %s on the CPU",
                                               at % found.ld, at / found.ld, text(x), text(y)));
  }
  return absl::OkStatus();
}

// A stream, and the memory in which its trials' matrices lie.
struct Player {
  std::unique_ptr<Stream> stream;
  std::span<std::byte> memory;
};

absl::Status RunCase(const Check& check, const Player& cpu, Trial& trial, Outcome& outcome) {
  Trial reference(*cpu.stream, cpu.memory, outcome.type, outcome.cases++);
  check.run(trial);
  ASSIGN_OR_RETURN(const std::vector<Result> found, trial.Finish());
  check.run(reference);
  ASSIGN_OR_RETURN(const std::vector<Result> expected, reference.Finish());
  for (size_t i = 0; i < found.size(); ++i)
    RETURN_IF_ERROR(Compare(found[i], expected[i], outcome));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Outcome>> CompareWithCpu(
    Device& device, Depth depth, absl::FunctionRef<absl::Status(double)> proceed) {
  const int64_t bytes = depth == Depth::kFull ? kConformanceBytes : kQuickBytes;
  // A stream keeps its first error for good, so the checks have one of their own.
  Player tested;
  ASSIGN_OR_RETURN(tested.stream, device.NewStream());
  ASSIGN_OR_RETURN(const Buffer memory, device.Allocate(bytes, *tested.stream));
  ASSIGN_OR_RETURN(const Buffer host_memory, device.AllocatePinned(bytes));
  tested.memory = {memory.data(), static_cast<size_t>(bytes)};
  Player cpu{NewCpuStream(), {host_memory.data(), static_cast<size_t>(bytes)}};

  const std::vector<Check> checks = ChecksOf(depth);
  std::vector<Outcome> outcomes;
  for (size_t i = 0; i < checks.size(); ++i) {
    RETURN_IF_ERROR(proceed(static_cast<double>(i) / static_cast<double>(checks.size())));
    for (const ScalarType type : checks[i].types) {
      Outcome& outcome = outcomes.emplace_back(checks[i].kernel, type);
      while (outcome.cases < (depth == Depth::kFull ? kFullCases : 1) && outcome.failure.empty()) {
        Trial trial(*tested.stream, tested.memory, type, outcome.cases);
        const absl::Status status = RunCase(checks[i], cpu, trial, outcome);
        if (status.ok()) continue;
        outcome.failure = absl::StrFormat("with %s, %s", trial.choices(), status.message());
        if (outcome.error <= 1) outcome.error = HUGE_VAL;
        cpu.stream = NewCpuStream();
        ASSIGN_OR_RETURN(tested.stream, device.NewStream());
      }
    }
  }
  return outcomes;
}

}  // namespace tilewise::conformance
