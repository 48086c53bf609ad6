#include "control/audit/format/verification.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "base/error.h"
#include "base/text.h"

namespace provost {
namespace {

using Lines = std::vector<std::string>;
using testing::HasSubstr;

SigningKey key_from(char filler) {
  return SigningKey(std::string(SigningKey::seed_size, filler));
}

Lines make_log(std::int64_t records, const std::string& note = "é", char signer = 'a') {
  Lines lines;
  AuditHead head{.tenant = "shop", .hash = std::string(audit_origin), .time = "then"};
  while (head.sequence < records) {
    AuditRecord record{.tenant = head.tenant,
                       .sequence = ++head.sequence,
                       .time = "now",
                       .event = "thing.happened",
                       .salt = "00ff",
                       .payload = R"({"count":7,"note":")" + note + "\"}",
                       .previous_hash = head.hash};
    record.payload_hash = record.compute_payload_hash();
    record.hash = head.hash = record.compute_hash();
    lines.push_back(record.to_line());
  }
  head.sign(key_from(signer));
  lines.push_back(head.to_line());
  return lines;
}

AuditReport verify_text(std::string_view text, std::size_t block = 4096,
                        const std::optional<AuditHead>& earlier = std::nullopt) {
  AuditVerifier verifier({key_from('a').public_key()}, earlier);
  for (std::size_t at = 0; at < text.size(); at += block) {
    verifier.feed(text.substr(at, block));
  }
  return verifier.finish();
}

// "intact", or the line and the problem.
std::string finding(const Lines& lines, const std::optional<AuditHead>& earlier = std::nullopt) {
  const AuditReport report = verify_text(join(lines, "\n"), 4096, earlier);
  return report.intact
             ? "intact"
             : std::to_string(report.line.value_or(0)) + ": " + report.problem.value_or("");
}

TEST(AuditVerifier, AcceptsAnExportHoweverItIsCutOrSaved) {
  EXPECT_TRUE(rc::check([] {
    const auto records = *rc::gen::inRange(0, 6);
    const std::string ending = *rc::gen::element<std::string>("\n", "\r\n", "\n\n");
    const std::string text = *rc::gen::element<std::string>("", "\xEF\xBB\xBF") +
                             join(make_log(records), ending) + ending;
    const AuditReport report = verify_text(text, *rc::gen::inRange<std::size_t>(1, 900));
    RC_ASSERT(report.intact);
    RC_ASSERT(report.records == records);
    RC_ASSERT(report.tenant == "shop");
  }));
}

TEST(AuditVerifier, NamesTheLineOfEveryAlteredByte) {
  const Lines good = make_log(2);
  for (std::size_t line = 0; line < good.size(); ++line) {
    for (std::size_t at = 0; at < good[line].size(); ++at) {
      Lines edited = good;
      edited[line][at] ^= 1;
      ASSERT_THAT(finding(edited), testing::StartsWith(std::to_string(line + 1) + ": "))
          << edited[line];
    }
  }
}

TEST(AuditVerifier, DetectsRecordsThatWereMoved) {
  const Lines log = make_log(3);
  EXPECT_THAT(finding({log[0], log[2], log[3]}), HasSubstr("2: record 3 stands where record 2"));
  EXPECT_THAT(finding({log[1], log[2], log[3]}), HasSubstr("1: record 2 stands"));
  EXPECT_THAT(finding({log[0], log[2], log[1], log[3]}), HasSubstr("2: record 3 stands"));
  EXPECT_THAT(finding({log[0], log[0], log[1], log[2], log[3]}), HasSubstr("2: record 1 stands"));
  EXPECT_THAT(finding({make_log(1, "other")[0], log[1], log[2], log[3]}),
              HasSubstr("2: record 2 does not continue"));
}

TEST(AuditVerifier, DetectsAWrongEnd) {
  const Lines log = make_log(2);
  const Lines forged = make_log(2, "other", 'b');
  EXPECT_THAT(finding({}), HasSubstr("1: the signed head is missing"));
  EXPECT_THAT(finding({log[0], log[1]}), HasSubstr("3: the signed head is missing"));
  EXPECT_THAT(finding({log[0], log[2]}), HasSubstr("the tail was cut"));
  EXPECT_THAT(finding({log[0], log[1], log[2], make_log(3)[2]}), HasSubstr("4: this follows"));
  EXPECT_THAT(finding({forged[0], forged[1], log[2]}), HasSubstr("the log was rewritten"));
  EXPECT_THAT(finding(forged), HasSubstr("not among the given keys"));
}

TEST(AuditVerifier, RefusesFieldsThatNoHashCovers) {
  Lines log = make_log(1);
  log[0].insert(1, R"("approved":true,)");
  EXPECT_THAT(finding(log), HasSubstr("unknown key `approved`"));
}

TEST(AuditVerifier, ComparesWithAnEarlierHead) {
  const AuditHead kept = parse_audit_head(join(make_log(2), "\r\n") + "\r\n", "kept");
  EXPECT_EQ(finding(make_log(2), kept), "intact");
  EXPECT_EQ(finding(make_log(3), kept), "intact");
  EXPECT_THAT(finding(make_log(1), kept), HasSubstr("its tail was cut"));
  EXPECT_THAT(finding(make_log(3, "other"), kept), HasSubstr("2: record 2 is not the one"));
  EXPECT_THAT(finding(make_log(2), parse_audit_head(make_log(2, "é", 'b').back(), "kept")),
              HasSubstr("the earlier head is signed by the key"));
  EXPECT_THROW(parse_audit_head(make_log(1)[0], "kept"), Error);
}

}  // namespace
}  // namespace provost
