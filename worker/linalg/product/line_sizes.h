// How large the rows of A and the columns of B are, which decides how they are scaled to integers.
#pragma once

#include <utility>

#include "worker/device/tensor_kernels.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Two numbers on the device for each line: a bound and a fineness, as in TensorKernels::Measure.
class LineSizes {
 public:
  // All start at 0.
  static absl::StatusOr<LineSizes> Allocate(Context& ctx, Index lines);

  // `lines` are parts of the lines from `first` on.
  void Measure(const LineSet& lines, Index first = 0) const;
  // Sets the bounds to the lines' 2-norms, as TensorKernels::TakeNorms does.
  void TakeNorms(const LineSet& lines, double* unevenness) const;

  const double* bounds() const { return values_.local().as<double>(); }
  // For integers of so many bits, after Measure.
  LineScales Keeping(int bits) const;

  struct Summary {
    bool finite = true;
    // After Measure: the most bits between a line's highest and its lowest.
    int width = 1;
  };
  // Waits for the device.
  absl::StatusOr<Summary> Summarize() const;

 private:
  LineSizes(Context& ctx, Scratch values) : ctx_(&ctx), values_(std::move(values)) {}

  Context* ctx_;
  Scratch values_;
};

}  // namespace tilewise
