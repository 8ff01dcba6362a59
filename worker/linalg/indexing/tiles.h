// What the indexing algorithms share: a walk over tiles, and small exchanges. Collective.
#pragma once

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/indexing/tiling.h"
#include "worker/device/index_kernels.h"
#include "worker/linalg/context.h"

namespace tilewise::indexing {

// Visits the tiles of a matrix, with a chance to cancel between them. It finishes one panel of the
// `outer` cut before it begins the next.
absl::Status ForEachTile(Context& ctx, Shape shape, Shape tile, Cut outer,
                         absl::FunctionRef<absl::Status(Rect)> visit);

// Has `make` write this rank's part of a matrix in the distribution `where`, and sets `to` to it.
absl::Status Produce(Context& ctx, const Distribution& where, const DistView& to,
                     absl::FunctionRef<absl::Status(View)> make);

// Sets the vector `to` to the ranks' packed vectors of these lengths, one after another.
absl::Status Join(Context& ctx, ConstView mine, std::span<const Index> lengths, const DistView& to);

// Every rank's numbers, one rank after another. All have as many.
absl::StatusOr<std::vector<Index>> ShareNumbers(Context& ctx, std::span<const Index> mine);

// These are not collective. Waits for the device, and reads packed int64.
absl::StatusOr<std::vector<Index>> ReadNumbers(Context& ctx, ConstView numbers);

inline absl::StatusOr<Scratch> AllocateNumbers(Context& ctx, Index count) {
  return ctx.Allocate(ScalarType::kInt64, Shape{count, 1});
}
inline absl::StatusOr<Scratch> AllocateBytes(Context& ctx, int64_t bytes) {
  return ctx.Allocate(ScalarType::kBool, Shape{bytes, 1});
}

// The transpose of an operand, without its conjugation.
inline Operand Turned(const Operand& a) {
  return {a.matrix, a.op == Op::kNone ? Op::kTranspose : Op::kNone};
}

}  // namespace tilewise::indexing
