// The calls that find, name and delete matrices.
#pragma once

#include "server/gateway.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

absl::StatusOr<v1::Matrix> GetMatrix(Gateway& gateway, const v1::GetMatrixRequest& request,
                                     UserCall& call);
absl::StatusOr<v1::ListMatricesResponse> ListMatrices(Gateway& gateway,
                                                      const v1::ListMatricesRequest& request,
                                                      UserCall& call);
absl::StatusOr<v1::Matrix> PersistMatrix(Gateway& gateway, const v1::PersistMatrixRequest& request,
                                         UserCall& call);
absl::Status DeleteMatrix(Gateway& gateway, const v1::DeleteMatrixRequest& request, UserCall& call);

// A pinned matrix takes its name between these two, which unlock while they wait for the disk. The
// first makes it durable. After the second, its name would survive a power cut.
absl::Status SaveForName(Gateway::Access& state, Matrix& matrix, const Call& call);
absl::Status RecordName(Gateway::Access& state, const Matrix& matrix);

}  // namespace tilewise::server
