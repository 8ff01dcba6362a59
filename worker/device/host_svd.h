// The SVD of a small square matrix in host memory, which serves the ranks of every device.
#pragma once

#include "absl/status/status.h"
#include "core/view.h"

namespace tilewise {

// a = u·diag(s)·vh, with `a` finite. All are packed, and `s` is one column of the real type. Both
// `u` and `vh` are empty if only `s` is wanted.
struct SquareSvd {
  ConstView a;
  View s;
  View u;
  View vh;
};

// `s` descends, and is infinite where it overflows.
using HostSvd = absl::Status (*)(const SquareSvd& problem);

}  // namespace tilewise
