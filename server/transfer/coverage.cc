#include "server/transfer/coverage.h"

#include <algorithm>
#include <bit>
#include <iterator>

#include "absl/strings/str_cat.h"

namespace tilewise::server {
namespace {

int CeilLog2(Index size) { return std::bit_width(static_cast<uint64_t>(size - 1)); }

// Follows the uncovered column ranges down a matrix, and emits a rectangle whenever one changes.
class GapSweep {
 public:
  explicit GapSweep(Index cols) { open_[0] = {cols, 0}; }

  void Cover(Index begin, Index end) {
    const Rect gap = Close(std::prev(open_.upper_bound(begin)));
    if (gap.col < begin) open_[gap.col] = {begin, row_};
    if (end < gap.col + gap.cols) open_[end] = {gap.col + gap.cols, row_};
  }

  void Uncover(Index begin, Index end) {
    if (const auto right = open_.find(end); right != open_.end()) end += Close(right).cols;
    if (auto left = open_.lower_bound(begin); left != open_.begin()) {
      if ((--left)->second.end == begin) begin = Close(left).col;
    }
    open_[begin] = {end, row_};
  }

  void MoveTo(Index row) {
    if (row == row_) return;
    // A range that closed and opened again on one row is still the same rectangle.
    for (const Rect& gap : closed_) {
      const auto again = open_.find(gap.col);
      if (again != open_.end() && again->second.end == gap.col + gap.cols) {
        again->second.top = gap.row;
      } else {
        gaps_.push_back(gap);
      }
    }
    closed_.clear();
    row_ = row;
  }

  size_t found() const { return gaps_.size(); }

  std::vector<Rect> Finish() && {
    while (!open_.empty()) Close(open_.begin());
    MoveTo(row_ + 1);
    return std::move(gaps_);
  }

 private:
  struct Range {
    Index end = 0;
    Index top = 0;
  };

  Rect Close(std::map<Index, Range>::iterator range) {
    const auto [end, top] = range->second;
    const Rect gap{top, range->first, row_ - top, end - range->first};
    open_.erase(range);
    if (!gap.empty()) closed_.push_back(gap);
    return gap;
  }

  Index row_ = 0;
  std::map<Index, Range> open_;  // by first column
  std::vector<Rect> closed_;     // on this row
  std::vector<Rect> gaps_;
};

}  // namespace

absl::Status Coverage::Claim(Rect tile) {
  if (const std::optional<Rect> earlier = FindOverlap(tile)) {
    if (*earlier == tile) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("the tile ", ToString(tile), " overlaps the earlier tile ", ToString(*earlier),
                     "; only the very same rectangle may be sent again"));
  }
  if (tiles_ == kMaxTiles) {
    return absl::ResourceExhaustedError(
        absl::StrCat("an upload takes at most ", kMaxTiles, " tiles; send larger ones"));
  }
  const int height = CeilLog2(tile.rows);
  groups_.try_emplace({height, CeilLog2(tile.cols)}, BandOrder{height})
      .first->second.insert(
          {tile.row, tile.col, static_cast<int32_t>(tile.rows), static_cast<int32_t>(tile.cols)});
  unacknowledged_.emplace(tile.row, tile.col);
  ++tiles_;
  return absl::OkStatus();
}

void Coverage::Acknowledge(Rect tile) {
  if (unacknowledged_.erase({tile.row, tile.col}) > 0) acknowledged_ += tile.shape().elements();
}

std::optional<Rect> Coverage::FindOverlap(Rect tile) const {
  for (const auto& [sizes, entries] : groups_) {
    const int shift = sizes.first;
    const Index first_col = tile.col - (Index{1} << sizes.second) + 1;
    const Index last_band = (tile.row + tile.rows - 1) >> shift;
    for (Index band = (tile.row >> shift) - 1; band <= last_band;) {
      auto entry = entries.lower_bound({band << shift, first_col});
      for (; entry != entries.end() && entry->row >> shift == band &&
             entry->col < tile.col + tile.cols;
           ++entry) {
        if (!Intersect(entry->rect(), tile).empty()) return entry->rect();
      }
      if (entry == entries.end()) break;
      band = std::max(band + 1, entry->row >> shift);
    }
  }
  return std::nullopt;
}

std::vector<Rect> Coverage::Missing(size_t limit) const {
  if (missing_elements() == 0) return {};
  std::vector<const Entry*> tops;
  for (const auto& [sizes, entries] : groups_) {
    for (const Entry& entry : entries) {
      if (!unacknowledged_.contains({entry.row, entry.col})) tops.push_back(&entry);
    }
  }
  std::vector<const Entry*> bottoms = tops;
  const auto bottom_of = [](const Entry* entry) { return entry->row + entry->rows; };
  std::ranges::sort(tops, {}, &Entry::row);
  std::ranges::sort(bottoms, {}, bottom_of);

  GapSweep sweep(shape_.cols);
  auto top = tops.begin();
  auto bottom = bottoms.begin();
  while (bottom != bottoms.end() && sweep.found() < limit) {
    if (top != tops.end() && (*top)->row < bottom_of(*bottom)) {
      const Entry& entry = **top++;
      sweep.MoveTo(entry.row);
      sweep.Cover(entry.col, entry.col + entry.cols);
    } else {
      const Entry& entry = **bottom++;
      sweep.MoveTo(bottom_of(&entry));
      sweep.Uncover(entry.col, entry.col + entry.cols);
    }
  }
  sweep.MoveTo(shape_.rows);
  // After an early stop, only the rectangles found before it are true, and they come first.
  std::vector<Rect> gaps = std::move(sweep).Finish();
  if (gaps.size() > limit) gaps.resize(limit);
  return gaps;
}

}  // namespace tilewise::server
