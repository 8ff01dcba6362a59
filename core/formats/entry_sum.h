// Sums entries that come in any order into a dense matrix, in bounded memory.
#pragma once

#include <complex>
#include <map>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/bands.h"
#include "core/file.h"
#include "core/formats/matrix_file.h"

namespace tilewise {

// One region of the matrix is in memory at a time. Entries of later regions wait in lists, which
// move to a scratch file as they grow. One thread at a time.
class EntrySum {
 public:
  EntrySum(const MatrixFileInfo& info, Index block_bytes);

  // `place` counts in column-major order. A real matrix ignores the imaginary part.
  void Add(Index place, std::complex<double> value) {
    if (place < region_elements_) {
      Accumulate(place, value);
    } else {
      regions_[place / region_elements_].listed.push_back({place % region_elements_, value});
      ++listed_;
    }
  }
  // Call between batches of entries.
  absl::Status LimitMemory();
  // After the last entry: the matrix, block by block.
  absl::StatusOr<std::optional<MatrixBlock>> Next();

 private:
  struct Entry {
    Index place;
    std::complex<double> value;
  };
  struct Extent {
    int64_t offset;
    size_t entries;
  };
  struct Region {
    std::vector<Extent> stored;
    std::vector<Entry> listed;
  };

  void Accumulate(Index place, std::complex<double> value) {
    dense_[place * parts_] += value.real();
    if (parts_ == 2) dense_[place * 2 + 1] += value.imag();
  }
  absl::Status LoadRegion(Index index);

  Index parts_;
  Index region_elements_;
  Bands bands_;
  Index next_band_ = 0;
  Index loaded_region_ = 0;
  std::vector<double> dense_;
  std::map<Index, Region> regions_;
  Index listed_ = 0;
  std::optional<File> scratch_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace tilewise
