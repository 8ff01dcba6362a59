// Copies packed blocks, in either element order, between the host and a device.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "worker/device/device.h"

namespace tilewise {

// What takes packed elements in this order to a column-major matrix, and back.
inline Op Turn(Order order) { return order == Order::kRowMajor ? Op::kTranspose : Op::kNone; }

// Transposes on the device, through a buffer that grows to the largest block. Each call returns
// when its copy has ended. Used by one thread.
class BlockCopier {
 public:
  BlockCopier(Device& device, Stream& stream) : device_(device), stream_(stream) {}

  absl::Status ToDevice(const void* host, Order order, View to);
  absl::Status ToHost(ConstView from, Order order, void* host);

 private:
  absl::StatusOr<View> Turntable(ConstView like);

  Device& device_;
  Stream& stream_;
  Buffer turntable_;
};

}  // namespace tilewise
