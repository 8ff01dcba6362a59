#include "worker/device/conformance/self_test.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/host/secrets.h"
#include "core/host/user_folder.h"
#include "core/link/link.h"
#include "core/status_macros.h"
#include "worker/device/conformance/conformance.h"

namespace tilewise::conformance {
namespace {

namespace fs = std::filesystem;

std::string Identity(const DeviceInfo& info) {
  return absl::StrCat("Tilewise ", kVersion, " on ", info.kind.substr(0, info.kind.find(':')), ", ",
                      info.name, ", ", info.driver, ", ", absl::StrJoin(info.libraries, ", "),
                      "\n");
}

// Absent if the account has no cache folder.
std::optional<fs::path> NoteOfPass(const std::string& identity) {
  const std::optional<fs::path> cache = UserFolder("XDG_CACHE_HOME", ".cache");
  if (!cache) return std::nullopt;
  return *cache / "self-test" / absl::BytesToHexString(Digest(identity).substr(0, 12));
}

}  // namespace

absl::Status SelfTest(Device& device) {
  if (device.host_accessible()) return absl::OkStatus();
  const DeviceInfo& info = device.info();
  const std::string identity = Identity(info);
  const std::optional<fs::path> note = NoteOfPass(identity);
  std::error_code ignored;
  if (note && fs::exists(*note, ignored)) return absl::OkStatus();

  const absl::StatusOr<std::vector<Outcome>> outcomes =
      CompareWithCpu(device, Depth::kQuick, [](double) { return absl::OkStatus(); });
  if (!outcomes.ok()) {
    return {outcomes.status().code(), absl::StrCat("the self-test of ", info.kind,
                                                   " cannot run: ", outcomes.status().message())};
  }
  const auto failed = [](const Outcome& outcome) { return !outcome.failure.empty(); };
  if (const auto first = std::ranges::find_if(*outcomes, failed); first != outcomes->end()) {
    return absl::FailedPreconditionError(absl::StrCat(
        info.kind, " (", info.name, ") failed ", std::ranges::count_if(*outcomes, failed), " of ",
        outcomes->size(), " checks of its self-test, so it cannot be trusted. The first is ",
        first->kernel, " on ", Name(first->type), ": ", first->failure,
        ". Try another driver or card, or --device cpu"));
  }
  // A note that cannot be written only costs the next start another test.
  if (note) {
    fs::create_directories(note->parent_path(), ignored);
    std::ofstream(*note) << identity;
  }
  return absl::OkStatus();
}

}  // namespace tilewise::conformance
