// The constants with which numbers enter and leave a residue system, in the form that kernels use.
#pragma once

#include <cstdint>

#include "core/product/moduli.h"

namespace tilewise::residue {

inline constexpr int kMaxWords = ResidueSystem::kMaxWords;

// Kernels exist for integers of these numbers of 32-bit words. Calls visit.operator()<words>().
template <typename Visitor>
void DispatchWords(int words, Visitor visit) {
  if (words <= 2) return visit.template operator()<2>();
  if (words <= 3) return visit.template operator()<3>();
  if (words <= 4) return visit.template operator()<4>();
  if (words <= 6) return visit.template operator()<6>();
  visit.template operator()<kMaxWords>();
}

// The words of such a kernel for signed integers of magnitude up to 2^bits.
int WordsFor(double bits);

struct SplitPlane {
  uint32_t modulus;
  uint32_t inverse;  // ⌊2³² / modulus⌋ + 1
  // Takes away the bias of the integers, and centres the residue.
  uint32_t offset;
  // For the real and the imaginary part, the residue of each byte's place value.
  uint32_t weights[2][kMaxWords];
};

struct SplitTable {
  SplitTable(const ResidueSystem& system, int words);

  int count = 0;
  SplitPlane planes[ResidueSystem::kMaxPlanes] = {};
};

struct RebuildPlane {
  uint32_t modulus;
  uint32_t inverse;  // ⌊2³² / modulus⌋
  uint32_t bias;     // a multiple of the modulus that makes any sum positive
  // For the real and the imaginary part, what a residue of 1 adds, and that over M in units of
  // 2⁻³².
  uint32_t weights[2][kMaxWords];
  uint32_t fractions[2];
};

struct RebuildTable {
  explicit RebuildTable(const ResidueSystem& system);

  int count = 0;
  uint32_t product[kMaxWords] = {};  // M, of all the moduli
  RebuildPlane planes[ResidueSystem::kMaxPlanes] = {};
};

}  // namespace tilewise::residue
