#include "server/calls/pool.h"

#include "core/files/data_root.h"
#include "server/calls/quota.h"

namespace tilewise::server {

absl::StatusOr<v1::Pool> GetPool(Gateway& gateway, const v1::GetPoolRequest&, UserCall& call) {
  const Gateway::Access state(gateway);
  v1::Pool pool = state->DescribePool();
  pool.set_data_root(gateway.DataFolder(call.owner()));
  pool.set_matrices(state->catalogue.size(call.owner()));
  pool.set_active_jobs(state->jobs.queue().jobs(call.owner()));
  pool.set_bytes_uploaded(call.user().bytes_uploaded);
  pool.set_bytes_downloaded(call.user().bytes_downloaded);
  if (!call.owner().empty()) pool.set_reserved_bytes_per_rank(QuotaUsed(state, call.owner()));
  return pool;
}

absl::StatusOr<v1::LoadNpy> InspectFiles(Gateway& gateway, const v1::InspectFilesRequest& request,
                                         UserCall& call) {
  return InspectNpyFiles(gateway.DataFolder(call.owner()), request.pattern());
}

}  // namespace tilewise::server
