#include "worker/device/sycl/stream.h"

#include <bit>
#include <exception>
#include <oneapi/mkl/exceptions.hpp>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "worker/device/accuracy_kernels.h"
#include "worker/device/array_kernels.h"
#include "worker/device/cyclic.h"
#include "worker/device/factor_kernels.h"
#include "worker/device/index_kernels.h"
#include "worker/device/lapack.h"
#include "worker/device/spectral_kernels.h"
#include "worker/device/tensor_kernels.h"

namespace tilewise::on_sycl {
namespace {

// The host stays at most twice so many calls ahead. Behind a task of the host, such as oneMKL
// queues, the runtime takes time for each call in proportion to all that wait.
constexpr int64_t kLeadOfHost = 16;

// Marks a point in a queue. Unlike a barrier, it has a time on every device.
struct EmptyKernel {
  void operator()() const {}
};

class SyclEvent final : public Event {
 public:
  explicit SyclEvent(sycl::event event) : event_(std::move(event)) {}

  const sycl::event& handle() const { return event_; }

  absl::StatusOr<bool> Reached() const override {
    bool reached = false;
    RETURN_IF_ERROR(Catching("an event", [&] {
      reached = event_.get_info<sycl::info::event::command_execution_status>() ==
                sycl::info::event_command_status::complete;
    }));
    return reached;
  }

  absl::Status Synchronize() const override {
    return Catching("a kernel or copy", [&] { sycl::event(event_).wait(); });
  }

  absl::StatusOr<double> SecondsSince(const Event& start) const override {
    RETURN_IF_ERROR(start.Synchronize());
    RETURN_IF_ERROR(Synchronize());
    int64_t nanoseconds = 0;
    RETURN_IF_ERROR(Catching("an event's time", [&] {
      nanoseconds = End() - static_cast<const SyclEvent&>(start).End();
    }));
    return static_cast<double>(nanoseconds) / 1e9;
  }

 private:
  int64_t End() const {
    return event_.get_profiling_info<sycl::info::event_profiling::command_end>();
  }

  const sycl::event event_;
};

}  // namespace

absl::Status Catching(const char* what, absl::FunctionRef<void()> work) {
  try {
    work();
    return absl::OkStatus();
  } catch (const std::exception& error) {
    return absl::InternalError(absl::StrCat("SYCL: ", what, " failed: ", error.what()));
  }
}

SyclStream::SyclStream(const sycl::context& context, const sycl::device& device)
    : queue_(context, device,
             [this](const sycl::exception_list& errors) {
               for (const std::exception_ptr& error : errors) {
                 Try("queued work", [&] { std::rethrow_exception(error); });
               }
             },
             {sycl::property::queue::in_order(), sycl::property::queue::enable_profiling()}),
      transfers_(NewTransfers(*this)),
      elements_(NewElements(*this)),
      blas_(NewBlas(*this)),
      accuracy_(NewAccuracy(*this)),
      lapack_(NewLapack(*this)),
      arrays_(NewArrays(*this)),
      factors_(NewFactors(*this)),
      indexing_(NewIndexing(*this)),
      spectral_(NewSpectral(*this)),
      cyclic_(NewCyclic(*this)),
      tensor_(NewTensor(*this)) {}

SyclStream::~SyclStream() { Synchronize().IgnoreError(); }

void SyclStream::Try(const char* what, absl::FunctionRef<void()> work) {
  Fail(Catching(what, [&] {
    try {
      work();
    } catch (const oneapi::mkl::computation_error&) {
      breakdown_ = true;
    }
  }));
}

void SyclStream::Submit(const char* what, absl::FunctionRef<sycl::event(sycl::queue&)> submit) {
  if (!status().ok()) return;
  Try(what, [&] {
    const sycl::event event = submit(queue_);
    {
      const std::lock_guard lock(last_mutex_);
      last_ = event;
    }
    if (++submitted_ % kLeadOfHost == 0) std::exchange(milestone_, event).wait();
  });
}

sycl::event SyclStream::last_event() const {
  const std::lock_guard lock(last_mutex_);
  return last_;
}

bool SyclStream::TakeBreakdown() {
  Synchronize().IgnoreError();
  return std::exchange(breakdown_, false);
}

absl::Status SyclStream::Synchronize() {
  Try("a kernel or copy", [&] { queue_.wait_and_throw(); });
  return status();
}

std::unique_ptr<Event> SyclStream::Record() {
  Submit("an event", [](sycl::queue& queue) {
    queue.throw_asynchronous();
    const sycl::event event = queue.single_task(EmptyKernel());
    queue.ext_oneapi_prod();  // A driver may hold work back while nobody waits for it.
    return event;
  });
  return std::make_unique<SyclEvent>(last_event());
}

void SyclStream::Wait(const Event& event) {
  const auto& point = static_cast<const SyclEvent&>(event);
  Submit("a wait for an event",
         [&](sycl::queue& queue) { return queue.single_task(point.handle(), EmptyKernel()); });
}

Workspace::~Workspace() {
  Catching("a release", [&] { sycl::free(data_, stream_.queue()); }).IgnoreError();
}

std::byte* Workspace::Reserve(int64_t bytes) {
  if (bytes <= bytes_ || !stream_.Synchronize().ok()) return data_;
  stream_.Fail(Catching("an allocation of workspace", [&] {
    sycl::free(std::exchange(data_, nullptr), stream_.queue());
    bytes_ = static_cast<int64_t>(std::bit_ceil<uint64_t>(bytes));
    data_ = sycl::aligned_alloc_device<std::byte>(64, bytes_, stream_.queue());
    if (data_ == nullptr) throw std::bad_alloc();
  }));
  return data_;
}

}  // namespace tilewise::on_sycl
