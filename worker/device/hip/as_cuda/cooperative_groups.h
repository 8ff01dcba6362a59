#pragma once

#include <hip/hip_runtime.h>
// This needs the one above.
#include <hip/hip_cooperative_groups.h>
