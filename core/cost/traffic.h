// Counts exactly what each rank receives when a matrix changes its distribution. Pure.
#pragma once

#include <vector>

#include "core/distribution.h"

namespace tilewise {

// Elements, for each rank, as Communicator::bytes_received counts them.
class Traffic {
 public:
  explicit Traffic(Grid grid) : received_(grid.ranks()) {}

  // These match Transfer's StartCopy and StartSum, whatever panels the matrix is cut into.
  Traffic& Copy(const Distribution& from, const Distribution& to);
  Traffic& Sum(const Distribution& partial, const Distribution& to);

  const std::vector<double>& received() const { return received_; }

 private:
  // Every element of `to` comes from `sources` ranks, of which the receiver may be one.
  Traffic& Add(const Distribution& from, const Distribution& to, int sources);

  std::vector<double> received_;  // exact up to 2⁵³, and safe from overflow beyond
};

}  // namespace tilewise
