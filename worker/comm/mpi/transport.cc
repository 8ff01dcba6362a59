#include "worker/comm/mpi/transport.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "core/status_macros.h"
#include "worker/comm/mpi/staging.h"

namespace tilewise {
namespace {

// Makes one non-blocking call on `count` elements at `data`.
using Call = std::function<int(std::byte* data, int count, MPI_Request* request)>;

// The MPI calls of one operation.
class Operation final : public Task, public Request::Pending {
 public:
  Operation(const char* name, const void* queue, Progress& progress, StagingStreams* streams,
            int64_t max_message_bytes)
      : Task(queue),
        name_(name),
        progress_(progress),
        max_message_bytes_(max_message_bytes),
        staging_(streams) {}

  void Add(const void* data, int64_t bytes, int64_t element_size, Access access, Call call) {
    messages_.push_back({staging_.Map(data, bytes, access), bytes, element_size, std::move(call)});
  }

  static Request Issue(std::unique_ptr<Operation> operation) {
    operation->staging_.Seal();
    operation->progress_.Add(*operation);
    return Request(std::move(operation));
  }

  absl::Status Wait() override { return progress_.Finish(*this); }

 private:
  struct Message {
    std::byte* data;
    int64_t bytes;
    int64_t element_size;
    Call call;
  };

  absl::StatusOr<bool> TryStart() override {
    ASSIGN_OR_RETURN(const bool ready, staging_.Ready());
    if (!ready) return false;
    for (const auto& [data, bytes, element_size, call] : messages_) {
      const int64_t piece = max_message_bytes_ / element_size * element_size;
      for (int64_t offset = 0; offset < bytes; offset += piece) {
        const int count = static_cast<int>(std::min(piece, bytes - offset) / element_size);
        MPI_Request& request = requests_.emplace_back(MPI_REQUEST_NULL);
        RETURN_IF_ERROR(MpiStatus(name_, call(data + offset, count, &request)));
      }
    }
    return true;
  }

  absl::StatusOr<bool> TryFinish() override {
    // Testing one request advances them all. Even after an error, the rest still own their memory.
    while (!requests_.empty()) {
      int done = 0;
      const int code = MPI_Test(&requests_.back(), &done, MPI_STATUS_IGNORE);
      if (code == MPI_SUCCESS && done == 0) return false;
      outcome_.Update(MpiStatus(name_, code));
      requests_.pop_back();
    }
    RETURN_IF_ERROR(outcome_);
    return staging_.Landed();
  }

  const char* const name_;
  Progress& progress_;
  const int64_t max_message_bytes_;
  Staging staging_;
  std::vector<Message> messages_;
  std::vector<MPI_Request> requests_;
  absl::Status outcome_;
};

MPI_Datatype TypeOf(ConstView reals) {
  return reals.type == ScalarType::kFloat32 ? MPI_FLOAT : MPI_DOUBLE;
}

class MpiTransport final : public Transport {
 public:
  MpiTransport(MpiWorld& world, Grid grid, int64_t max_message_bytes)
      : progress_(world.progress()),
        grid_(grid),
        rank_(world.rank()),
        max_message_bytes_(max_message_bytes),
        groups_{MpiGroup(progress_), MpiGroup(progress_), MpiGroup(progress_)} {}

  absl::Status Open(Device* staged) {
    for (const Group group : {Group::kWorld, Group::kRow, Group::kColumn}) {
      if (SizeOf(group, grid_) == 1) continue;
      RETURN_IF_ERROR(groups_[static_cast<int>(group)].Split(ColorOf(group, grid_, rank_)));
    }
    if (staged == nullptr) return absl::OkStatus();
    streams_.emplace(*staged);
    ASSIGN_OR_RETURN(streams_->to_host, staged->NewStream());
    ASSIGN_OR_RETURN(streams_->to_device, staged->NewStream());
    return absl::OkStatus();
  }

  Request Broadcast(Group group, int root, View reals) override {
    const bool is_root = RankIn(group, grid_, rank_) == root;
    return Collective("MPI_Ibcast", reals, is_root ? Access::kRead : Access::kWrite,
                      [=, comm = Handle(group)](std::byte* data, int count, MPI_Request* request) {
                        return MPI_Ibcast(data, count, TypeOf(reals), root, comm, request);
                      });
  }

  Request Reduce(Group group, int root, View reals) override {
    const bool is_root = RankIn(group, grid_, rank_) == root;
    return Collective("MPI_Ireduce", reals, is_root ? Access::kReadWrite : Access::kRead,
                      [=, comm = Handle(group)](std::byte* data, int count, MPI_Request* request) {
                        return MPI_Ireduce(is_root ? MPI_IN_PLACE : data, is_root ? data : nullptr,
                                           count, TypeOf(reals), MPI_SUM, root, comm, request);
                      });
  }

  Request AllReduce(Group group, View reals, Reduction reduction) override {
    return Collective("MPI_Iallreduce", reals, Access::kReadWrite,
                      [=, comm = Handle(group)](std::byte* data, int count, MPI_Request* request) {
                        return MPI_Iallreduce(MPI_IN_PLACE, data, count, TypeOf(reals),
                                              reduction == Reduction::kSum ? MPI_SUM : MPI_MAX,
                                              comm, request);
                      });
  }

  // One tag will do: MPI matches the messages between two ranks in the order of the calls.
  Request Exchange(std::span<const Send> sends, std::span<const Receive> receives) override {
    std::unique_ptr<Operation> operation = NewOperation("an MPI exchange");
    MPI_Comm comm = Handle(Group::kWorld);
    for (const Receive& message : receives) {
      operation->Add(message.data, message.bytes, 1, Access::kWrite,
                     [comm, peer = message.peer](std::byte* data, int count, MPI_Request* request) {
                       return MPI_Irecv(data, count, MPI_BYTE, peer, /*tag=*/0, comm, request);
                     });
    }
    for (const Send& message : sends) {
      operation->Add(message.data, message.bytes, 1, Access::kRead,
                     [comm, peer = message.peer](std::byte* data, int count, MPI_Request* request) {
                       return MPI_Isend(data, count, MPI_BYTE, peer, /*tag=*/0, comm, request);
                     });
    }
    return Operation::Issue(std::move(operation));
  }

 private:
  MPI_Comm Handle(Group group) const { return groups_[static_cast<int>(group)].handle(); }

  std::unique_ptr<Operation> NewOperation(const char* name) {
    return std::make_unique<Operation>(name, this, progress_, streams_ ? &*streams_ : nullptr,
                                       max_message_bytes_);
  }

  Request Collective(const char* name, View reals, Access access, Call call) {
    std::unique_ptr<Operation> operation = NewOperation(name);
    operation->Add(reals.data, reals.bytes(), SizeOf(reals.type), access, std::move(call));
    return Operation::Issue(std::move(operation));
  }

  Progress& progress_;
  const Grid grid_;
  const int rank_;
  const int64_t max_message_bytes_;
  MpiGroup groups_[3];
  std::optional<StagingStreams> streams_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Transport>> OpenMpiTransport(MpiWorld& world, Grid grid,
                                                            Device* staged,
                                                            int64_t max_message_bytes) {
  auto transport = std::make_unique<MpiTransport>(world, grid, max_message_bytes);
  RETURN_IF_ERROR(world.Agree(transport->Open(staged)));
  return transport;
}

}  // namespace tilewise
