// Copies, and the kernels that fill, scale and add.
#include <array>
#include <cstring>
#include <limits>

#include "worker/device/sycl/launch.h"

namespace tilewise::on_sycl {
namespace {

class SyclTransfers final : public TransferKernels {
 public:
  explicit SyclTransfers(SyclStream& stream) : TransferKernels(stream), stream_(stream) {}

  void CopyBytes(const void* from, void* to, int64_t bytes) override {
    Copy(from, to, [&](sycl::queue& queue) { return queue.memcpy(to, from, bytes); });
  }

  void CopyStrided(ConstView from, View to) override {
    const int64_t size = SizeOf(to.type);
    // Level Zero's pitches have 32 bits.
    if (std::max(from.ld, to.ld) * size > std::numeric_limits<int32_t>::max()) {
      return TransferKernels::CopyStrided(from, to);
    }
    Copy(from.data, to.data, [&](sycl::queue& queue) {
      return queue.ext_oneapi_memcpy2d(to.data, to.ld * size, from.data, from.ld * size,
                                       to.rows * size, to.cols);
    });
  }

  void Memset(void* to, uint8_t value, int64_t bytes) override {
    stream_.Submit("memset", [&](sycl::queue& queue) { return queue.memset(to, value, bytes); });
  }

 private:
  // As on CUDA, a copy of pageable memory is over when the call returns.
  void Copy(const void* from, const void* to, auto submit) {
    stream_.Submit("a copy", [&](sycl::queue& queue) {
      const auto pageable = [&](const void* data) {
        return sycl::get_pointer_type(data, queue.get_context()) == sycl::usm::alloc::unknown;
      };
      sycl::event event = submit(queue);
      if (pageable(from) || pageable(to)) event.wait();
      return event;
    });
  }

  SyclStream& stream_;
};

// As many runs as fit a kernel's arguments, with their indices counted one after the other.
class RunBatch {
 public:
  static constexpr size_t kMost = 32;

  explicit RunBatch(std::span<const Run> runs) {
    std::ranges::copy(runs.first(std::min(kMost, runs.size())), runs_.begin());
    for (const Run& run : runs_) length_ += run.length;
  }

  Index length() const { return length_; }
  // The run that is left from `index` on.
  Run From(Index index) const {
    size_t k = 0;
    for (; index >= runs_[k].length; ++k) index -= runs_[k].length;
    return {runs_[k].from + index, runs_[k].to + index, runs_[k].length - index};
  }

 private:
  std::array<Run, kMost> runs_{};
  Index length_ = 0;
};

class SyclElements final : public ElementKernels {
 public:
  explicit SyclElements(SyclStream& stream) : ElementKernels(stream), stream_(stream) {}

  void Fill(Coefficient value, View to) override {
    ForEach(stream_, to.type, to.shape(), [=]<typename E>(E, Index i, Index j) {
      At<E>(to, i, j) = Make<E>(value.real(), value.imag());
    });
  }

  void Axpby(Coefficient alpha, Op op, ConstView from, Coefficient beta, View to) override {
    ForEach(stream_, to.type, to.shape(), [=]<typename E>(E, Index i, Index j) {
      const E stored = op == Op::kNone ? At<E>(from, i, j) : At<E>(from, j, i);
      const E term = Times(alpha, op == Op::kAdjoint ? Conj(stored) : stored);
      At<E>(to, i, j) = beta == 0.0 ? term : term + Times(beta, At<E>(to, i, j));
    });
  }

  void Conjugate(View view) override {
    ForEach(stream_, view.type, view.shape(),
            [=]<typename E>(E, Index i, Index j) { At<E>(view, i, j) = Conj(At<E>(view, i, j)); });
  }

  void CopyRuns(ConstView from, View to, std::span<const Run> rows, std::span<const Run> cols,
                bool accumulate) override {
    for (size_t left = 0; left < cols.size(); left += RunBatch::kMost) {
      const RunBatch across(cols.subspan(left));
      for (size_t top = 0; top < rows.size(); top += RunBatch::kMost) {
        const RunBatch down(rows.subspan(top));
        ForEach(stream_, to.type, {down.length(), across.length()},
                [=]<typename E>(E, Index i, Index j) {
                  const Run row = down.From(i);
                  const Run col = across.From(j);
                  const E value = At<E>(from, row.from, col.from);
                  E& target = At<E>(to, row.to, col.to);
                  target = accumulate ? target + value : value;
                });
      }
    }
  }

 private:
  SyclStream& stream_;
};

}  // namespace

// The bytes travel as the arguments of kernels, because a copy from the host must be waited for.
const std::byte* Upload(SyclStream& stream, std::span<const std::byte> bytes, Workspace& to) {
  std::array<std::byte, 1024> piece{};
  std::byte* const data = to.Reserve(std::ssize(bytes));
  for (size_t done = 0; done < bytes.size(); done += piece.size()) {
    const size_t count = std::min(piece.size(), bytes.size() - done);
    std::memcpy(piece.data(), bytes.data() + done, count);
    ForEach(stream, {static_cast<Index>(count), 1},
            [=](Index i, Index) { data[done + i] = piece[i]; });
  }
  return data;
}

std::unique_ptr<TransferKernels> NewTransfers(SyclStream& stream) {
  return std::make_unique<SyclTransfers>(stream);
}

std::unique_ptr<ElementKernels> NewElements(SyclStream& stream) {
  return std::make_unique<SyclElements>(stream);
}

}  // namespace tilewise::on_sycl
