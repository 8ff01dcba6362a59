// Converts a device's profile to its message, and back.
#pragma once

#include "core/cost/device_profile.h"
#include "tilewise/internal/link.pb.h"

namespace tilewise {

inline DeviceProfile FromProto(const internal::DeviceProfile& message) {
  return {message.lanes(), message.own_memory(), message.tensor_cores(), message.exact_products()};
}

inline internal::DeviceProfile ToProto(const DeviceProfile& profile) {
  internal::DeviceProfile message;
  message.set_lanes(profile.lanes);
  message.set_own_memory(profile.own_memory);
  message.set_tensor_cores(profile.tensor_cores);
  message.set_exact_products(profile.exact_products);
  return message;
}

}  // namespace tilewise
