// How sessions, private pools and new matrices are set up.
#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "absl/time/time.h"
#include "core/distribution.h"

namespace tilewise {

struct Progress {
  enum class Phase { kUpload, kCompute, kDownload };

  Phase phase = Phase::kUpload;
  // Of the current transfer or job, from 0 to 1.
  double fraction = 0;
};

struct SessionOptions {
  // How long the service keeps unnamed matrices after this process dies.
  absl::Duration lease = absl::Seconds(60);
  absl::Duration connect_timeout = absl::Seconds(5);
  // For each large transfer. 0 fits the number to the cores.
  int connections = 0;
  // Called from any thread, one call at a time. It must not use the session.
  std::function<void(Progress)> progress;
  // A stop request makes every call, running or later, return CANCELLED, and cancels the jobs that
  // were being waited for.
  std::stop_token stop;
};

// What is left unset takes the default of `tilewise serve`.
struct LocalPoolOptions {
  std::optional<int> ranks;
  // "auto", "cpu" or "cuda".
  std::string device;
  std::optional<Grid> grid;
  std::optional<Index> block_size;
  // "mpi" or "nccl".
  std::string communicator;
  // BLAS threads for each rank.
  std::optional<int> threads;
  // For each rank.
  std::optional<int64_t> memory_limit_bytes;
  // The folder under which the ranks read and write .npy files themselves.
  std::string data_root;
  // The path of tilewise-gateway. If empty, it is sought beside this program and then on PATH.
  std::string program;
};

struct MatrixOptions {
  // A named matrix outlives its session. A matrix that had the name loses it.
  std::string name;
  // How long a named matrix stays.
  std::optional<absl::Duration> ttl;
  // The service chooses by shape if unset.
  std::optional<Layout> layout;
  // Marks a single row or column as a 1-D array.
  bool vector = false;
};

}  // namespace tilewise
