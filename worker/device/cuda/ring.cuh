// A ring's window on the device.
#pragma once

#include "core/cyclic/ring.h"

namespace tilewise::gpu {

struct Window {
  explicit Window(const Ring& ring) : slots(ring.slots), first(ring.Slot(0)), count(ring.size()) {}

  __device__ Index Slot(Index position) const {
    const Index slot = first + position;
    return slot < slots ? slot : slot - slots;
  }

  Index slots;
  Index first;
  Index count;
};

}  // namespace tilewise::gpu
