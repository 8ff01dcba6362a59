// NVTX's ranges as ROCTX's.
#pragma once

#include <roctracer/roctx.h>

#define nvtxRangePop roctxRangePop
#define nvtxRangePushA roctxRangePushA
