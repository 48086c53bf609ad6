// Masks the secrets in one HTTP reply of any version, compressed or not.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/http/message.h"
#include "control/secrets/redaction/redactor.h"
#include "execution/gateway/relay/coding.h"
#include "execution/gateway/relay/decoding_budget.h"

namespace provost {

// Takes out of a request the offers of compression that no mask can see through.
void ask_for_readable_reply(http::Fields& request);

// In names and values. With null secrets nothing changes.
void mask_fields(const SharedPatterns& secrets, http::Fields& fields);

// For a reply that has a body. All but the destructor may throw UnreadableReply.
class ReplyMask {
 public:
  // `fields` are the server's own. The budget must outlive the mask.
  ReplyMask(SharedPatterns secrets, int status, const http::Fields& fields, DecodingBudget& budget);
  ReplyMask(const ReplyMask&) = delete;
  ReplyMask& operator=(const ReplyMask&) = delete;
  ~ReplyMask();

  // A token may be renewed while a reply streams.
  void use(const SharedPatterns& secrets) { redactor_.use(secrets_ = secrets); }

  // Whether the body is decoded and encoded anew. Otherwise it keeps its length.
  bool recodes() const { return !stages_.empty(); }

  // For the head and for trailers: masks them, and removes what recoding makes untrue.
  void adapt(http::Fields& fields) const;

  // The client can decode all that the sink has got when this returns.
  void feed(std::string_view bytes, const ByteSink& sink);
  void finish(const ByteSink& sink);

 private:
  struct Stage {
    std::unique_ptr<Decoder> decoder;
    std::unique_ptr<Encoder> encoder;
    std::size_t window = 0;
  };

  void decode(std::size_t depth, std::string_view bytes, const ByteSink& sink);
  void encode(std::size_t depth, std::string_view bytes, Flush flush, const ByteSink& sink);

  SharedPatterns secrets_;
  DecodingBudget& budget_;
  Redactor redactor_;
  std::vector<Stage> stages_;  // the outermost coding first
  bool has_input_ = false;
  bool needs_flush_ = false;
};

}  // namespace provost
