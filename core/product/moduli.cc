#include "core/product/moduli.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

namespace tilewise {
namespace {

// Keeps results clear of ±M/2, where the rebuilding could not tell their sign.
constexpr double kMarginBits = 0.001;

std::optional<int> RootOfMinusOne(int modulus) {
  for (int root = 2; modulus % 2 == 1 && root < modulus; ++root) {
    if ((root * root + 1) % modulus == 0) return root;
  }
  return std::nullopt;
}

// Where j² ≡ −1, x + i·y ↦ x ± j·y keeps products, so two planes do. Karatsuba's method takes
// three.
std::vector<Plane> PlanesOf(bool complex, int q) {
  if (!complex) return {{q, {1, 0}, {1, 0}}};
  if (const std::optional<int> j = RootOfMinusOne(q)) {
    const int half = InverseModulo(2, q);
    const int imag = InverseModulo(2 * *j, q);
    return {{q, {1, *j}, {half, imag}}, {q, {1, q - *j}, {half, q - imag}}};
  }
  return {{q, {1, 0}, {1, q - 1}}, {q, {0, 1}, {q - 1, q - 1}}, {q, {1, 1}, {0, 1}}};
}

// Each is the one before with one more modulus: the largest that is left among those with the
// fewest planes.
std::vector<ResidueSystem> Ladder(bool complex) {
  std::vector<ResidueSystem> ladder;
  ResidueSystem system{.complex = complex, .bits = -1 - kMarginBits};
  for (const size_t count : {1, 2, 3}) {
    for (int q = 256; q > 2; --q) {
      const std::vector<Plane> planes = PlanesOf(complex, q);
      const auto shares_a_factor = [q](int taken) { return std::gcd(q, taken) > 1; };
      if (planes.size() != count || std::ranges::any_of(system.moduli, shares_a_factor)) continue;
      system.bits += std::log2(q);
      if (system.bits + 2 > 32 * ResidueSystem::kMaxWords) return ladder;
      system.moduli.push_back(q);
      system.planes.insert(system.planes.end(), planes.begin(), planes.end());
      ladder.push_back(system);
    }
  }
  return ladder;
}

const std::vector<ResidueSystem>& Systems(bool complex) {
  static const auto* const ladders = new std::vector<ResidueSystem>[2]{Ladder(false), Ladder(true)};
  return ladders[complex ? 1 : 0];
}

}  // namespace

const ResidueSystem* SmallestSystem(bool complex, double bits) {
  const std::vector<ResidueSystem>& systems = Systems(complex);
  const auto found = std::ranges::lower_bound(systems, bits, {}, &ResidueSystem::bits);
  return found == systems.end() ? nullptr : &*found;
}

const ResidueSystem& LargestSystem(bool complex) { return Systems(complex).back(); }

int InverseModulo(int x, int modulus) {
  int inverse = 1;
  while (x * inverse % modulus != 1) ++inverse;
  return inverse;
}

}  // namespace tilewise
