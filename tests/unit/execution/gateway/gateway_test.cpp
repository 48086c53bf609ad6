#include <gmock/gmock.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/encoding.h"
#include "execution/gateway/injection.h"
#include "execution/gateway/network_log.h"
#include "execution/gateway/opening.h"
#include "execution/gateway/tls/authority.h"
#include "support/error_from.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

using testing::HasSubstr;

TEST(Injection, ChangesOnlyTheCredentialsOwnPlaces) {
  const HttpRequest sent{.method = "GET",
                         .target = "/PH?a=PH&key=PH&b=1",
                         .fields = {{"authorization", "basic " + to_base64("me:PH")},
                                    {"User-Agent", "PH"},
                                    {"X-Own", "a PH b"}}};
  const Secret value("v&1/");
  HttpRequest request = sent;
  ASSERT_TRUE(inject(request, "PH", {}, value));
  EXPECT_EQ(request.target, sent.target);
  EXPECT_EQ(request.fields[0].value, "basic " + to_base64("me:v&1/"));
  EXPECT_EQ(request.fields[1].value + request.fields[2].value, "PHa PH b");

  request = sent;
  ASSERT_TRUE(inject(request, "PH", {.headers = {"x-own"}, .query_keys = {"key"}}, value));
  EXPECT_EQ(request.target, "/PH?a=PH&key=v%261%2F&b=1");
  EXPECT_EQ(request.fields[0].value, sent.fields[0].value);
  EXPECT_EQ(request.fields[2].value, "a v&1/ b");

  request = sent;
  EXPECT_FALSE(inject(request, "PH", {.headers = {"X-Absent"}}, value));
  EXPECT_THAT(error_from([&] { inject(request, "PH", {.headers = {"X-Own"}}, Secret("a\r\nb")); }),
              HasSubstr("line break"));
}

TEST(Opening, TakesForHttpWhateverALenientServerWould) {
  for (const char* bytes :
       {"GET / HTTP/1.1\r\n", "\r\nget /a http/1.0 \n", "M-SEARCH\t*\tHTTP/1.1\r\n"}) {
    EXPECT_EQ(recognise_protocol(bytes), Protocol::http1) << bytes;
  }
  for (const char* bytes : {"", "G", "GET /a", "PRI * HT", "\x16"}) {
    EXPECT_EQ(recognise_protocol(bytes), std::nullopt) << bytes;
  }
  for (const char* bytes :
       {"GET key\r\n", "web GET / HTTP/1.1 200\n", "*1\r\n", "{\"a\": 1}", "\x01\x02"}) {
    EXPECT_EQ(recognise_protocol(bytes), Protocol::other) << bytes;
  }
  EXPECT_EQ(recognise_protocol("\x16\x03\x01"), Protocol::tls);
  EXPECT_EQ(recognise_protocol("PRI * HTTP/2.0\r\n"), Protocol::http2);
  EXPECT_EQ(recognise_protocol("SSH-2.0-x y\r\n"), Protocol::ssh);
}

TEST(Opening, TakesForHttpEveryMethodThatAScriptCanChoose) {
  for (const char* bytes : {"X1!~ / HTTP/1.1\r\n", "SSH-2.0-x / HTTP/1.1\r\n"}) {
    EXPECT_EQ(recognise_protocol(bytes), Protocol::http1) << bytes;
  }
  EXPECT_EQ(recognise_protocol(std::string("0032git-upload-pack /x") + '\0'), Protocol::other);
  EXPECT_EQ(recognise_protocol("42 <34>1 a line of syslog"), Protocol::other);
}

bool is_good(X509* leaf, const CertificateAuthority& authority, const std::string& name, Time at) {
  const Owned<X509> root(
      PEM_read_bio_X509(bio_of(authority.certificate_pem()).get(), nullptr, nullptr, nullptr));
  X509_STORE* store = X509_STORE_new();
  X509_STORE_CTX* context = X509_STORE_CTX_new();
  X509_STORE_add_cert(store, root.get());
  X509_STORE_CTX_init(context, store, leaf, nullptr);
  X509_STORE_CTX_set_flags(context, X509_V_FLAG_X509_STRICT);
  X509_STORE_CTX_set_time(context, 0, std::chrono::system_clock::to_time_t(at));
  X509_VERIFY_PARAM_set1_host(X509_STORE_CTX_get0_param(context), name.c_str(), 0);
  const bool is_verified = X509_verify_cert(context) == 1;
  X509_STORE_CTX_free(context);
  X509_STORE_free(store);
  return is_verified;
}

TEST(CertificateAuthority, CertificatesAreStrictBackdatedAndRenewed) {
  using std::chrono::days;
  const ScratchFolder folder;
  const Time start = now();
  CertificateAuthority authority(folder / "ca.pem", start);
  const std::string name = std::string(60, 'a') + ".api.test";
  const Owned<X509> first = authority.certificate_for({name}, start);
  EXPECT_TRUE(is_good(first.get(), authority, name, start - std::chrono::hours(12)));
  EXPECT_FALSE(is_good(first.get(), authority, "other.test", start));
  EXPECT_EQ(authority.certificate_for({name}, start + days(1)), first);
  EXPECT_FALSE(is_good(first.get(), authority, name, start + days(8)));
  EXPECT_TRUE(is_good(authority.certificate_for({name}, start + days(4)).get(), authority, name,
                      start + days(8)));

  const std::string pem = authority.certificate_pem();
  EXPECT_EQ(CertificateAuthority(folder / "ca.pem", start + days(3000)).certificate_pem(), pem);
  EXPECT_NE(CertificateAuthority(folder / "ca.pem", start + days(3400)).certificate_pem(), pem);
}

TEST(Leash, BoundsWhatACommandsConnectionsHoldTogether) {
  Allowance allowance({});
  Leash staying(allowance);
  staying.hold(most_held_bytes / 2);
  {
    Leash greedy(allowance);
    greedy.hold(most_held_bytes / 2);
    EXPECT_THROW(greedy.hold(most_held_bytes), Denied);
  }
  EXPECT_NO_THROW(staying.hold(most_held_bytes));
}

TEST(NetworkLog, CountsEveryEventWithinItsBounds) {
  std::size_t journalled = 0;
  NetworkLog log([] { return nullptr; }, [&](const NetworkEvent&) { ++journalled; });
  constexpr std::size_t each = NetworkLog::most_events;
  for (std::size_t number = 0; number < each; ++number) {
    log.record({.host = "a.test", .method = "GET", .path = "/" + std::to_string(number)});
  }
  EXPECT_EQ(log.events().size(), NetworkLog::most_with_paths + 1);
  EXPECT_FALSE(log.is_full());
  for (std::size_t number = 0; number < each; ++number) {
    log.record({.host = std::to_string(number) + ".test"});
  }
  EXPECT_TRUE(log.is_full());
  std::uint64_t total = 0;
  for (const NetworkEvent& event : log.events()) {
    total += event.count;
  }
  EXPECT_EQ(total, 2 * each);
  EXPECT_EQ(journalled, NetworkLog::most_events + 1);
}

}  // namespace
}  // namespace provost
