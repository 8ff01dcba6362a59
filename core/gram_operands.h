// Recognizes a product whose two factors are one matrix.
#pragma once

#include "core/shape.h"
#include "tilewise/v1/blas.pb.h"

namespace tilewise {

// Whether a valid product of this shape is AᴴA, AᵀA, A·Aᴴ or A·Aᵀ, with an α that is not 0.
bool IsGramProduct(const v1::Multiply& multiply, Shape product);

}  // namespace tilewise
