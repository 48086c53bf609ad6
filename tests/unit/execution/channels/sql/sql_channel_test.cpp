#include "execution/channels/sql/sql_channel.h"

#include <gmock/gmock.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include "execution/channels/sql/client_certificate.h"
#include "execution/channels/sql/database_url.h"
#include "execution/gateway/tls/authority.h"
#include "support/error_from.h"
#include "support/loopback_errand.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

using testing::HasSubstr;

std::string complaint_about(const SqlCall& call) {
  return error_from([&] { validate_sql_call(call); });
}

TEST(DatabaseUrl, VerifiesTheServerUnlessToldOtherwise) {
  const DatabaseUrl url = parse_database_url("postgresql://read%40er@db.test/shop");
  EXPECT_EQ(url.address.text(), "db.test:5432");
  EXPECT_EQ(url.user, "read@er");
  EXPECT_EQ(url.name, "shop");
  EXPECT_TRUE(url.is_verified());
  EXPECT_FALSE(parse_database_url("postgres://u@[::1]:6432/shop?sslmode=require").is_verified());
}

TEST(SqlCall, IsCheckedWithItsPlaceholders) {
  EXPECT_EQ(complaint_about({"postgresql://u@db.test/{region}", "SELECT {day}"}), "(no error)");
  EXPECT_EQ(complaint_about({"sqlite:/srv/shop.db"}), "(no error)");
  for (const auto& [database, complaint] : std::map<std::string, std::string>{
           {"postgresql://u:hunter2@db.test/shop", "no password"},
           {"postgresql://u@db.test/shop?password=hunter2", "no password"},
           {"postgresql://u@db.test/shop?host=other.test", "no option but sslmode"},
           {"postgresql://u@db.test/shop?sslmode=prefer", "verify-full, require or disable"},
           {"postgresql://u@a.test,b.test/shop", "one host"},
           {"postgresql://u@%2Frun%2Fpostgresql/shop", "one host"},
           {"postgresql://u@db.test:70000/shop", "port"},
           {"postgresql://db.test/shop", "needs a user"},
           {"postgresql://u@db.test", "needs a user and a name"},
           {"mysql://u@db.test/shop", "must be postgresql://"},
           {"sqlite:shop.db", "absolute path"}}) {
    EXPECT_THAT(complaint_about({database}),
                testing::AllOf(HasSubstr(complaint), testing::Not(HasSubstr("hunter2"))));
  }
  EXPECT_THAT(complaint_about({.database = "sqlite:/a", .secret = "s"}), HasSubstr("neither"));
  EXPECT_THAT(complaint_about({.database = "sqlite:/a", .max_rows = 0}), HasSubstr("at least 1"));
  EXPECT_THAT(complaint_about({.database = "postgresql://u@h/d?sslmode=disable",
                               .certificate_authority = "ca"}),
              HasSubstr("needs TLS"));
}

TEST(PostgresqlChannel, APasswordForTlsGoesToNoUnverifiedServer) {
  for (const std::string mode : {"disable", "require", "verify-full"}) {
    const LoopbackListener silent;
    LoopbackErrand errand;
    errand.secrets = {{"password", "made-up"}};
    errand.secrets_need_encryption = true;
    errand.should_cancel = [&] { return silent.was_dialled(); };
    std::string database = "postgresql://u@db.test:";
    database.append(silent.port()).append("/shop?sslmode=").append(mode);
    const ChannelReply reply =
        run_sql({.database = database, .statement = "SELECT 1", .secret = "password"}, errand);
    EXPECT_EQ(reply.delivery, Delivery::not_sent);
    EXPECT_EQ(silent.was_dialled(), mode == "verify-full") << reply.problem;
  }
}

TEST(ClientCertificate, NamesTheUserAndLastsMinutes) {
  const ScratchFolder folder;
  const CertificateAuthority authority(folder / "ca.pem");
  const Secret issued = issue_client_certificate(Secret(read_file(folder / "ca.pem")), "reader");
  const auto first_in = [](std::string_view pem) {
    return Owned<X509>(PEM_read_bio_X509(bio_of(pem).get(), nullptr, nullptr, nullptr));
  };
  const Owned<X509> certificate = first_in(issued.reveal());
  const Owned<X509> issuer = first_in(authority.certificate_pem());
  EXPECT_EQ(X509_verify(certificate.get(), X509_get0_pubkey(issuer.get())), 1);
  std::string subject(64, '\0');
  EXPECT_STREQ(X509_NAME_oneline(X509_get_subject_name(certificate.get()), subject.data(), 64),
               "/CN=reader");
  time_t later = time(nullptr) + 240;
  EXPECT_GT(X509_cmp_current_time(X509_get0_notAfter(certificate.get())), 0);
  EXPECT_LT(X509_cmp_time(X509_get0_notAfter(certificate.get()), &later), 0);

  EXPECT_THAT(
      error_from([&] { issue_client_certificate(Secret(authority.certificate_pem()), "reader"); }),
      HasSubstr("must hold a private key"));
}

}  // namespace
}  // namespace provost
