// Communication between the ranks of a grid. Nothing here is specific to a library.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "core/distribution.h"
#include "core/view.h"
#include "worker/comm/request.h"

namespace tilewise {

class Stream;
class Transport;

enum class Group {
  kWorld,
  kRow,     // the ranks in my grid row, numbered by their grid column
  kColumn,  // the ranks in my grid column, numbered by their grid row
};

enum class Reduction {
  kSum,
  kMax,  // real types only; the result for NaN is unspecified
};

// `peer` is a world rank, and may be the caller's own.
struct Send {
  int peer = 0;
  const void* data = nullptr;
  int64_t bytes = 0;
};

struct Receive {
  int peer = 0;
  void* data = nullptr;
  int64_t bytes = 0;
};

// Operations work on packed views in device memory. They start after the work already queued on
// the device's main stream, and own their memory until Request::Wait(): until then, what is only
// sent may be read, and nothing else may be touched. Several may be in flight, and may be waited
// for in any order, but all ranks issue them in the same order, with equal sizes within a group.
// Empty views and groups of one rank cost nothing. One thread at a time uses a communicator.
class Communicator {
 public:
  // `device` carries device memory and `host` host memory; both may be null on a grid of one rank.
  Communicator(std::string_view name, Grid grid, int rank, Stream& main_stream,
               std::unique_ptr<Transport> device, std::unique_ptr<Transport> host);
  ~Communicator();

  // "mpi", "nccl" or "rccl"
  std::string_view name() const { return name_; }
  const Grid& grid() const { return grid_; }
  int rank(Group group = Group::kWorld) const;
  int size(Group group = Group::kWorld) const;
  // The payload that has reached this rank from others; a reduction counts its size once.
  // Thread-safe.
  int64_t bytes_received() const { return bytes_received_; }
  // A fault such as a broken link, after which queued operations may never end. Thread-safe.
  absl::Status AsyncError() const;

  // `root` is a rank in the group. The root's view is only read.
  Request Broadcast(Group group, int root, View view);
  // Sums into the root's view. The other ranks' views are only read.
  Request Reduce(Group group, int root, View view);
  Request AllReduce(Group group, View view, Reduction reduction = Reduction::kSum);
  // One batch of messages. Those of zero bytes are skipped, those between one pair of ranks match
  // in order and in size, and one buffer may go to several peers. A rank with no message need not
  // call. The spans may go once the call returns.
  Request Exchange(std::span<const Send> sends, std::span<const Receive> receives);

  // Agreement among all ranks on values in host memory. It neither waits for the device nor queues
  // behind the operations above. Wait() blocks the host until the values are there.
  Request AllReduceHost(std::span<double> values, Reduction reduction);

 private:
  absl::Status Check(const char* operation, Group group, int root, ConstView view) const;

  const std::string_view name_;
  const Grid grid_;
  const int rank_;
  Stream& main_stream_;
  const std::unique_ptr<Transport> device_;
  const std::unique_ptr<Transport> host_;
  std::atomic<int64_t> bytes_received_ = 0;
};

}  // namespace tilewise
