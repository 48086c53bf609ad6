// Writes the JSON of a struct straight into text. It gives what to_json_text() does, at half
// the cost, and is for the few large objects that every operation writes.
#pragma once

#include <string>
#include <string_view>

#include "base/codec.h"
#include "base/text.h"

namespace provost {

class JsonTextWriter {
 public:
  template <class Value>
  static std::string text_of(const Value& value) {
    JsonTextWriter writer;
    writer.write(value);
    return std::move(writer.text_);
  }

  template <class Value>
  void operator()(std::string_view name, const Value& value, Required = {}) {
    begin_member(name);
    write(value);
    if constexpr (codec::Bytes<Value>) {
      if (const json::value exact = codec::write_exact(value); !exact.is_null()) {
        begin_member(name, "_base64");
        text_ += json::serialize(exact);
      }
    }
  }

 private:
  void separate() {
    if (text_.back() != '{' && text_.back() != '[') {
      text_ += ',';
    }
  }

  void begin_member(std::string_view name, std::string_view ending = {}) {
    separate();
    text_ += '"';
    text_.append(name).append(ending);
    text_ += '"';
    text_ += ':';
  }

  template <class Value>
  void write(const Value& value) {
    if constexpr (std::is_same_v<Value, std::string>) {
      is_utf8(value) ? append_json_string(value, text_) : append_json_string(to_utf8(value), text_);
    } else if constexpr (std::is_same_v<Value, bool>) {
      text_ += value ? "true" : "false";
    } else if constexpr (std::is_integral_v<Value>) {
      text_ += std::to_string(value);
    } else if constexpr (std::is_enum_v<Value>) {
      append_json_string(name_of(value), text_);
    } else if constexpr (std::is_same_v<Value, Time>) {
      append_json_string(format_time(value), text_);
    } else if constexpr (codec::is_a<Value, std::optional>) {
      value ? write(*value) : void(text_ += "null");
    } else if constexpr (codec::is_a<Value, std::vector>) {
      text_ += '[';
      for (const auto& item : value) {
        separate();
        write(item);
      }
      text_ += ']';
    } else if constexpr (codec::is_a<Value, std::variant>) {
      std::visit([this](const auto& chosen) { write(chosen); }, value);
    } else if constexpr (requires { &Value::template describe<const Value, JsonTextWriter>; }) {
      write_struct(value);
    } else {
      text_ += json::serialize(to_json(value));
    }
  }

  template <class Struct>
  void write_struct(const Struct& value) {
    if constexpr (requires { value.reference; }) {
      if (!value.reference.empty()) {
        write(value.reference);
        return;
      }
    }
    text_ += '{';
    if constexpr (codec::Tagged<Struct>) {
      begin_member("type");
      append_json_string(Struct::type, text_);
    }
    Struct::describe(value, *this);
    text_ += '}';
  }

  std::string text_;
};

}  // namespace provost
