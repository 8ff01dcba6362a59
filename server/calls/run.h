// The call that submits a job, follows it and streams its results.
#pragma once

#include "server/gateway.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

absl::Status Run(Gateway& gateway, const v1::RunRequest& request, Writer<v1::RunResponse> write,
                 UserCall& call);

}  // namespace tilewise::server
