#include "worker/runtime/block_copier.h"

#include "core/host/host_copy.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise {

absl::StatusOr<View> BlockCopier::Turntable(ConstView like) {
  if (turntable_.size() < like.bytes()) {
    turntable_ = Buffer();
    ASSIGN_OR_RETURN(turntable_, device_.Allocate(like.bytes(), stream_));
  }
  return turntable_.view(like.type, like.shape());
}

absl::Status BlockCopier::ToDevice(const void* host, Order order, View to) {
  const ConstView from = ConstView::Packed(host, to.type, StoredShape(to.shape(), order));
  if (device_.host_accessible()) {
    HostStore(Turn(order), from, to);
  } else if (order == Order::kColumnMajor) {
    stream_.CopyToDevice(from, to);
  } else {
    ASSIGN_OR_RETURN(const View turned, Turntable(from));
    stream_.CopyToDevice(from, turned);
    stream_.Copy(Op::kTranspose, turned, to);
  }
  return stream_.Synchronize();
}

absl::Status BlockCopier::ToHost(ConstView from, Order order, void* host) {
  const View to = View::Packed(host, from.type, StoredShape(from.shape(), order));
  if (device_.host_accessible()) {
    HostCopy(Turn(order), from, to);
  } else if (order == Order::kColumnMajor || from.cols == 1) {
    stream_.CopyToHost(from, View::Packed(host, from.type, from.shape()));
  } else {
    ASSIGN_OR_RETURN(const View turned, Turntable(to));
    stream_.Copy(Op::kTranspose, from, turned);
    stream_.CopyToHost(turned, to);
  }
  return stream_.Synchronize();
}

}  // namespace tilewise
