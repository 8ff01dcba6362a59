// Moves a matrix from one distribution to another, in the background.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Collective. Each element goes straight from a rank that has it to the ranks that need it. Both
// matrices have one shape and type, and stay untouched until Finish().
class Transfer {
 public:
  // to = from
  static absl::StatusOr<Transfer> StartCopy(Context& ctx, const ConstDistView& from,
                                            const DistView& to);
  // to += from
  static absl::StatusOr<Transfer> StartAdd(Context& ctx, const ConstDistView& from,
                                           const DistView& to);
  // to += the sum of the copies of `partial`, which differ from rank to rank and are overwritten.
  static absl::StatusOr<Transfer> StartSum(Context& ctx, const DistView& partial,
                                           const DistView& to);

  absl::Status Finish();

 private:
  enum class Mode { kCopy, kAdd, kSum };

  // Elements that Finish() puts in their place.
  struct Piece {
    ConstView source;
    std::vector<Run> rows;
    std::vector<Run> cols;
  };

  Transfer(Context& ctx, Mode mode, View to) : ctx_(&ctx), mode_(mode), to_(to) {}
  static absl::StatusOr<Transfer> Start(Context& ctx, Mode mode, const ConstDistView& from,
                                        const DistView& to);
  bool Talks(const Distribution& from, int peer) const;
  absl::StatusOr<std::vector<Send>> Pack(const ConstDistView& from, const Distribution& to);
  absl::StatusOr<std::vector<Receive>> Expect(const ConstDistView& from, const Distribution& to);
  absl::StatusOr<View> Stage(Shape shape);

  Context* ctx_;
  Mode mode_;
  View to_;
  std::vector<Scratch> staging_;
  std::vector<Piece> pieces_;
  // Last, so that it ends before the memory that it uses is freed.
  std::optional<Request> request_;
};

// to = from, at once.
absl::Status Redistribute(Context& ctx, const ConstDistView& from, const DistView& to);

}  // namespace tilewise
