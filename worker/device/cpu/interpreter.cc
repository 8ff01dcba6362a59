#include "worker/device/cpu/interpreter.h"

#include <emmintrin.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "core/expression/element_math.h"

namespace tilewise {
namespace {

constexpr Index kTileElements = 4096;
constexpr Shape kTransposedTile{512, 64};
// A loop over fewer rows is mostly overhead.
constexpr Index kShortColumn = 32;

// Longer strips ask for more lines of memory at once than a core can have on their way.
Index StripLength(const Program& program) {
  return program.type() == ScalarType::kFloat32 ? 128 : 64;
}

bool IsOneSequence(const Strided& input, Shape shape) {
  return shape.cols == 1 || input.col_step == shape.rows * input.row_step;
}

void Repeat(const std::byte* value, ScalarType type, Index count, std::byte* to) {
  DispatchStored(type, [&]<Stored T>() {
    std::fill_n(reinterpret_cast<T*>(to), count, *reinterpret_cast<const T*>(value));
  });
}

// Takes a cache line's worth of rows at a time, so that each line of `to` is written at once.
template <typename E>
void Gather(const Strided& from, Shape shape, E* to) {
  constexpr Index kRows = std::min<Index>(8, kCacheLine / sizeof(E));
  constexpr Index kPerLine = kCacheLine / sizeof(E);
  const auto* const data = reinterpret_cast<const E*>(from.data);
  const Index down = from.row_step;
  const Index across = from.col_step;
  Index i = 0;
  for (; from.transposed() && i + kRows <= shape.rows; i += kRows) {
    for (Index j = 0; j < shape.cols; ++j) {
      for (Index k = i; k < i + kRows; ++k) to[k + j * shape.rows] = data[k * down + j];
      // Asks for the rows that come two rounds later, one line for each line that was read.
      if (j % (kPerLine / std::min(kRows, kPerLine)) == 0) {
        PrefetchToL2(data + (i + 2 * kRows + j % kPerLine * kRows / kPerLine) * down + j);
      }
    }
  }
  if (shape.rows - i < std::min(shape.cols, kShortColumn)) {
    for (; i < shape.rows; ++i) {
      for (Index j = 0; j < shape.cols; ++j) to[i + j * shape.rows] = data[i * down + j * across];
    }
  }
  for (Index j = 0; j < shape.cols && i < shape.rows; ++j) {
    for (Index k = i; k < shape.rows; ++k) to[k + j * shape.rows] = data[k * down + j * across];
  }
  if (from.conjugate) std::transform(to, to + shape.elements(), to, element::Conj<E>);
}

// `to` starts a cache line.
void StoreUncached(const std::byte* from, std::byte* to, int64_t bytes) {
  const int64_t lines = bytes / kCacheLine * kCacheLine;
  for (int64_t at = 0; at < lines; at += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                     *reinterpret_cast<const __m128i*>(from + at));
  }
  if (lines < bytes) std::memcpy(to + lines, from + lines, bytes - lines);
}

}  // namespace

Shape Interpreter::TileShape(const Elements& elements) {
  const bool transposed = std::ranges::any_of(elements.inputs(), &Strided::transposed);
  const Index size = transposed ? kTransposedTile.elements() : kTileElements;
  const Index longest =
      transposed ? std::max(kTransposedTile.rows, size / elements.shape.cols) : size;
  const Index rows = std::min(elements.shape.rows, longest);
  return {rows, size / rows};
}

Interpreter::Interpreter(const Elements& elements, bool streamed)
    : elements_(elements),
      streamed_(streamed),
      strip_length_(std::min(StripLength(*elements.program), elements.shape.elements())),
      strip_lines_(CeilDiv(strip_length_ * SizeOf(ScalarType::kComplex128), kCacheLine)) {
  const Program& program = *elements.program;
  const int constants = static_cast<int>(elements.input_count);
  const int registers = constants + static_cast<int>(program.constants.size());
  const int latest = registers + program.registers;
  places_.resize(latest + 2);
  strips_ = std::make_unique_for_overwrite<Line[]>(places_.size() * strip_lines_);
  for (int place = 0; place < std::ssize(places_); ++place) places_[place] = Strip(place);
  for (int place = constants; const Constant& constant : program.constants) {
    Repeat(constant.bytes.data(), constant.type, strip_length_, Strip(place++));
  }
  steps_.reserve(program.code.size());
  for (const Instruction& instruction : program.code) {
    Step step{LoopOf(instruction)};
    for (int k = 0; k < instruction.arity; ++k) {
      const auto [kind, index] = instruction.arguments[k];
      step.arguments[k] = kind == Source::Kind::kLatest     ? steps_.back().result
                          : kind == Source::Kind::kRegister ? registers + index
                          : kind == Source::Kind::kConstant ? constants + index
                                                            : index;
    }
    step.result = instruction.target == Instruction::kNoRegister
                      ? latest + static_cast<int>(steps_.size() % 2)
                      : registers + instruction.target;
    steps_.push_back(step);
  }
}

