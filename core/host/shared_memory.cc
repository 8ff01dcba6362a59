#include "core/host/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <random>

#include "absl/strings/str_cat.h"

namespace tilewise {
namespace {

// A handle is the descriptor's path under /proc, a space, and what that path links to. The link
// holds a random name, which tells the memory from whatever another host has at the same path.
std::string HandleOf(const std::string& path) {
  std::error_code ignored;
  return absl::StrCat(path, " ", std::filesystem::read_symlink(path, ignored).string());
}

}  // namespace

absl::StatusOr<std::unique_ptr<SharedMemory>> SharedMemory::Create(int64_t bytes) {
  std::random_device random;
  const std::string name = absl::StrCat("tilewise-", random(), "-", random());
  const int descriptor = memfd_create(name.c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (descriptor < 0 ||
      (fchmod(descriptor, 0600) == 0 && ftruncate(descriptor, bytes) == 0 &&
       fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)) {
    return Map(descriptor);
  }
  absl::Status failure = absl::ErrnoToStatus(errno, "cannot size shared memory");
  close(descriptor);
  return failure;
}

absl::StatusOr<std::unique_ptr<SharedMemory>> SharedMemory::Open(const std::string& handle) {
  const std::string path = handle.substr(0, handle.find(' '));
  if (HandleOf(path) != handle) return absl::NotFoundError("the shared memory is out of reach");
  return Map(open(path.c_str(), O_RDWR | O_CLOEXEC));
}

absl::StatusOr<std::unique_ptr<SharedMemory>> SharedMemory::Map(int descriptor) {
  if (descriptor < 0) return absl::ErrnoToStatus(errno, "cannot open shared memory");
  std::unique_ptr<SharedMemory> memory(new SharedMemory(descriptor));
  const auto size = static_cast<size_t>(lseek(descriptor, 0, SEEK_END));
  void* const data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (data == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map shared memory");
  memory->bytes_ = {static_cast<std::byte*>(data), size};
  return memory;
}

SharedMemory::~SharedMemory() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
  close(descriptor_);
}

std::string SharedMemory::handle() const {
  return HandleOf(absl::StrCat("/proc/", getpid(), "/fd/", descriptor_));
}

void CopyChunks(const absl::Cord& from, std::byte* to) {
  for (const std::string_view chunk : from.Chunks()) {
    std::memcpy(to, chunk.data(), chunk.size());
    to += chunk.size();
  }
}

}  // namespace tilewise
