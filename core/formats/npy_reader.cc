// Reads a .npy file from front to back.
#include <utility>

#include "core/formats/bands.h"
#include "core/formats/npy.h"
#include "core/formats/readers.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

class NpyReader : public MatrixReader {
 public:
  NpyReader(File file, const NpyHeader& header, Index block_bytes)
      : file_(std::move(file)),
        header_(header),
        info_{header.type(), header.shape, header.vector},
        bands_(header.shape, header.order, block_bytes / SizeOf(info_.type)) {}

  const MatrixFileInfo& info() const override { return info_; }

  absl::StatusOr<std::optional<MatrixBlock>> Next() override {
    if (next_ == bands_.count()) return std::nullopt;
    const Index count = bands_[next_].shape().elements();
    MatrixBlock block{bands_[next_], header_.order, std::string(count * SizeOf(info_.type), '\0')};
    RETURN_IF_ERROR(ReadNpyElements(file_, header_, bands_.Start(next_), count, info_.type,
                                    reinterpret_cast<std::byte*>(block.data.data())));
    ++next_;
    return block;
  }

 private:
  File file_;
  NpyHeader header_;
  MatrixFileInfo info_;
  Bands bands_;
  Index next_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<MatrixReader>> OpenNpy(File file, Index block_bytes) {
  ASSIGN_OR_RETURN(const NpyHeader header, ReadNpyHeader(file));
  return std::make_unique<NpyReader>(std::move(file), header, block_bytes);
}

}  // namespace tilewise
