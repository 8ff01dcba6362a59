#include "worker/device/residue_tables.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace tilewise::residue {
namespace {

constexpr uint64_t kWordRange = uint64_t{1} << 32;

using Wide = std::array<uint32_t, kMaxWords>;

Wide Times(Wide number, uint32_t factor) {
  uint64_t carry = 0;
  for (uint32_t& word : number) {
    carry += uint64_t{word} * factor;
    word = static_cast<uint32_t>(carry);
    carry >>= 32;
  }
  return number;
}

}  // namespace

int WordsFor(double bits) {
  int words = 0;
  DispatchWords(static_cast<int>(std::ceil((bits + 1.001) / 32)),
                [&]<int kWords>() { words = kWords; });
  return words;
}

SplitTable::SplitTable(const ResidueSystem& system, int words) {
  for (const Plane& plane : system.planes) {
    const uint32_t q = plane.modulus;
    SplitPlane& entry = planes[count++];
    entry = {q, static_cast<uint32_t>(kWordRange / q + 1), q / 2};
    for (const int part : {0, 1}) {
      uint32_t place = plane.from[part] % q;
      for (int byte = 0; byte < 4 * words; ++byte) {
        if (byte > 0) place = place * 256 % q;
        entry.weights[part][byte / 4] |= place << (byte % 4 * 8);
      }
      entry.offset += q - place * 128 % q;
    }
  }
}

RebuildTable::RebuildTable(const ResidueSystem& system) {
  for (const Plane& plane : system.planes) {
    const uint32_t q = plane.modulus;
    Wide others{1};
    int others_residue = 1;
    for (const int modulus : system.moduli) {
      if (modulus == plane.modulus) continue;
      others = Times(others, modulus);
      others_residue = others_residue * modulus % plane.modulus;
    }
    std::ranges::copy(Times(others, q), product);
    RebuildPlane& entry = planes[count++];
    entry = {q, static_cast<uint32_t>(kWordRange / q), (uint32_t{3} << 29) / q * q};
    for (const int part : {0, 1}) {
      const uint32_t factor = plane.to[part] * InverseModulo(others_residue, plane.modulus) % q;
      std::ranges::copy(Times(others, factor), entry.weights[part]);
      entry.fractions[part] = static_cast<uint32_t>(kWordRange * factor / q);
    }
  }
}

}  // namespace tilewise::residue
