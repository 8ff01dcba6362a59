// How sessions, private pools and new matrices are set up.
#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "absl/time/time.h"
#include "core/distribution.h"
#include "core/precision.h"

namespace tilewise {

struct Progress {
  enum class Phase { kUpload, kCompute, kDownload };

  Phase phase = Phase::kUpload;
  // Of the current transfer or job, from 0 to 1.
  double fraction = 0;
  // Of the running step, if that has stages.
  std::string stage;
};

// What a session shows to a shared service. An empty field takes the environment variable of its
// name: TILEWISE_TOKEN, TILEWISE_TOKEN_FILE, TILEWISE_TLS_CA and so on.
struct Credentials {
  std::string token;
  // A file that holds only the token.
  std::string token_file;
  // PEM files, any of which turns TLS on: the authorities to trust in place of the system's, and a
  // client certificate with its key.
  std::string tls_ca;
  std::string tls_cert;
  std::string tls_key;
  // Lets the token travel in clear to another host.
  bool insecure = false;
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
  // A job fails with DEADLINE_EXCEEDED if it has not ended this long after it was submitted.
  std::optional<absl::Duration> job_timeout;
  // A service with a state directory need not keep this session's matrices through a fault.
  bool scratch = false;
  // Not used with a private pool.
  Credentials credentials;
  // For the steps that state none. If unset, the fastest arithmetic with native's error bound.
  std::optional<Precision> precision;
  // The longest that a recorded step waits for others to join its batch.
  absl::Duration batch_delay = absl::Milliseconds(2);
};

// What is left unset takes the default of `tilewise serve`.
struct LocalPoolOptions {
  std::optional<int> ranks;
  // "auto", "cpu", "cuda", "hip" or "sycl".
  std::string device;
  std::optional<Grid> grid;
  std::optional<Index> block_size;
  // "mpi", "nccl" or "rccl".
  std::string communicator;
  // BLAS threads for each rank.
  std::optional<int> threads;
  // For each rank.
  std::optional<int64_t> memory_limit_bytes;
  // The folder under which the ranks read and write .npy files themselves.
  std::string data_root;
  // The path of tilewise-gateway. If empty, it is sought beside this program and then on PATH.
  std::string program;
  // For each rank. Above `memory_limit_bytes`, it lets matrices overflow from the device.
  std::optional<int64_t> host_memory_limit_bytes;
};

// A pool to plan for, which need not exist. What is 0 or empty is as in the real one.
struct PoolModel {
  int ranks = 0;
  // "cpu", "cuda", "hip" or "sycl".
  std::string device;
  // For each rank.
  int64_t memory_limit_bytes = 0;
  Index block_size = 0;
  Rates rates;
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