Interpreter::~Interpreter() {
  if (streamed_) _mm_sfence();
}

Strided Interpreter::Read(size_t input, Rect tile) {
  const Strided from = elements_.slots[input].From(tile.row, tile.col);
  const bool many_loops = tile.rows < kShortColumn && !IsOneSequence(from, tile.shape());
  if (from.row_step <= 1 && !from.conjugate && !many_loops) return from;
  Gathered& gathered = gathered_[input];
  if (from.data != gathered.from || tile.shape() != gathered.shape) {
    gathered.buffer.resize(CeilDiv(tile.shape().elements() * SizeOf(from.type), kCacheLine));
    gathered.from = from.data;
    gathered.shape = tile.shape();
    DispatchStored(from.type, [&]<Stored T>() {
      Gather(from, tile.shape(), reinterpret_cast<element::Of<T>*>(gathered.buffer.data()));
    });
  }
  return {gathered.buffer.front().bytes, from.type, 1, tile.rows};
}

void Interpreter::Run(Rect tile, View to) {
  std::array<Strided, kMaxInputs> inputs;
  bool one_sequence = to.packed();
  for (size_t k = 0; k < elements_.input_count; ++k) {
    inputs[k] = Read(k, tile);
    one_sequence &= IsOneSequence(inputs[k], tile.shape());
  }
  if (one_sequence) to = View::Packed(to.data, to.type, {tile.rows * tile.cols, 1});
  // The tile's next column comes before the rest of this one.
  const bool cut = to.cols > 1 && tile.rows < elements_.shape.rows;
  std::array<Sequence, kMaxInputs> column;
  for (Index j = 0; j < to.cols; ++j) {
    for (size_t k = 0; k < elements_.input_count; ++k) {
      const Strided& input = inputs[k];
      const int64_t size = SizeOf(input.type);
      const bool gathered = static_cast<const void*>(input.data) == gathered_[k].buffer.data();
      column[k] = {input.data + j * input.col_step * size, input.row_step * size,
                   gathered ? 0
                   : cut    ? input.col_step * size
                            : kPrefetchBytes};
    }
    RunColumn(column, to.Cols(j, 1));
  }
}

void Interpreter::RunColumn(const std::array<Sequence, kMaxInputs>& inputs, View to) {
  const int input_count = static_cast<int>(elements_.input_count);
  for (int k = 0; k < input_count; ++k) {
    if (inputs[k].step_bytes != 0) continue;
    places_[k] = Strip(k);
    if (std::exchange(repeated_[k], inputs[k].data) == inputs[k].data) continue;
    Repeat(inputs[k].data, elements_.slots[k].type, strip_length_, Strip(k));
  }
  const int64_t size = SizeOf(to.type);
  // What comes before the first whole cache line is stored as usual.
  const Index head = streamed_ ? -reinterpret_cast<uintptr_t>(to.data) % kCacheLine / size : 0;
  for (Index done = 0, count = 0; done < to.rows; done += count) {
    count = std::min(to.rows - done, done < head ? head : strip_length_);
    for (int k = 0; k < input_count; ++k) {
      const auto [data, step_bytes, ahead_bytes] = inputs[k];
      if (step_bytes == 0) continue;
      places_[k] = data + done * step_bytes;
      for (int64_t at = 0; ahead_bytes != 0 && at < count * step_bytes; at += kCacheLine) {
        PrefetchToL2(places_[k] + ahead_bytes + at);
      }
    }
    std::byte* const results = to.data + done * size;
    const bool uncached = streamed_ && done >= head;
    for (const Step& step : steps_) {
      step.loop(count, places_[step.arguments[0]], places_[step.arguments[1]],
                places_[step.arguments[2]],
                &step == &steps_.back() && !uncached ? results : Strip(step.result));
    }
    if (uncached) StoreUncached(Strip(steps_.back().result), results, count * size);
  }
}

}  // namespace tilewise
