// UTF-8 and UTF-16, through the standard library's converter.
#pragma once

#include <bit>
#include <string>
#include <string_view>

namespace tilewise {

bool IsUtf8(std::string_view text);

// Turns UTF-16 that comes in pieces into UTF-8.
class Utf16Decoder {
 public:
  explicit Utf16Decoder(std::endian order) : order_(order) {}

  // Appends the next piece's text. Returns false if it is not UTF-16.
  bool Append(std::string_view piece, std::string& text);
  bool within_a_character() const { return !unused_.empty(); }

 private:
  std::endian order_;
  std::string unused_;
};

}  // namespace tilewise
