// Receives matrices, checking every tile and that the tiles cover what was asked for.
#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/cpp/internal/handles.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::internal {

using Generation = std::optional<uint64_t>;

// Calls `read` with the matrix's generation, and again if the service recomputes it meanwhile.
absl::Status InOneGeneration(const Matrix& matrix,
                             absl::FunctionRef<absl::Status(Generation)> read);

// Fetches windows over parallel connections, and fetches a window again when its stream breaks.
// `out` has the matrix's shape and type.
absl::Status Download(const Matrix& matrix, MutableHostView out, ProgressMeter& meter,
                      Generation generation = std::nullopt);

// The `Run` call. Returns the finished job, and puts the outputs that it streamed in `downloads`.
// A job that names no output is run again if the connection to a durable service breaks.
absl::StatusOr<v1::Job> RunJob(SessionState& session, v1::SubmitRequest job,
                               std::vector<HostMatrix>& downloads);

}  // namespace tilewise::internal
