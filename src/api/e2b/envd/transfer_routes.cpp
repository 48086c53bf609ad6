// `/files`: the bytes of files, in and out.

#include "api/e2b/envd/connect.h"
#include "api/e2b/envd/entry_json.h"
#include "api/e2b/envd/multipart.h"
#include "base/http/url.h"
#include "contract/validation.h"
#include "execution/gateway/relay/coding.h"
#include "harness/e2b/inside/file_call.h"
#include "harness/e2b/inside/signed_urls.h"
#include "harness/e2b/sandboxes.h"

namespace provost::e2b {
namespace {

constexpr std::size_t most_files_of_a_form = 10'000;

Caller by_signature_or_access_token(const Arrival& arrival) {
  const rest::Query& query = arrival.query;
  const std::optional<std::string> signature = query.text("signature");
  if (!signature) {
    return by_access_token(arrival);
  }
  Signer signer = find_signer(arrival.backend.parts, arrival.backend.sandboxes.book(),
                              {.path = query.text("path").value_or(""),
                               .writes = arrival.head.method == "POST",
                               .user = query.text("username").value_or(""),
                               .expires_at = query.number("signature_expiration"),
                               .signature = *signature});
  return {std::move(signer.identity), std::move(signer.sandbox_id)};
}

// A signature covers no header.
Workplace workplace_for_transfer(const Call& call) {
  const std::optional<std::string> user = call.query.text("username");
  return workplace_of(call, call.query.text("signature") ? user.value_or("") : user);
}

// The status waits for the first byte. A later failure cuts the reply short.
void download(Call& call) {
  const std::string path = call.query.text("path").value_or("");
  FileCall file(workplace_for_transfer(call), {.verb = FileVerb::read, .path = path}, longest_work);
  const Wait wait = wait_of(call);
  std::string bytes = file.read(wait);
  const std::string name = http::percent_encode(path.substr(path.rfind('/') + 1));
  call.exchange.begin_body(http::bytes_type, bytes.empty() ? std::optional(0) : std::nullopt,
                           {{"Content-Disposition", "attachment; filename*=UTF-8''" + name},
                            {"Provost-Operation-Id", file.operation_id()}});
  for (; !bytes.empty(); bytes = file.read(wait)) {
    call.exchange.write(bytes);
  }
}

std::map<std::string, std::string> metadata_of(const http::Head& head) {
  constexpr std::string_view prefix = "x-metadata-";
  std::map<std::string, std::string> metadata;
  for (const http::Field& field : head.fields) {
    if (const std::string name = lower_case(field.name); name.starts_with(prefix)) {
      metadata[name.substr(prefix.size())] = field.value;
    }
  }
  return metadata;
}

void read_decoded_body(const Call& call, const ByteSink& sink) {
  const std::string coding = lower_case(call.head().field("Content-Encoding").value_or("identity"));
  if (coding == "identity") {
    call.exchange.read_body(sink);
    return;
  }
  if (coding != "gzip") {
    refuse_input("`Content-Encoding` must be gzip or identity");
  }
  const std::unique_ptr<Decoder> decoder = make_decoder(coding);
  try {
    call.exchange.read_body([&](std::string_view bytes) { decoder->feed(bytes, sink); });
  } catch (const UnreadableReply&) {
    refuse_input("the body is not gzip, or is damaged");
  }
  if (!decoder->is_complete()) {
    refuse_input("the body ends in the middle of its gzip stream");
  }
}

// Each file is an operation of its own. Those before one that fails stay.
void upload(Call& call) {
  const Workplace place = workplace_for_transfer(call);
  const std::string path = call.query.text("path").value_or("");
  const std::string type = call.head().field("Content-Type").value_or("");
  json::array written;
  std::optional<Upload> file;
  const auto begin = [&](const std::string& field, const std::string& file_name) {
    if (field != "file") {
      return;
    }
    if (path.empty() ? file_name.empty() : !written.empty()) {
      refuse_input("give one file and its `path`, or else a `filename` for each file");
    }
    validate_count(written.size() + 1, most_files_of_a_form, "files");
    file.emplace(place, path.empty() ? file_name : path, metadata_of(call.head()), wait_of(call));
  };
  const auto add = [&](std::string_view bytes) {
    if (file) {
      file->add(bytes);
    }
  };
  const auto end = [&] {
    if (file) {
      written.push_back(written_json(file->finish()));
      file.reset();
    }
  };
  if (lower_case(type).starts_with("multipart/")) {
    MultipartSplitter splitter(type, {begin, add, end});
    read_decoded_body(call, [&](std::string_view bytes) { splitter.feed(bytes); });
    splitter.finish();
  } else {
    begin("file", "");
    read_decoded_body(call, add);
    end();
  }
  if (written.empty()) {
    refuse_input("the form has no part with the name `file`");
  }
  call.reply(written);
}

}  // namespace

std::vector<Route> transfer_routes() {
  return {{"GET", "/files", download, by_signature_or_access_token},
          {"POST", "/files", upload, by_signature_or_access_token, as_api_error, true}};
}

}  // namespace provost::e2b
