// What plans and algorithms know of a rank's device, and the tunings that follow from it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/shape.h"

namespace tilewise {

// A back end reads these from its hardware. None is timed, so that layouts and panel widths are the
// same in every run; the timed figures are in `Rates`. The defaults describe a CPU.
struct DeviceProfile {
  // How many threads a kernel needs to fill the device. A CPU counts as one.
  Index lanes = 1;
  // Its memory is not the host's.
  bool own_memory = false;
  // It multiplies 8-bit integers and TensorFloat-32 much faster than float64.
  bool tensor_cores = false;
  // It has the kernels of worker/device/tensor_kernels.h, which reproducible products need.
  bool exact_products = true;

  // A size that was tuned twice: on one core, and on a card of 270,000 lanes. A device of middling
  // size gets a power of two halfway between.
  constexpr Index Tuned(Index small, Index large) const {
    if (lanes <= 1 << 15) return small;
    if (lanes > 1 << 17) return large;
    return Index{1} << (std::bit_width(static_cast<uint64_t>(small) * large) - 1) / 2;
  }
  // The narrowest panel whose products run at the full rate. Also the default block size.
  constexpr Index panel_width() const { return Tuned(256, 1024); }
  // The widest panel when nothing travels. It bounds the time between two chances to cancel.
  constexpr Index resting_panel_width() const { return Tuned(4096, 65536); }
  // The flops that a rank could do in the time it takes to receive one element.
  constexpr double flops_per_element() const { return static_cast<double>(Tuned(100, 4000)); }

  // What both devices have. The ranks of a pool must tune alike, even if their cards differ.
  constexpr DeviceProfile SharedWith(const DeviceProfile& other) const {
    return {std::min(lanes, other.lanes), own_memory, tensor_cores && other.tensor_cores,
            exact_products && other.exact_products};
  }

  friend bool operator==(const DeviceProfile&, const DeviceProfile&) = default;
};

}  // namespace tilewise
