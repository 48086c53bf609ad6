// The calling conventions of nghttp2, for C++.
#pragma once

#include <nghttp2/nghttp2.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "execution/gateway/relay/http2_session.h"

namespace provost::nghttp2 {

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

// Only fatal errors throw. The others mean that a stream is gone, or is not waiting for the call.
template <class Result>
Result checked(Result result) {
  if (result < 0 && nghttp2_is_fatal(static_cast<int>(result)) != 0) {
    throw Error(std::string("cannot relay HTTP/2: ") + nghttp2_strerror(static_cast<int>(result)));
  }
  return result;
}

inline std::string_view view_of(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// nghttp2 copies what these point to, and changes none of it.
inline std::vector<nghttp2_nv> pairs_of(const Http2Headers& headers) {
  const auto bytes_of = [](const std::string& text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  std::vector<nghttp2_nv> pairs;
  for (const http::Fields* fields : {&headers.pseudo, &headers.fields}) {
    for (const auto& [name, value] : *fields) {
      const std::uint8_t flags =
          headers.never_indexed.contains(name) ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE;
      pairs.push_back({bytes_of(name), bytes_of(value), name.size(), value.size(), flags});
    }
  }
  return pairs;
}

inline bool ends_stream(const nghttp2_frame& frame) {
  return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
         (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

// A method as a callback of nghttp2. No exception may pass through the library.
template <auto Method>
struct Callback;
template <class Owner, class Result, class... Arguments, Result (Owner::*Method)(Arguments...)>
struct Callback<Method> {
  static Result call(nghttp2_session* /*session*/, Arguments... arguments, void* owner) noexcept {
    try {
      return (static_cast<Owner*>(owner)->*Method)(arguments...);
    } catch (const std::exception&) {
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
  }
};

}  // namespace provost::nghttp2
