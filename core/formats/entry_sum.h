// Sums entries that come in any order into a dense matrix, in bounded memory.
#pragma once

#include <complex>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/bands.h"
#include "core/formats/matrix_file.h"
#include "core/host/file.h"

namespace tilewise {

// One region of the matrix is in memory at a time. Entries of later regions wait in lists, which
// move to a scratch file as they grow. One thread at a time.
class EntrySum {
 public:
  // What stands behind an entry of a matrix with symmetry. An element that is both listed and the
  // mirror image of another would count twice, so that is an error.
  enum Origin : uint8_t { kUnchecked = 0, kListed = 1, kMirrored = 2 };

  EntrySum(std::string name, const MatrixFileInfo& info, Index block_bytes);

  // `place` counts in column-major order. A real matrix ignores the imaginary part.
  void Add(Index place, std::complex<double> value, Origin origin) {
    if (place < region_elements_) {
      Accumulate({static_cast<int32_t>(place), origin, value});
    } else {
      regions_[place / region_elements_].listed.push_back(
          {static_cast<int32_t>(place % region_elements_), origin, value});
      ++listed_;
    }
  }
  // Call between batches of entries.
  absl::Status LimitMemory();
  // After the last entry: the matrix, block by block.
  absl::StatusOr<std::optional<MatrixBlock>> Next();

 private:
  struct Entry {
    int32_t place;  // in its region
    Origin origin;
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

  void Accumulate(const Entry& entry) {
    dense_[entry.place * parts_] += entry.value.real();
    if (parts_ == 2) dense_[entry.place * 2 + 1] += entry.value.imag();
    if (entry.origin != kUnchecked) NoteOrigin(entry);
  }
  void NoteOrigin(const Entry& entry);
  absl::Status LoadRegion(Index index);

  std::string name_;
  Index rows_;
  Index parts_;
  Index region_elements_;
  Bands bands_;
  Index next_band_ = 0;
  Index loaded_region_ = 0;
  std::vector<double> dense_;
  std::vector<uint8_t> origins_;  // of the elements of `dense_`, once one is checked
  absl::Status counted_twice_;
  std::map<Index, Region> regions_;
  Index listed_ = 0;
  std::optional<File> scratch_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace tilewise
