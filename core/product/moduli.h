// Systems of coprime moduli up to 256, in which a product of large integers becomes a few products
// of bytes. Pure.
#pragma once

#include <vector>

namespace tilewise {

// One product of bytes. A number x + i·y enters it as (from[0]·x + from[1]·y) mod `modulus`. Over
// the planes of one modulus, Σ to[0]·product is the result's real part and Σ to[1]·product its
// imaginary part.
struct Plane {
  int modulus = 0;
  int from[2] = {};
  int to[2] = {};
};

struct ResidueSystem {
  // The product of the moduli fits so many 32-bit words.
  static constexpr int kMaxWords = 10;
  static constexpr int kMaxPlanes = 128;

  bool complex = false;
  std::vector<int> moduli;
  std::vector<Plane> planes;
  // It holds the integers whose magnitude is at most 2^bits.
  double bits = 0;
};

// The system with the fewest moduli that holds so many bits, or null if none does. It lasts for
// ever.
const ResidueSystem* SmallestSystem(bool complex, double bits);
const ResidueSystem& LargestSystem(bool complex);

// The y with x·y ≡ 1. `x` is coprime to the modulus.
int InverseModulo(int x, int modulus);

}  // namespace tilewise
