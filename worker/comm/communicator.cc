#include "worker/comm/communicator.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "worker/comm/transport.h"
#include "worker/device/stream.h"

namespace tilewise {
namespace {

View AsReals(View view) {
  const ScalarType real = RealType(view.type);
  return View::Packed(view.data, real, {view.bytes() / SizeOf(real), 1});
}

// A batch's messages that are not empty.
template <typename Message>
struct Sorted {
  std::vector<Message> own;
  std::vector<Message> remote;
};

template <typename Message>
absl::Status Sort(std::span<const Message> messages, int rank, int ranks, Sorted<Message>& sorted) {
  for (const Message& message : messages) {
    if (message.peer < 0 || message.peer >= ranks || message.bytes < 0) {
      return absl::InternalError(absl::StrFormat(
          "exchange: a message of %d bytes for rank %d of %d", message.bytes, message.peer, ranks));
    }
    if (message.bytes > 0) (message.peer == rank ? sorted.own : sorted.remote).push_back(message);
  }
  return absl::OkStatus();
}

}  // namespace

Communicator::Communicator(std::string_view name, Grid grid, int rank, Stream& main_stream,
                           std::unique_ptr<Transport> device, std::unique_ptr<Transport> host)
    : name_(name),
      grid_(grid),
      rank_(rank),
      main_stream_(main_stream),
      device_(std::move(device)),
      host_(std::move(host)) {}

Communicator::~Communicator() = default;

int Communicator::rank(Group group) const { return RankIn(group, grid_, rank_); }

int Communicator::size(Group group) const { return SizeOf(group, grid_); }

absl::Status Communicator::AsyncError() const {
  return device_ ? device_->AsyncError() : absl::OkStatus();
}

absl::Status Communicator::Check(const char* operation, Group group, int root,
                                 ConstView view) const {
  if (root < 0 || root >= size(group)) {
    return absl::InternalError(absl::StrFormat("%s: the root is %d but the group has %d ranks",
                                               operation, root, size(group)));
  }
  if (!view.packed() && size(group) > 1) {
    return absl::InternalError(absl::StrFormat("%s: a %s view has leading dimension %d; pack it",
                                               operation, ToString(view.shape()), view.ld));
  }
  return absl::OkStatus();
}

Request Communicator::Broadcast(Group group, int root, View view) {
  absl::Status valid = Check("broadcast", group, root, view);
  if (!valid.ok() || view.empty() || size(group) == 1) return Request(std::move(valid));
  if (rank(group) != root) bytes_received_ += view.bytes();
  return device_->Broadcast(group, root, AsReals(view));
}

Request Communicator::Reduce(Group group, int root, View view) {
  absl::Status valid = Check("reduce", group, root, view);
  if (!valid.ok() || view.empty() || size(group) == 1) return Request(std::move(valid));
  if (rank(group) == root) bytes_received_ += view.bytes();
  return device_->Reduce(group, root, AsReals(view));
}

Request Communicator::AllReduce(Group group, View view, Reduction reduction) {
  absl::Status valid = Check("all-reduce", group, 0, view);
  if (reduction == Reduction::kMax && IsComplex(view.type)) {
    valid.Update(absl::InternalError("all-reduce: complex numbers have no maximum"));
  }
  if (!valid.ok() || view.empty() || size(group) == 1) return Request(std::move(valid));
  bytes_received_ += view.bytes();
  return device_->AllReduce(group, AsReals(view), reduction);
}

Request Communicator::Exchange(std::span<const Send> sends, std::span<const Receive> receives) {
  Sorted<Send> out;
  Sorted<Receive> in;
  absl::Status valid = Sort(sends, rank_, size(), out);
  valid.Update(Sort(receives, rank_, size(), in));
  if (!std::ranges::equal(out.own, in.own, {}, &Send::bytes, &Receive::bytes)) {
    valid.Update(
        absl::InternalError("exchange: a rank's sends to itself differ from its receives"));
  }
  if (!valid.ok()) return Request(std::move(valid));
  for (const Receive& message : in.remote) bytes_received_ += message.bytes;
  Request request = out.remote.empty() && in.remote.empty()
                        ? Request()
                        : device_->Exchange(out.remote, in.remote);
  for (size_t i = 0; i < in.own.size(); ++i) {
    if (out.own[i].data == in.own[i].data) continue;
    main_stream_.Copy(out.own[i].data, in.own[i].data, in.own[i].bytes);
  }
  return request;
}

Request Communicator::AllReduceHost(std::span<double> values, Reduction reduction) {
  if (values.empty() || size() == 1) return {};
  const View view = View::Packed(values.data(), ScalarType::kFloat64, {std::ssize(values), 1});
  return host_->AllReduce(Group::kWorld, view, reduction);
}

}  // namespace tilewise
