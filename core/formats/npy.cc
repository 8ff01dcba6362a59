#include "core/formats/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int64_t kMaxHeaderBytes = 1 << 16;

template <typename... Parts>
absl::Status Bad(const File& file, const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(file.name(), ": ", parts...));
}

// Reads the few kinds of Python literal that a header holds.
class Literals {
 public:
  explicit Literals(std::string_view text) : rest_(text) {}

  bool Take(std::string_view token) { return absl::ConsumePrefix(&Rest(), token); }
  bool done() { return Rest().empty(); }

  std::optional<std::string_view> String() {
    if (!Rest().starts_with('\'') && !rest_.starts_with('"')) return std::nullopt;
    const size_t end = rest_.find(rest_[0], 1);
    if (end == std::string_view::npos) return std::nullopt;
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::optional<bool> Boolean() {
    if (Take("True")) return true;
    return Take("False") ? std::optional(false) : std::nullopt;
  }

  std::optional<std::vector<Index>> Sizes() {
    if (!Take("(")) return std::nullopt;
    std::vector<Index> sizes;
    while (!Take(")")) {
      Index size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc() || size < 0) return std::nullopt;
      rest_.remove_prefix(end - rest_.data());
      sizes.push_back(size);
      Take("L");  // Python 2 marked its long integers.
      if (!Take(",") && !rest_.starts_with(')')) return std::nullopt;
    }
    return sizes;
  }

 private:
  std::string_view& Rest() { return rest_ = absl::StripLeadingAsciiWhitespace(rest_); }

  std::string_view rest_;
};

absl::Status ParseElementType(const File& file, std::string_view descr, NpyHeader& header) {
  constexpr std::string_view kCodes[] = {"b1", "i1", "i2", "i4", "i8", "u1", "u2",
                                         "u4", "u8", "f2", "f4", "f8", "c8", "c16"};
  std::string_view code = descr;
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  if (code.starts_with('O')) {
    return Bad(file, "holds an object array; convert it with astype(float) before saving it");
  }
  if (std::ranges::find(kCodes, code) == std::end(kCodes)) {
    return Bad(file, "holds elements of type ", Quoted(descr),
               "; only booleans, integers, and real and complex numbers up to double precision "
               "can be read");
  }
  header.kind = code[0];
  std::from_chars(code.data() + 1, code.data() + code.size(), header.item_bytes);
  header.big_endian = descr.starts_with('>');
  return absl::OkStatus();
}

absl::StatusOr<NpyHeader> ParseDictionary(const File& file, std::string_view text) {
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<std::vector<Index>> sizes;
  Literals literals(text);
  bool sound = literals.Take("{");
  while (sound && !literals.Take("}")) {
    const std::optional<std::string_view> key = literals.String();
    sound = literals.Take(":");
    if (key == "descr") {
      if (literals.Take("[")) return Bad(file, "holds a structured array, not a matrix of numbers");
      descr = literals.String();
    } else if (key == "fortran_order") {
      fortran_order = literals.Boolean();
    } else if (key == "shape") {
      sizes = literals.Sizes();
    } else {
      sound = false;
    }
    literals.Take(",");
  }
  if (!sound || !literals.done() || !descr || !fortran_order || !sizes) {
    return Bad(file, "the .npy header is malformed: ", Quoted(text));
  }
  NpyHeader header;
  RETURN_IF_ERROR(ParseElementType(file, *descr, header));
  if (sizes->size() > 2) {
    return Bad(file, "holds a ", sizes->size(), "-D array; a matrix has at most 2 dimensions");
  }
  header.vector = sizes->size() == 1;
  sizes->resize(2, 1);
  header.shape = {(*sizes)[0], (*sizes)[1]};
  header.order = *fortran_order ? Order::kColumnMajor : Order::kRowMajor;
  return header;
}

double HalfToDouble(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double value =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) value = fraction == 0 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
  return bits >> 15 ? -value : value;
}

template <typename Item>
Item Load(const std::byte* from, bool big_endian) {
  std::array<std::byte, sizeof(Item)> bytes;
  std::memcpy(bytes.data(), from, sizeof(Item));
  if (big_endian) std::ranges::reverse(bytes);
  return std::bit_cast<Item>(bytes);
}

// Decodes `count` real numbers, each by way of float64, which holds all but the largest integers.
void DecodeReals(const NpyHeader& header, const std::byte* from, Index count, double* to) {
  const auto decode = [&]<typename Item>(Item, auto convert) {
    for (Index i = 0; i < count; ++i) {
      to[i] = convert(Load<Item>(from + i * sizeof(Item), header.big_endian));
    }
  };
  const auto cast = [](auto item) { return static_cast<double>(item); };
  const auto integers = [&]<typename Signed>(Signed) {
    header.kind == 'i' ? decode(Signed{}, cast) : decode(std::make_unsigned_t<Signed>{}, cast);
  };
  const int bytes = header.kind == 'c' ? header.item_bytes / 2 : header.item_bytes;
  const bool floating = header.kind == 'f' || header.kind == 'c';
  if (header.kind == 'b') return decode(uint8_t{}, [](uint8_t item) { return item ? 1.0 : 0.0; });
  if (bytes == 1) return integers(int8_t{});
  if (bytes == 2) return floating ? decode(uint16_t{}, HalfToDouble) : integers(int16_t{});
  if (bytes == 4) return floating ? decode(float{}, cast) : integers(int32_t{});
  floating ? decode(double{}, cast) : integers(int64_t{});
}

}  // namespace

