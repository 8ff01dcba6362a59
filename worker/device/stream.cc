#include "worker/device/stream.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "worker/device/kernels.h"

namespace tilewise {

absl::Status Stream::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

void Stream::Fail(absl::Status error) {
  if (error.ok()) return;
  const std::lock_guard lock(mutex_);
  status_.Update(std::move(error));
}

bool Stream::Matches(const char* kernel, ScalarType type, Shape expected, ConstView view) {
  if (view.type == type && view.shape() == expected) return true;
  Fail(absl::InternalError(absl::StrFormat("%s: an operand is %s %s but must be %s %s", kernel,
                                           ToString(view.shape()), Name(view.type),
                                           ToString(expected), Name(type))));
  return false;
}

bool Stream::Admit(const char* kernel, ScalarType type, Shape expected, ConstView output) {
  return Matches(kernel, type, expected, output) && !output.empty() && status().ok();
}

void Stream::Transfer(ConstView from, View to) {
  if (!Admit("copy", from.type, from.shape(), to)) return;
  if (from.packed() && to.packed()) {
    transfers().CopyBytes(from.data, to.data, from.bytes());
  } else {
    transfers().CopyStrided(from, to);
  }
}

void Stream::CopyToDevice(const void* host, void* to, int64_t bytes) { Copy(host, to, bytes); }

void Stream::CopyToHost(const void* from, void* host, int64_t bytes) { Copy(from, host, bytes); }

void Stream::Copy(const void* from, void* to, int64_t bytes) {
  if (bytes > 0 && status().ok()) transfers().CopyBytes(from, to, bytes);
}

void Stream::CopyToDevice(ConstView host, View to) { Transfer(host, to); }

void Stream::CopyToHost(ConstView from, View host) { Transfer(from, host); }

void Stream::Memset(void* to, uint8_t value, int64_t bytes) {
  if (bytes > 0 && status().ok()) transfers().Memset(to, value, bytes);
}

}  // namespace tilewise
