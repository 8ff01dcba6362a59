// What the gateway claims on its host: an address, folders and files.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tilewise::server {

inline constexpr std::string_view kUnixScheme = "unix:";
inline constexpr std::string_view kAbstractScheme = "unix-abstract:";

bool IsUnixAddress(std::string_view address);
// Whether only this host can reach a checked address.
bool IsLocalAddress(const std::string& address);
std::string HostName();

// The address to bind for `--listen`. Refuses one beyond loopback unless `may_be_public`.
absl::StatusOr<std::string> CheckListenAddress(const std::string& address, bool may_be_public);

// The address to bind for `flag`, which takes HOST:PORT.
absl::StatusOr<std::string> CheckTcpAddress(std::string_view flag, const std::string& address);

// `address` with the port that was bound.
std::string BoundAddress(const std::string& address, int port);

// Makes those of a folder and its parents that are missing, for this account alone. False with
// errno set if it cannot.
bool MakePrivateFolders(const std::filesystem::path& folder);

// A descriptor that holds the lock on a folder, or -1 with errno set.
int LockFolder(const std::string& folder);

// A reader sees the whole text or no file.
absl::Status WriteFileAtomically(const std::string& path, const std::string& text);

// A private temporary folder, removed with its contents. One that a killed gateway left behind is
// removed by the next.
class ScratchFolder {
 public:
  static absl::StatusOr<std::unique_ptr<ScratchFolder>> Make();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }

 private:
  ScratchFolder(std::string path, int lock) : path_(std::move(path)), lock_(lock) {}

  std::string path_;
  int lock_;
};

}  // namespace tilewise::server
