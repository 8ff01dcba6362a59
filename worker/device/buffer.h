// Owned blocks of device or host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/view.h"

namespace tilewise {

// Frees the block of a Buffer that is dropped. Thread-safe.
class BlockReleaser {
 public:
  virtual void Release(std::byte* data, int64_t bytes) = 0;

 protected:
  ~BlockReleaser() = default;
};

// Move-only. It may be dropped on any thread, and must not outlive the device that made it.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::byte* data, int64_t size, BlockReleaser& releaser)
      : block_(data, {&releaser, size}) {}

  std::byte* data() const { return block_.get(); }
  int64_t size() const { return block_ ? block_.get_deleter().size : 0; }
  // A packed matrix at the start of the block.
  View view(ScalarType type, Shape shape) const { return View::Packed(data(), type, shape); }

 private:
  struct Return {
    void operator()(std::byte* data) const { releaser->Release(data, size); }

    BlockReleaser* releaser;
    int64_t size;
  };

  std::unique_ptr<std::byte, Return> block_{nullptr, Return{nullptr, 0}};
};

}  // namespace tilewise
