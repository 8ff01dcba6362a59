// Receives matrices, checking every tile and that the tiles cover what was asked for.
#pragma once

#include <vector>

#include "client/cpp/internal/handles.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::internal {

// Fetches windows over parallel connections, and fetches a window again when its stream breaks.
// `out` has the matrix's shape and type.
absl::Status Download(const Matrix& matrix, MutableHostView out, ProgressMeter& meter);

// The `Run` call. Returns the finished job, and puts the outputs that it streamed in `downloads`.
absl::StatusOr<v1::Job> RunJob(SessionState& session, v1::SubmitRequest job,
                               std::vector<HostMatrix>& downloads);

}  // namespace tilewise::internal
