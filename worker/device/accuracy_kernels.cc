#include "worker/device/accuracy_kernels.h"

#include "worker/device/stream.h"

namespace tilewise {

void AccuracyKernels::DivideColumns(ConstView divisors, View a) {
  stream_.RunOnHost({&divisors}, {&a},
                    [&](Stream& host) { host.accuracy().DivideColumns(divisors, a); });
}

}  // namespace tilewise
