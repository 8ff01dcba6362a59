// RCCL has NCCL's names.
#pragma once

#include <rccl/rccl.h>

// Debian's header is older than these, which the RCCL of every ROCm 6 has.
#if NCCL_VERSION_CODE < NCCL_VERSION(2, 18, 1)
#define ncclInProgress static_cast<ncclResult_t>(7)
extern "C" ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t* part,
                                      struct ncclConfig* config);
#endif
