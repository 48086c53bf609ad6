#include "execution/gateway/ssh/ssh_wire.h"

#include "base/error.h"

namespace provost {

std::string_view SshReader::bytes(std::size_t count) {
  if (count > rest_.size()) {
    throw Error(ErrorKind::invalid, "the SSH data is cut short");
  }
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

std::uint32_t SshReader::number() {
  std::uint32_t number = 0;
  for (const unsigned char byte : bytes(4)) {
    number = (number << 8) | byte;
  }
  return number;
}

void SshReader::expect_end() const {
  if (!at_end()) {
    throw Error(ErrorKind::invalid, "the SSH data goes on after its end");
  }
}

std::string ssh_number(std::size_t number) {
  std::string bytes;
  for (const int shift : {24, 16, 8, 0}) {
    bytes += static_cast<char>(number >> shift);
  }
  return bytes;
}

std::string ssh_strings(std::initializer_list<std::string_view> strings) {
  std::string bytes;
  for (const std::string_view string : strings) {
    bytes.append(ssh_number(string.size())).append(string);
  }
  return bytes;
}

}  // namespace provost
