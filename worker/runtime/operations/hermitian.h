// Reads the `triangle` field of the operations that take a Hermitian matrix.
#pragma once

#include <string_view>

#include "core/status_macros.h"
#include "tilewise/v1/solve.pb.h"
#include "worker/linalg/factor/structure.h"
#include "worker/linalg/finite.h"

namespace tilewise {

// A definite matrix has its largest entries on its diagonal, which saves a search for them.
enum class Definiteness { kDefinite, kAny };

// The triangle that the step names, or else the one that holds the entries. Collective.
inline absl::StatusOr<HermitianOperand> HermitianOf(
    Context& ctx, v1::HermitianPart part, const Operand& a, std::string_view name,
    Definiteness definiteness = Definiteness::kDefinite) {
  if (part != v1::HERMITIAN_PART_UNSPECIFIED) {
    return HermitianOperand{a, part == v1::HERMITIAN_PART_LOWER ? Uplo::kLower : Uplo::kUpper,
                            name};
  }
  if (definiteness == Definiteness::kDefinite) return AsHermitian(ctx, a, name);
  ASSIGN_OR_RETURN(const double largest, LargestFinite(ctx, a, name, "it must be finite"));
  return AsHermitian(ctx, a, name, largest);
}

}  // namespace tilewise
