// The call that takes a batch of steps and answers with a small result.
#pragma once

#include "server/gateway.h"
#include "tilewise/v1/batch.pb.h"

namespace tilewise::server {

// Serves one request of a stream of batches. Fails only if the stream should end, because the call
// has ended or the service is stopping. The request may then be sent again.
absl::StatusOr<v1::RunBatchesResponse> RunBatch(Gateway& gateway, v1::RunBatchesRequest request,
                                                UserCall& call);

}  // namespace tilewise::server
