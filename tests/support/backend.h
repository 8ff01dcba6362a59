// The backend under test, for programs linked with //tests/support:mpi_main.
//
// TILEWISE_TEST_DEVICE is cpu (the default), cuda, hip, sycl or minimal, and TILEWISE_TEST_COMM is
// mpi (the default) or nccl. When a GPU is asked for and there is none, every test is reported as
// skipped.
#pragma once

#include <vector>

#include "core/distribution.h"
#include "worker/backend.h"

namespace tilewise {

Backend& TestBackend();
Device& TestDevice();
// Made at first use, so all ranks ask for grids in the same order.
Communicator& TestCommunicator(Grid grid);
// Every P×Q that equals the number of ranks.
std::vector<Grid> TestGrids();

// What the above are opened with, for tests that open their own.
DeviceOptions TestDeviceOptions();
CommunicatorOptions TestCommunicatorOptions();

}  // namespace tilewise
