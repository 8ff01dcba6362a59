// Runs a Program on the CPU. Each instruction is a vector loop over a strip of elements that is so
// short that all intermediate values stay in the first cache.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "worker/device/array_kernels.h"
#include "worker/device/cpu/element_loops.h"
#include "worker/device/cpu/vector_loops.h"

namespace tilewise {

// For one thread.
class Interpreter {
 public:
  // The tiles in which the inputs are best read.
  static Shape TileShape(const Elements& elements);

  // `streamed` writes past the cache. An ordinary store would first read each line that it
  // overwrites.
  Interpreter(const Elements& elements, bool streamed);
  ~Interpreter();

  // Stores a tile of the elements. Its size decides that of the buffers.
  void Run(Rect tile, View to);

 private:
  struct alignas(kCacheLine) Line {
    std::byte bytes[kCacheLine];
  };
  // Elements that follow one another in memory, or with a step of 0, one that is repeated.
  struct Sequence {
    const std::byte* data = nullptr;
    int64_t step_bytes = 0;
    // From an element to the one that is wanted soon after it; 0 if that is in the cache.
    int64_t ahead_bytes = 0;
  };
  // An instruction, whose arguments and result are positions in `places_`.
  struct Step {
    ElementLoop loop;
    int arguments[3];
    int result;
  };
  // A copy of a tile of an input that the loops cannot read as it lies.
  struct Gathered {
    std::vector<Line> buffer;
    const std::byte* from = nullptr;
    Shape shape;
  };

  Strided Read(size_t input, Rect tile);
  void RunColumn(const std::array<Sequence, kMaxInputs>& inputs, View to);
  std::byte* Strip(int place) const { return strips_[place * strip_lines_].bytes; }

  const Elements& elements_;
  const bool streamed_;
  const Index strip_length_;
  const Index strip_lines_;  // for the widest type
  std::vector<Step> steps_;
  // A strip for each input, constant and register, and two for the latest results.
  std::unique_ptr<Line[]> strips_;
  // Where each of those is now. An input that is not repeated is read where it lies.
  std::vector<const std::byte*> places_;
  std::array<Gathered, kMaxInputs> gathered_;
  // The element whose copies fill an input's strip.
  std::array<const std::byte*, kMaxInputs> repeated_{};
};

}  // namespace tilewise