ScalarType NpyHeader::type() const {
  if (kind == 'c') return item_bytes == 8 ? ScalarType::kComplex64 : ScalarType::kComplex128;
  return kind == 'f' && item_bytes == 4 ? ScalarType::kFloat32 : ScalarType::kFloat64;
}

bool NpyHeader::Holds(ScalarType to) const {
  return !big_endian && IsFloating(to) && kind == (IsComplex(to) ? 'c' : 'f') &&
         item_bytes == SizeOf(to);
}

absl::StatusOr<NpyHeader> ReadNpyHeader(const File& file) {
  ASSIGN_OR_RETURN(const int64_t size, file.Size());
  std::string start(std::min(size, kMaxHeaderBytes), '\0');
  RETURN_IF_ERROR(file.ReadAt(0, std::as_writable_bytes(std::span(start))));
  if (!start.starts_with(kNpyMagic))
    return Bad(file, "is not a .npy file: it starts with ", Quoted(start.substr(0, 8)));
  if (size < 12) return Bad(file, "is truncated inside its header");
  const int version = static_cast<uint8_t>(start[6]);
  if (version < 1 || version > 3) {
    return Bad(file, "has .npy version ", version, "; versions 1 to 3 can be read");
  }
  const int64_t length_bytes = version == 1 ? 2 : 4;
  int64_t length = 0;
  std::memcpy(&length, start.data() + 8, length_bytes);
  const int64_t data_offset = 8 + length_bytes + length;
  if (data_offset > size) return Bad(file, "is truncated inside its header");
  if (data_offset > kMaxHeaderBytes) {
    return Bad(file, "has a header of ", data_offset, " bytes; the limit is ", kMaxHeaderBytes);
  }
  ASSIGN_OR_RETURN(NpyHeader header,
                   ParseDictionary(file, std::string_view(start).substr(8 + length_bytes, length)));
  header.data_offset = data_offset;
  RETURN_IF_ERROR(CheckDenseSize(file.name(), header.type(), header.shape));
  const int64_t needed = header.shape.elements() * header.item_bytes;
  const int64_t held = size - data_offset;
  if (held != needed) {
    return Bad(file, held < needed ? "is truncated" : "goes on after its array", ": the header's ",
               ToString(header.shape), " elements take ", needed, " bytes, but the file holds ",
               held);
  }
  return header;
}

absl::Status ReadNpyElements(const File& file, const NpyHeader& header, Index first, Index count,
                             ScalarType to, std::byte* out) {
  const int64_t offset = header.data_offset + first * header.item_bytes;
  if (!IsFloating(to)) return Bad(file, "reads as a floating type, not as ", Name(to));
  if (header.Holds(to)) return file.ReadAt(offset, std::span(out, count * header.item_bytes));

  constexpr Index kPiece = 1 << 15;
  const Index parts = header.kind == 'c' ? 2 : 1;
  std::vector<std::byte> raw(std::min(count, kPiece) * header.item_bytes);
  std::vector<double> reals(std::min(count, kPiece) * parts);
  for (Index done = 0; done < count; done += kPiece) {
    const Index piece = std::min(kPiece, count - done);
    RETURN_IF_ERROR(file.ReadAt(offset + done * header.item_bytes,
                                std::span(raw).first(piece * header.item_bytes)));
    DecodeReals(header, raw.data(), piece * parts, reals.data());
    Dispatch(to, [&]<Scalar T>() {
      for (Index i = 0; i < piece; ++i) {
        const T value = Narrow<T>({reals[i * parts], parts == 2 ? reals[i * 2 + 1] : 0.0});
        std::memcpy(out + (done + i) * sizeof(T), &value, sizeof(T));
      }
    });
  }
  return absl::OkStatus();
}

std::string FormatNpyHeader(ScalarType type, Shape shape, bool vector) {
  constexpr size_t kPrefixBytes = 10;
  constexpr size_t kAlignment = 64;
  // In the order of ScalarType.
  constexpr std::string_view kCodes[] = {"<f4", "<f8", "<c8", "<c16", "|b1", "<i8"};
  static_assert(std::size(kCodes) == std::size(kStoredTypes));
  std::string text = absl::StrCat(
      "{'descr': '", kCodes[static_cast<int>(type)], "', 'fortran_order': False, 'shape': (",
      vector ? absl::StrCat(shape.elements(), ",") : absl::StrCat(shape.rows, ", ", shape.cols),
      "), }");
  text.append(kAlignment - 1 - (kPrefixBytes + text.size()) % kAlignment, ' ');
  text += '\n';
  const char version_and_length[] = {1, 0, static_cast<char>(text.size()), 0};
  return absl::StrCat(kNpyMagic, std::string_view(version_and_length, 4), text);
}

absl::Status CheckDenseSize(std::string_view name, ScalarType type, Shape shape) {
  constexpr double kMaxBytes = 0x1p56;
  constexpr Index kMaxSide = Index{1} << 48;
  const double bytes = static_cast<double>(shape.rows) * shape.cols * SizeOf(type);
  if (shape.rows < 0 || shape.cols < 0 || std::max(shape.rows, shape.cols) > kMaxSide ||
      bytes > kMaxBytes) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s: a dense %s %s matrix takes %.3g bytes; that is too large for any pool",
                        name, ToString(shape), Name(type), bytes));
  }
  return absl::OkStatus();
}

}  // namespace tilewise
