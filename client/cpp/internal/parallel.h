// Runs the connections of one transfer side by side.
#pragma once

#include <atomic>
#include <thread>
#include <vector>

#include "absl/status/status.h"

namespace tilewise::internal {

// Calls `work(connection, failed)` for each connection and returns the first error. `failed` turns
// true with that error, so that the others can give up. Connection 0 uses the calling thread.
template <typename Work>
absl::Status ForEachConnection(int connections, const Work& work) {
  std::atomic<bool> failed = false;
  absl::Status first_error;
  const auto run = [&](int connection) {
    absl::Status status = work(connection, failed);
    if (!status.ok() && !failed.exchange(true)) first_error = std::move(status);
  };
  {
    std::vector<std::jthread> threads;
    for (int connection = 1; connection < connections; ++connection) {
      threads.emplace_back(run, connection);
    }
    run(0);
  }
  return first_error;
}

}  // namespace tilewise::internal
