// Gives each page of a file that several ranks write to one of them. Pure.
//
// An NFS client widens a write to whole pages of its own cache, so two hosts that write parts of
// one page can undo each other's bytes. Locks would prevent that, but not every mount has them.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/shape.h"

namespace tilewise {

// A page is written by the rank that has its first byte. Rank 0 writes the start of the file.
class PageWriters {
 public:
  // A multiple of the page size of x86, ARM and POWER hosts.
  static constexpr int64_t kPageBytes = 64 << 10;

  // The start of a piece, as far as it lies in a page that has begun already.
  struct Head {
    int64_t bytes = 0;
    int writer = 0;
  };

  // Takes the pieces in the file's order, with no gaps. `rank` itself writes what follows the head.
  Head Next(int rank, int64_t offset, int64_t bytes) {
    const Head head{std::min(bytes, CeilDiv(offset, kPageBytes) * kPageBytes - offset), writer_};
    if (head.bytes < bytes) writer_ = rank;
    return head;
  }

 private:
  int writer_ = 0;
};

}  // namespace tilewise
