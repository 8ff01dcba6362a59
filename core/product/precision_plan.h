// Decides what a step's `precision` means for its large products.
#pragma once

#include "core/plan/planner.h"
#include "core/product/gemm_choice.h"
#include "core/wire.h"

namespace tilewise {

// A solver could not tell a singular matrix from the errors of a coarser arithmetic.
enum class Accuracy { kAny, kFull };

// Whether the step would emulate products of these sizes, given the memory.
bool WouldEmulate(const Planner& planner, ScalarType type, ProductSizes sizes);

// Sets the plan's precision and adds the workspace for it. No local product of the step is larger
// than `largest`, and most of the work is in ones like `typical`. Call it last: by default,
// emulation takes only the memory that all else leaves.
void PlanPrecision(Planner& planner, ScalarType type, ProductSizes largest, ProductSizes typical,
                   Accuracy accuracy);

// The same for the updates of `matrix` by panels of `width` columns; the usual number if 0.
void PlanUpdatePrecision(Planner& planner, ScalarType type, const Distribution& matrix,
                         Accuracy accuracy, Index width = 0);

// Adds the workspace for residues in so many planes, whose tile is at most `tile`.
void PlanResidues(Planner& planner, ProductSizes lines, ProductSizes tile, int planes);

}  // namespace tilewise
