// Limited-memory BFGS in compact form (Byrd, Nocedal and Schnabel, 1994). Collective. Each call
// makes one reduction on the device, whatever the number of pairs.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "worker/linalg/context.h"
#include "worker/linalg/cyclic/history.h"

namespace tilewise {

// Keeps the pair if sᵀy > ε·‖s‖·‖y‖, in place of the oldest once the ring is full. The state then
// tells whether it did. After an error that the pool survives, the history is as it was.
absl::Status PushPair(Context& ctx, const History& history, const Operand& s, const Operand& y,
                      int64_t expected_version);

// result = H·v, where H approximates the inverse Hessian and starts from γ·I. Never waits for the
// device. γ is sᵀy / yᵀy of the newest pair if absent.
absl::Status ApplyInverseHessian(Context& ctx, const History& history, std::optional<double> gamma,
                                 const Operand& v, const DistView& result);

// result = H⁻¹·v
absl::Status ApplyHessian(Context& ctx, const History& history, std::optional<double> gamma,
                          const Operand& v, const DistView& result);

}  // namespace tilewise
