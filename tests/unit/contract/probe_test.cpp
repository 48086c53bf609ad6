#include "contract/probe.h"

#include <gmock/gmock.h>

#include "support/error_from.h"

namespace provost {
namespace {

using testing::FieldsAre;
using testing::HasSubstr;

TEST(Probe, ReadsEachKind) {
  EXPECT_THAT(parse_probe("tcp:65535"), FieldsAre(ProbeKind::tcp, 65535, ""));
  EXPECT_THAT(parse_probe("http:80"), FieldsAre(ProbeKind::http, 80, "/"));
  EXPECT_THAT(parse_probe("http:80/a:b?c=d"), FieldsAre(ProbeKind::http, 80, "/a:b?c=d"));
  EXPECT_THAT(parse_probe("cdp:9222"), FieldsAre(ProbeKind::cdp, 9222, "/json/version"));
  EXPECT_THAT(parse_probe("process:node"), FieldsAre(ProbeKind::process, 0, "node"));
  EXPECT_THAT(parse_probe("file:日本 語"), FieldsAre(ProbeKind::file, 0, "日本 語"));
  EXPECT_THAT(parse_probe("command:test a:b"), FieldsAre(ProbeKind::command, 0, "test a:b"));
}

TEST(Probe, RefusesByNamingTheFault) {
  const auto complaint = [](const char* text) { return error_from([&] { parse_probe(text); }); };
  for (const char* text : {"tcp:0", "tcp:65536", "tcp:", "tcp:80/x", "http://localhost:80/"}) {
    EXPECT_THAT(complaint(text), HasSubstr("needs a port"));
  }
  for (const char* text : {"", "8080", "tcp", "udp:53"}) {
    EXPECT_THAT(complaint(text), HasSubstr("is none of"));
  }
  EXPECT_THAT(complaint("http:80/a\r\nHost: b"), HasSubstr("percent-encode"));
  EXPECT_THAT(complaint("command: "), HasSubstr("names nothing"));
}

}  // namespace
}  // namespace provost
