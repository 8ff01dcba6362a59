#include "worker/comm/transport.h"

#include <vector>

#include "core/status_macros.h"
#include "worker/device/device.h"

namespace tilewise {

absl::Status Warm(Transport& transport, Device& device, Grid grid, int rank) {
  ASSIGN_OR_RETURN(const Buffer buffer, device.Allocate(grid.ranks() * int64_t{sizeof(double)}));
  const View slots = buffer.view(ScalarType::kFloat64, {grid.ranks(), 1});
  const View mine = slots.Rows(rank, 1);
  device.stream().Fill(0, slots);
  // One at a time, so that no call of the library waits behind a kernel that hangs.
  const auto finish = [&](Request request) -> absl::Status {
    RETURN_IF_ERROR(request.Wait());
    return device.stream().Synchronize();
  };
  for (const Group group : {Group::kWorld, Group::kRow, Group::kColumn}) {
    if (SizeOf(group, grid) == 1) continue;
    RETURN_IF_ERROR(finish(transport.Broadcast(group, 0, mine)));
    RETURN_IF_ERROR(finish(transport.Reduce(group, 0, mine)));
    RETURN_IF_ERROR(finish(transport.AllReduce(group, mine, Reduction::kSum)));
  }
  std::vector<Send> sends;
  std::vector<Receive> receives;
  for (int peer = 0; peer < grid.ranks(); ++peer) {
    if (peer == rank) continue;
    sends.push_back({peer, mine.data, mine.bytes()});
    receives.push_back({peer, slots.Rows(peer, 1).data, mine.bytes()});
  }
  return finish(transport.Exchange(sends, receives));
}

}  // namespace tilewise
