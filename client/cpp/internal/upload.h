// Sends a matrix over parallel connections, and resumes when one breaks.
#pragma once

#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "client/cpp/internal/handles.h"

namespace tilewise::internal {

// A rectangle of the matrix, of any size and type.
struct Block {
  Rect rect;
  HostView elements;
  // Null if the elements outlive the upload.
  std::shared_ptr<const void> owner;
};

// Gives disjoint blocks that cover the matrix, and then nothing. One thread calls it at a time.
using BlockSource = absl::FunctionRef<absl::StatusOr<std::optional<Block>>()>;

// Converts the elements to `type` as they go. A failure leaves no matrix.
absl::StatusOr<Matrix> Upload(const std::shared_ptr<SessionState>& session, ScalarType type,
                              Shape shape, const MatrixOptions& options, BlockSource source);
absl::StatusOr<Matrix> Upload(const std::shared_ptr<SessionState>& session, HostView source,
                              ScalarType type, const MatrixOptions& options);

}  // namespace tilewise::internal
