// Brings an operand, panel by panel, to the ranks that need it.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "core/cost/panels.h"
#include "worker/linalg/transfer.h"

namespace tilewise {

// This rank's part of one panel is op(local).
struct Panel {
  Rect rect;  // in the operand's indices
  ConstView local;
  Op op = Op::kNone;
};

// Collective. The next panel travels while the current one is used. An operand that already has the
// wanted distribution is not copied, and a transposed one is not transposed.
class PanelStream {
 public:
  // `wanted` is a distribution of the operand after its op.
  PanelStream(Context& ctx, const Operand& operand, const Distribution& wanted, Cut cut,
              Index width);

  bool done() const { return first_ >= extent_; }
  // The share of the panels that have been handed out.
  double progress() const { return static_cast<double>(first_) / static_cast<double>(extent_); }
  // Sends the first panel on its way, so that it travels together with another stream's.
  absl::Status Prefetch();
  // The panel is valid until the next call.
  absl::StatusOr<Panel> Next();

 private:
  Rect NextRect() const;

  Context& ctx_;
  const Operand operand_;
  const Distribution wanted_;
  const Cut cut_;
  const Index width_;
  const Index extent_;
  const bool in_place_;
  Index first_ = 0;
  bool holds_next_ = false;  // so that this rank only sends it
  Scratch current_;
  Scratch next_;
  std::optional<Transfer> arriving_;
};

}  // namespace tilewise
