// Rewrites recorded steps into fewer that give the same kept matrices. Pure.
#pragma once

#include <vector>

#include "core/shape.h"
#include "tilewise/v1/job.pb.h"

namespace tilewise::internal {

// A valid step whose only effect is its outputs. A product or a sum states its α and β.
struct RecordedStep {
  // It has options for every output, and `keep` marks those that are wanted.
  v1::Step message;
  // As the step sees them, after any window and transpose.
  std::vector<Shape> operands;
  // Of the first output.
  Shape result;
};

struct FusedSteps {
  google::protobuf::RepeatedPtrField<v1::Step> steps;
  // Where each recorded step is now, or -1. A step with a kept output always remains.
  std::vector<int> positions;
};

// Drops the steps that lead to nothing kept, folds scalings and sums into products, and joins
// element-wise steps and their reduction into one Evaluate.
FusedSteps Fuse(std::vector<RecordedStep> steps);

}  // namespace tilewise::internal
