#include "worker/gpu_kinds.h"

#include <dlfcn.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace tilewise {
namespace {

// PCI's numbers for vendors, and for classes with their subclasses.
constexpr int kNvidia = 0x10de;
constexpr int kAmd = 0x1002;
constexpr int kIntel = 0x8086;
constexpr int kDesktopCard = 0x0300;
constexpr int k3dCard = 0x0302;
constexpr int kOtherCard = 0x0380;
constexpr int kAccelerator = 0x1200;

int ReadHex(const std::filesystem::path& file) {
  int number = 0;
  std::ifstream(file) >> std::hex >> number;
  return number;
}

DeviceKind KindOf(const std::filesystem::path& device) {
  const int type = ReadHex(device / "class") >> 8;
  const bool computes = type == k3dCard || type == kOtherCard || type == kAccelerator;
  if (!computes && type != kDesktopCard) return DeviceKind::kCpu;
  const int vendor = ReadHex(device / "vendor");
  if (vendor == kNvidia) return DeviceKind::kCuda;
  if (vendor == kAmd && computes) return DeviceKind::kHip;
  const bool built_in = device.filename().string().starts_with("0000:00:");
  return vendor == kIntel && computes && !built_in ? DeviceKind::kSycl : DeviceKind::kCpu;
}

// Much quicker than loading the CUDA libraries only to find that they have no driver.
bool HasNvidiaDriver() { return dlopen("libcuda.so.1", RTLD_LAZY) != nullptr; }

std::filesystem::path PluginPath(std::string_view name) {
  std::error_code ignored;
  const std::string variable = absl::StrCat("TILEWISE_", absl::AsciiStrToUpper(name), "_PLUGIN");
  if (const char* const chosen = std::getenv(variable.c_str())) {
    return std::filesystem::absolute(chosen, ignored);
  }
  return std::filesystem::read_symlink("/proc/self/exe", ignored)
      .replace_filename(absl::StrCat("libtilewise_", name, ".so"));
}

}  // namespace

bool HasHardware(DeviceKind kind, const std::filesystem::path& pci) {
  std::error_code ignored;
  for (const auto& device : std::filesystem::directory_iterator(pci, ignored)) {
    if (KindOf(device.path()) == kind) return true;
  }
  // WSL and some sandboxes show no PCI devices.
  return kind == DeviceKind::kCuda && HasNvidiaDriver();
}

absl::StatusOr<const GpuPlugin*> LoadPlugin(DeviceKind kind) {
  const std::string_view name = NameOf(kind);
  const auto missing = [&](const auto&... cause) {
    return absl::UnavailableError(
        absl::StrCat(absl::AsciiStrToUpper(name), " is not available: ", cause...));
  };
  const bool cuda = kind == DeviceKind::kCuda;
  if (cuda) {
    // The driver compiles the kernels for a card that is newer than the build, and drops what
    // does not fit in its cache. This is the largest size that it takes.
    setenv("CUDA_CACHE_MAXSIZE", "4294967296", /*overwrite=*/0);
    if (!HasNvidiaDriver()) return missing("no NVIDIA driver (", dlerror(), ")");
  }
  const std::filesystem::path path = PluginPath(name);
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
    return missing("there is no plug-in ", path.string(), "; `./dev build",
                   cuda ? "` makes it where it finds the CUDA toolkit"
                        : absl::StrCat(" ", name, "` makes it"));
  }
  void* const library = dlopen(path.c_str(), RTLD_NOW);
  if (library == nullptr) {
    return missing("cannot load ", path.string(), ": ", dlerror(),
                   "; install what is missing, or add its folder to LD_LIBRARY_PATH");
  }
  void* const entry = dlsym(library, "TilewiseGpuPlugin");
  if (entry == nullptr) return missing(path.string(), " is not a plug-in of Tilewise");
  return reinterpret_cast<decltype(&TilewiseGpuPlugin)>(entry)();
}

}  // namespace tilewise
