// SSH's data types, from RFC 4251 section 5.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace provost {

// Each call throws `invalid` if the bytes run out.
class SshReader {
 public:
  explicit SshReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(std::size_t count);
  std::uint8_t byte() { return static_cast<std::uint8_t>(bytes(1).front()); }
  std::uint32_t number();
  std::string_view string() { return bytes(number()); }

  bool at_end() const { return rest_.empty(); }
  // Throws `invalid` if bytes are left.
  void expect_end() const;

 private:
  std::string_view rest_;
};

std::string ssh_number(std::size_t number);
std::string ssh_strings(std::initializer_list<std::string_view> strings);

}  // namespace provost
