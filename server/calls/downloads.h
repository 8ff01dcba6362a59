// Sends matrices to clients.
#pragma once

#include "server/gateway.h"
#include "server/transfer/client_memory.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

absl::Status DownloadTiles(Gateway& gateway, const v1::DownloadTilesRequest& request,
                           Writer<internal::SharedDownload> write, UserCall& call);
absl::Status DownloadToMemory(Gateway& gateway, const v1::LocalDownload& request,
                              ClientMemory& memory, NextTile next, UserCall& call);

// `ReadTiles` that goes on after the loss of the pool, unless the generation has changed.
absl::Status SendTiles(Gateway& gateway, Resident matrix, Rect window, Order order, Call& call,
                       SharedTile& tile, std::optional<uint64_t> generation,
                       absl::FunctionRef<bool(uint64_t generation)> send);

}  // namespace tilewise::server
