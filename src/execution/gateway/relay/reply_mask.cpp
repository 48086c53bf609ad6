#include "execution/gateway/relay/reply_mask.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "execution/gateway/relay/header_fields.h"

namespace provost {
namespace {

constexpr std::size_t most_codings = 3;

bool describes_exact_bytes(const http::Field& field) {
  static constexpr std::array<std::string_view, 6> names{
      "content-length", "content-digest", "content-md5", "digest", "repr-digest", "x-goog-hash"};
  const std::string name = lower_case(field.name);
  return std::ranges::find(names, name) != names.end() || name.starts_with("x-amz-checksum-");
}

std::vector<std::string> codings_in(const http::Fields& fields, std::string_view name) {
  std::vector<std::string> codings = field_items(fields, name);
  std::erase(codings, "identity");
  return codings;
}

}  // namespace

void ask_for_readable_reply(http::Fields& request) {
  remove_field(request, "Sec-WebSocket-Extensions");
  const std::string type = lower_case(field_value(request, "Content-Type").value_or(""));
  if (type.starts_with("application/grpc")) {
    set_field(request, "grpc-accept-encoding", "identity");
  }
}

void mask_fields(const SharedPatterns& secrets, http::Fields& fields) {
  if (!secrets) {
    return;
  }
  for (http::Field& field : fields) {
    // The client would learn the length from the body anyway.
    if (http::equal_ignoring_case(field.name, "Content-Length") &&
        field.value.find_first_not_of("0123456789 \t") == std::string::npos) {
      continue;
    }
    field.name = redact(secrets, field.name, MaskStyle::same_length);
    field.value = redact(secrets, field.value, MaskStyle::same_length);
  }
}

ReplyMask::ReplyMask(SharedPatterns secrets, int status, const http::Fields& fields,
                     DecodingBudget& budget)
    : secrets_(std::move(secrets)), budget_(budget), redactor_(secrets_, MaskStyle::same_length) {
  const auto unreadable = [&](const std::string& name, const std::string& fault) {
    const std::string value = redact(secrets_, *field_value(fields, name), MaskStyle::same_length);
    return UnreadableReply("its " + name + " " + in_backticks(value) + " " + fault);
  };
  if (!codings_in(fields, "grpc-encoding").empty()) {
    throw unreadable("grpc-encoding", "is not identity");
  }
  const std::vector<std::string> codings = codings_in(fields, "Content-Encoding");
  if (codings.size() > most_codings) {
    throw unreadable("Content-Encoding", "has more than " + count_of(most_codings, "coding"));
  }
  if (status == 206 && !codings.empty()) {
    throw unreadable("Content-Encoding", "cannot be decoded from a part; ask without Range");
  }
  for (const std::string& coding : codings) {
    stages_.insert(stages_.begin(), Stage{.decoder = make_decoder(coding)});
    if (!stages_.front().decoder) {
      throw unreadable("Content-Encoding", "is not gzip, deflate, br or zstd");
    }
  }
}

ReplyMask::~ReplyMask() {
  for (const Stage& stage : stages_) {
    budget_.release_window(stage.window);
  }
}

void ReplyMask::adapt(http::Fields& fields) const {
  if (recodes()) {
    std::erase_if(fields, describes_exact_bytes);
  }
  mask_fields(secrets_, fields);
}

void ReplyMask::feed(std::string_view bytes, const ByteSink& sink) {
  if (!recodes()) {
    redactor_.feed(bytes, sink);
    return;
  }
  has_input_ = has_input_ || !bytes.empty();
  decode(0, bytes, sink);
  if (std::exchange(needs_flush_, false)) {
    encode(stages_.size(), {}, Flush::now, sink);
  }
}

void ReplyMask::finish(const ByteSink& sink) {
  if (!recodes()) {
    redactor_.finish(sink);
    return;
  }
  if (!has_input_) {
    return;
  }
  if (!std::ranges::all_of(stages_, &Decoder::is_complete, &Stage::decoder)) {
    throw UnreadableReply("its compressed body ends too early");
  }
  redactor_.finish(
      [&](std::string_view masked) { encode(stages_.size(), masked, Flush::later, sink); });
  encode(stages_.size(), {}, Flush::end, sink);
}

// `depth` is the number of codings that have been taken off the bytes.
void ReplyMask::decode(std::size_t depth, std::string_view bytes, const ByteSink& sink) {
  if (depth == stages_.size()) {
    redactor_.feed(bytes, [&](std::string_view masked) {
      needs_flush_ = true;
      encode(depth, masked, Flush::later, sink);
    });
    return;
  }
  Stage& stage = stages_[depth];
  stage.decoder->feed(bytes, [&](std::string_view decoded) {
    budget_.spend_on_decoded(decoded.size());
    const std::size_t growth =
        std::min(decoded.size(), stage.decoder->largest_window() - stage.window);
    stage.window += growth;
    budget_.hold_window(growth);
    decode(depth + 1, decoded, sink);
  });
}

void ReplyMask::encode(std::size_t depth, std::string_view bytes, Flush flush,
                       const ByteSink& sink) {
  if (depth == 0) {
    if (!bytes.empty()) {
      budget_.spend_on_encoded(bytes.size());
      sink(bytes);
    }
    return;
  }
  Stage& stage = stages_[depth - 1];
  if (!stage.encoder) {
    stage.encoder = stage.decoder->make_encoder();
  }
  stage.encoder->feed(bytes, flush, [&](std::string_view encoded) {
    encode(depth - 1, encoded, Flush::later, sink);
  });
  if (flush != Flush::later) {
    encode(depth - 1, {}, flush, sink);
  }
}

}  // namespace provost
