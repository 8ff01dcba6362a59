// The calls that upload a matrix.
#pragma once

#include "server/gateway.h"
#include "server/transfer/client_memory.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

absl::StatusOr<v1::Matrix> CreateMatrix(Gateway& gateway, const v1::CreateMatrixRequest& request,
                                        UserCall& call);
absl::StatusOr<v1::UploadTilesResponse> UploadTiles(Gateway& gateway,
                                                    Reader<internal::SharedUpload> read,
                                                    UserCall& call);
absl::Status UploadFromMemory(Gateway& gateway, const v1::LocalUpload& request,
                              ClientMemory& memory, NextTile next, UserCall& call);
absl::StatusOr<v1::GetMissingTilesResponse> GetMissingTiles(
    Gateway& gateway, const v1::GetMissingTilesRequest& request, UserCall& call);
absl::StatusOr<v1::Matrix> CommitMatrix(Gateway& gateway, const v1::CommitMatrixRequest& request,
                                        UserCall& call);

}  // namespace tilewise::server
