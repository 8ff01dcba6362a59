// Brings a panel of reflectors to the ranks that use it, in the background.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "worker/linalg/householder/block_reflector.h"
#include "worker/linalg/transfer.h"

namespace tilewise {

// Collective. A panel that is already where it is wanted is not copied, so its source must outlive
// this object.
class ReflectorPanel {
 public:
  // `source` starts on the diagonal and is stored as by geqrf. Each rank gets all columns of its
  // part of `rows`.
  static absl::StatusOr<ReflectorPanel> Start(Context& ctx, const Operand& source,
                                              const Axis& rows);
  absl::Status Finish();

  // After Finish(): the panel as it was stored, and its V.
  const ConstDistView& stored() const { return stored_; }
  BlockVectors vectors() const;

 private:
  ReflectorPanel(Context& ctx, const Operand& source)
      : ctx_(&ctx), stored_(source.matrix), op_(source.op) {}

  Context* ctx_;
  ConstDistView stored_;
  Op op_;
  Scratch storage_;
  Scratch head_;
  // Last, so that it ends before the memory that it uses is freed.
  std::optional<Transfer> arriving_;
};

}  // namespace tilewise
