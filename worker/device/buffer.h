// Owned blocks of device or host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/view.h"

namespace tilewise {

// Takes back the blocks that it has lent. Thread-safe.
class Lender {
 public:
  virtual void Release(std::byte* data, int64_t bytes) = 0;

 protected:
  ~Lender() = default;
};

// Move-only. It may be dropped on any thread, and must not outlive the device that made it.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::byte* data, int64_t size, Lender& lender) : block_(data, {&lender, size}) {}

  std::byte* data() const { return block_.get(); }
  int64_t size() const { return block_ ? block_.get_deleter().size : 0; }
  // A packed matrix at the start of the block.
  View view(ScalarType type, Shape shape) const { return View::Packed(data(), type, shape); }

 private:
  struct Return {
    void operator()(std::byte* data) const { lender->Release(data, size); }

    Lender* lender;
    int64_t size;
  };

  std::unique_ptr<std::byte, Return> block_{nullptr, Return{nullptr, 0}};
};

}  // namespace tilewise
