// Sets up the merge of two halves of a tridiagonal matrix, on the host. Pure.
#pragma once

#include <vector>

#include "worker/device/merge_table.h"

namespace tilewise {

// What a level of divide and conquer hands upwards, for each eigenpair of its parts.
struct Spectra {
  std::vector<double> values;
  std::vector<double> first;  // the vector's first entry
  std::vector<double> last;
};

struct Merge {
  Index start = 0;
  Index middle = 0;
  Index end = 0;
  double coupling = 0;  // the entry that was torn out between the halves
};

// Fills the merge's rows of the table, up to kLinked. It deflates a row if that changes the matrix
// by at most `tolerance`.
void Deflate(const Merge& merge, const Spectra& halves, double tolerance, MergeTable<double> table);

}  // namespace tilewise
