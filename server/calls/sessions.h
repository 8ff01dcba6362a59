// The calls on sessions.
#pragma once

#include "server/gateway.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

absl::StatusOr<v1::Session> OpenSession(Gateway& gateway, const v1::OpenSessionRequest& request,
                                        UserCall& call);
absl::StatusOr<v1::Session> RenewSession(Gateway& gateway, const v1::RenewSessionRequest& request,
                                         UserCall& call);
absl::Status CloseSession(Gateway& gateway, const v1::CloseSessionRequest& request, UserCall& call);

}  // namespace tilewise::server
