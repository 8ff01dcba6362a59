// What the service says of matrices, jobs and its pool, as plain values. The .proto files describe
// each field.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "core/distribution.h"
#include "core/precision.h"

namespace google::protobuf {
class Message;
}

namespace tilewise {

// The message that a value was read from, for programs that use protobuf.
using SourceMessage = std::shared_ptr<const google::protobuf::Message>;

enum class MatrixState { kUploading, kPending, kReady, kFailed };

struct MatrixInfo {
  uint64_t id = 0;
  std::string name;
  MatrixSpec spec;
  MatrixState state = MatrixState::kReady;
  bool vector = false;
  absl::Time create_time;
  std::optional<absl::Time> expire_time;
  SourceMessage message;
};

struct StepPlan {
  std::string operation;
  std::string algorithm;
  std::vector<MatrixSpec> outputs;
  Grid grid;
  Index panel_width = 0;
  double flops = 0;
  int64_t bytes_moved = 0;
  int64_t output_bytes_per_rank = 0;
  int64_t workspace_bytes_per_rank = 0;
  int64_t peak_host_bytes_per_rank = 0;
  int64_t peak_device_bytes_per_rank = 0;
  int grid_layers = 1;
  int64_t received_bytes_per_rank = 0;
  double predicted_seconds = 0;
  bool streamed = false;
  Precision precision;
  std::string precision_note;
  SourceMessage message;
};

struct StageReport {
  std::string name;
  double seconds = 0;
};

struct StepReport {
  std::string operation;
  std::string algorithm;
  Grid grid;
  double seconds = 0;
  double compute_seconds = 0;
  double communication_seconds = 0;
  double transfer_seconds = 0;
  double flops_per_second = 0;
  int64_t bytes_moved = 0;
  int64_t peak_workspace_bytes = 0;
  int64_t peak_memory_bytes = 0;
  // Present if the step verified its result.
  std::optional<double> residual;
  std::string precision;
  std::string precision_note;
  int grid_layers = 1;
  std::vector<StageReport> stages;
};

struct StepInfo {
  StepPlan plan;
  // An output that is not kept has id 0.
  std::vector<MatrixInfo> outputs;
  // Present once the step has succeeded.
  std::optional<StepReport> report;
  // In a batch, whose steps fail one by one: why this one did.
  absl::Status error;
};

enum class JobState { kQueued, kRunning, kSucceeded, kFailed, kCancelled };

struct JobInfo {
  uint64_t id = 0;
  std::string request_id;
  JobState state = JobState::kQueued;
  bool done = false;
  // Why it failed or was cancelled.
  absl::Status error;
  std::vector<StepInfo> steps;
  double progress = 0;
  // Of the running step, if that has stages.
  std::string stage;
  absl::Time create_time;
  std::optional<absl::Time> end_time;
  // From 1 while it is queued, and otherwise 0.
  int64_t queue_position = 0;
  // Absent until its first step begins.
  std::optional<absl::Time> start_time;
  // Each once, in order. At most 8.
  std::vector<std::string> operations;
  SourceMessage message;
};

struct TraceSpan {
  int step = 0;
  int rank = 0;
  std::string name;
  double start_seconds = 0;
  double seconds = 0;
};

struct Trace {
  std::vector<TraceSpan> spans;
  bool truncated = false;
};

struct RankInfo {
  int rank = 0;
  int pid = 0;
  std::string host;
  std::string device;
  std::string device_name;
  int64_t memory_limit_bytes = 0;
  int64_t memory_used_bytes = 0;
  int threads = 0;
  int64_t host_memory_limit_bytes = 0;
  std::string driver;
  std::vector<std::string> libraries;
  int cores = 0;
  std::string device_id;
};

enum class PoolState { kStarting, kReady, kStopping };

struct PoolInfo {
  PoolState state = PoolState::kStarting;
  uint64_t epoch = 0;
  std::vector<RankInfo> ranks;
  Grid grid;
  Index block_size = 0;
  std::string communicator;
  std::string version;
  int gateway_pid = 0;
  std::string data_root;
  int64_t matrices = 0;
  int64_t active_jobs = 0;
  int64_t bytes_uploaded = 0;
  int64_t bytes_downloaded = 0;
  int64_t reserved_bytes_per_rank = 0;
  Rates rates;
  bool durable = false;
  std::vector<std::string> warnings;
  int failed_starts = 0;
  std::string last_failure;
  SourceMessage message;
};

}  // namespace tilewise
