// One rank's piece of a panel of a .npy file, on the device and where the host can reach it.
#pragma once

#include <cstddef>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Used by one thread. It must not outlive its context.
class NpyStaging {
 public:
  using FileCall = absl::FunctionRef<absl::Status(std::span<std::byte>)>;

  explicit NpyStaging(Context& ctx) : ctx_(ctx) {}

  // None of these is collective: pass their results to Context::Agree.
  absl::Status Allocate(ScalarType type, const Distribution& pieces);
  absl::Status Fill(FileCall read);
  absl::Status Drain(FileCall write);

  const DistView& view() const { return piece_.view(); }

 private:
  std::span<std::byte> host() const;

  Context& ctx_;
  Scratch piece_;
  Buffer pinned_;
};

}  // namespace tilewise
