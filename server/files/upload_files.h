// Reads the matrix files that a client sends, so that a client needs no parser of its own.
#pragma once

#include "absl/status/statusor.h"
#include "server/auth/users.h"
#include "server/gateway.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

// Serves one `UploadFiles` call. A failure leaves no matrix, and the name as it was. Thread-safe:
// the calls of a process take turns, which bounds their memory and descriptors.
absl::StatusOr<v1::UploadFilesResponse> UploadFiles(Gateway& gateway,
                                                    Reader<v1::UploadFilesRequest> read,
                                                    UserCall& call);

}  // namespace tilewise::server
