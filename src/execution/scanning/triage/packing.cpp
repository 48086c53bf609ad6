#include "execution/scanning/triage/packing.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>

namespace provost {
namespace {

using namespace std::string_view_literals;

struct PackingMark {
  std::string_view bytes;
  Packing packing = Packing::none;
  std::size_t offset = 0;
};

// Tar comes first, because it starts with the name of a member, which may be anything.
constexpr auto packing_marks = std::to_array<PackingMark>({
    {"ustar\0"sv, Packing::tar, 257},
    {"ustar  \0"sv, Packing::tar, 257},
    {"\x1f\x8b\x08", Packing::compressed},
    {"\x1f\x9d\x90", Packing::compressed},
    {"\x50\x2a\x4d\x18", Packing::compressed},  // the frame that pzstd starts with
    {"\x02\x21\x4c\x18", Packing::compressed},
    {"\3757zXZ\0"sv, Packing::compressed},
    {"\x28\xb5\x2f\xfd", Packing::compressed},
    {"\x04\x22\x4d\x18", Packing::compressed},
    {"LZIP\x01", Packing::compressed},
    {"\xed\xab\xee\xdb", Packing::compressed},
    {"PK\x03\x04", Packing::archive},
    {"7z\xbc\xaf\x27\x1c", Packing::archive},
    {"Rar!\x1a\x07", Packing::archive},
    {"MSCF\0\0\0\0"sv, Packing::archive},
    {"!<arch>\n", Packing::archive},
});

// These two have marks that a text could start with.
bool is_bzip2(std::string_view bytes) {
  return bytes.size() >= 10 && bytes.starts_with("BZh") && bytes.substr(4).starts_with("1AY&SY");
}

bool is_cpio(std::string_view bytes) {
  const bool is_portable = bytes.starts_with("070707");
  const std::size_t header_size = is_portable ? 76 : 110;
  return (is_portable || bytes.starts_with("070701") || bytes.starts_with("070702")) &&
         bytes.size() > header_size &&
         bytes.find_first_not_of("0123456789abcdefABCDEF") >= header_size &&
         bytes.substr(0, bytes_that_tell_packing).find('\0') != std::string_view::npos;
}

// The oldest form has no mark, only the sum of its header, in which that field counts as spaces.
bool is_unmarked_tar(std::string_view bytes) {
  constexpr std::size_t sum_offset = 148;
  constexpr std::size_t sum_size = 8;
  if (bytes.size() < bytes_that_tell_packing || bytes[bytes_that_tell_packing - 1] != '\0') {
    return false;
  }
  unsigned long sum = sum_size * ' ';
  for (std::size_t place = 0; place < bytes_that_tell_packing; ++place) {
    sum += place - sum_offset < sum_size ? 0 : static_cast<unsigned char>(bytes[place]);
  }
  return std::strtoul(std::string(bytes.substr(sum_offset, sum_size)).c_str(), nullptr, 8) == sum;
}

}  // namespace

Packing packing_of(std::string_view first_bytes) {
  for (const PackingMark& mark : packing_marks) {
    if (first_bytes.substr(std::min(mark.offset, first_bytes.size())).starts_with(mark.bytes)) {
      return mark.packing;
    }
  }
  if (is_unmarked_tar(first_bytes)) {
    return Packing::tar;
  }
  if (is_bzip2(first_bytes)) {
    return Packing::compressed;
  }
  return is_cpio(first_bytes) ? Packing::archive : Packing::none;
}

}  // namespace provost
