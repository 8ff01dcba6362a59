#include "core/formats/unicode.h"

#include <unistd.h>

#include <cstring>
#include <locale>

namespace tilewise {
namespace {

using Facet = std::codecvt<char16_t, char8_t, std::mbstate_t>;

const Facet& TheFacet() { return std::use_facet<Facet>(std::locale::classic()); }

}  // namespace

bool IsUtf8(std::string_view text) {
  const std::u8string bytes(text.begin(), text.end());
  std::mbstate_t state{};
  return TheFacet().length(state, bytes.data(), bytes.data() + bytes.size(), bytes.size()) ==
         std::ssize(bytes);
}

bool Utf16Decoder::Append(std::string_view piece, std::string& text) {
  unused_ += piece;
  std::u16string units(unused_.size() / 2, 0);
  if (order_ == std::endian::native) {
    std::memcpy(units.data(), unused_.data(), 2 * units.size());
  } else {
    swab(unused_.data(), units.data(), 2 * std::ssize(units));
  }
  std::u8string bytes(3 * units.size(), 0);
  std::mbstate_t state{};
  const char16_t* read = nullptr;
  char8_t* written = nullptr;
  const auto result = TheFacet().out(state, units.data(), units.data() + units.size(), read,
                                     bytes.data(), bytes.data() + bytes.size(), written);
  text.append(bytes.data(), written);
  unused_.erase(0, 2 * (read - units.data()));
  return result != Facet::error;
}

}  // namespace tilewise
