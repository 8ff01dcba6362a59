// Says whether a step's one output stands for a 1-D array.
#pragma once

#include <utility>

#include "client/cpp/step.h"

namespace tilewise::internal {

inline Step Marked(bool vector, Step::Write write) {
  Step step(std::move(write));
  step.output().matrix.vector = vector;
  return step;
}

}  // namespace tilewise::internal
