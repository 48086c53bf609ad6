// Splits a `multipart/form-data` body as it arrives. Every method throws `invalid`.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace provost::e2b {

// Of a header's value, as in `form-data; name="file"`.
std::optional<std::string> parameter_of(std::string_view value, std::string_view name);

class MultipartSplitter {
 public:
  struct Listener {
    std::function<void(const std::string& name, const std::string& file_name)> begin;
    std::function<void(std::string_view)> content;
    std::function<void()> end;  // the part is whole
  };

  MultipartSplitter(std::string_view content_type, Listener listener);

  void feed(std::string_view bytes);
  void finish() const;

 private:
  enum class State : std::uint8_t { preamble, after_delimiter, content, epilogue };

  // False if they need more bytes.
  bool take_content();
  bool take_head();

  std::string delimiter_;
  Listener listener_;
  State state_ = State::preamble;
  std::string held_ = "\r\n";  // so that the first delimiter looks like the others
  std::string_view rest_;      // of `held_`, during feed()
};

}  // namespace provost::e2b
