// The kinds of GPU: whether a host has one, and the plug-in that drives it.
#pragma once

#include <array>
#include <filesystem>

#include "absl/status/statusor.h"
#include "worker/backend.h"
#include "worker/backend_plugin.h"

namespace tilewise {

// In the order in which `--device auto` tries them.
inline constexpr std::array kGpuKinds = {DeviceKind::kCuda, DeviceKind::kHip, DeviceKind::kSycl};

// Whether this host has such a GPU, usable or not. Graphics built into a processor do not count,
// nor do AMD's and Intel's desktop cards.
bool HasHardware(DeviceKind kind, const std::filesystem::path& pci = "/sys/bus/pci/devices");

// UNAVAILABLE, naming the driver, plug-in or library that is missing.
absl::StatusOr<const GpuPlugin*> LoadPlugin(DeviceKind kind);

}  // namespace tilewise
