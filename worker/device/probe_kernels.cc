#include "worker/device/probe_kernels.h"

#include "worker/device/accuracy_kernels.h"
#include "worker/device/stream.h"

namespace tilewise::verify {

void ProbeKernels::FillProbe(GlobalIndices indices, double scale, View x) {
  stream_.RunOnHost({}, {&x},
                    [&](Stream& host) { host.accuracy().probes().FillProbe(indices, scale, x); });
}

void ProbeKernels::FindWorst(ConstView y, View worst) {
  stream_.RunOnHost({&y}, {&worst},
                    [&](Stream& host) { host.accuracy().probes().FindWorst(y, worst); });
}

}  // namespace tilewise::verify
