#include "core/formats/entry_sum.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/formats/matrix_input.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

constexpr Index kRegionBytes = 128 << 20;
constexpr Index kMaxListedEntries = 1 << 20;

}  // namespace

EntrySum::EntrySum(std::string name, const MatrixFileInfo& info, Index block_bytes)
    : name_(std::move(name)),
      rows_(info.shape.rows),
      parts_(IsComplex(info.type) ? 2 : 1),
      region_elements_(kRegionBytes / SizeOf(info.type)),
      bands_(info.shape, Order::kColumnMajor, block_bytes / SizeOf(info.type)),
      dense_(std::min(region_elements_, info.shape.elements()) * parts_) {}

void EntrySum::NoteOrigin(const Entry& entry) {
  if (origins_.empty()) origins_.resize(dense_.size() / parts_);
  origins_[entry.place] |= entry.origin;
  if (origins_[entry.place] != (kListed | kMirrored) || !counted_twice_.ok()) return;
  const Index place = loaded_region_ * region_elements_ + entry.place;
  const Index row = place % rows_ + 1;
  const Index col = place / rows_ + 1;
  counted_twice_ = absl::InvalidArgumentError(
      absl::StrCat(name_, ": lists both (", row, ", ", col, ") and (", col, ", ", row,
                   "), but a file with symmetry lists one triangle; if it lists the whole matrix, ",
                   "end its banner with 'general'"));
}

absl::Status EntrySum::LimitMemory() {
  if (listed_ < kMaxListedEntries) return absl::OkStatus();
  if (!scratch_) {
    ASSIGN_OR_RETURN(scratch_, OpenScratch(name_));
  }
  for (auto& [index, region] : regions_) {
    if (region.listed.empty()) continue;
    const std::vector<Entry> entries = std::exchange(region.listed, {});
    const std::span<const std::byte> bytes = std::as_bytes(std::span(entries));
    RETURN_IF_ERROR(scratch_->WriteAt(scratch_bytes_, bytes));
    region.stored.push_back({scratch_bytes_, entries.size()});
    scratch_bytes_ += std::ssize(bytes);
  }
  listed_ = 0;
  return absl::OkStatus();
}

absl::Status EntrySum::LoadRegion(Index index) {
  loaded_region_ = index;
  std::ranges::fill(dense_, 0.0);
  origins_.clear();
  const auto region = regions_.extract(index);
  if (region.empty()) return absl::OkStatus();
  for (const Extent& extent : region.mapped().stored) {
    std::vector<Entry> entries(extent.entries);
    RETURN_IF_ERROR(scratch_->ReadAt(extent.offset, std::as_writable_bytes(std::span(entries))));
    for (const Entry& entry : entries) Accumulate(entry);
  }
  for (const Entry& entry : region.mapped().listed) Accumulate(entry);
  return absl::OkStatus();
}

absl::StatusOr<std::optional<MatrixBlock>> EntrySum::Next() {
  if (next_band_ == bands_.count()) return std::nullopt;
  MatrixBlock block{bands_[next_band_], Order::kColumnMajor, {}};
  Index place = bands_.Start(next_band_++);
  const Index end = place + block.rect.shape().elements();
  while (place < end) {
    if (place / region_elements_ != loaded_region_) {
      RETURN_IF_ERROR(LoadRegion(place / region_elements_));
    }
    const Index first = place % region_elements_;
    const Index count = std::min(end - place, region_elements_ - first);
    block.data.append(reinterpret_cast<const char*>(dense_.data() + first * parts_),
                      count * parts_ * sizeof(double));
    place += count;
  }
  RETURN_IF_ERROR(counted_twice_);
  return block;
}

}  // namespace tilewise
