// The calls that describe the pool and its data root.
#pragma once

#include "server/gateway.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

absl::StatusOr<v1::Pool> GetPool(Gateway& gateway, const v1::GetPoolRequest& request,
                                 UserCall& call);
absl::StatusOr<v1::LoadNpy> InspectFiles(Gateway& gateway, const v1::InspectFilesRequest& request,
                                         UserCall& call);

}  // namespace tilewise::server
