#include "control/identity/key_ring.h"

#include <set>

#include <gmock/gmock.h>

#include "support/error_from.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

using testing::HasSubstr;

TEST(KeyRing, MakesFourPrivateKeysOnceAndPublishesThem) {
  const ScratchFolder folder;
  const Home home{folder / "state"};
  const KeyRing first = KeyRing::open(home);
  const KeyRing second = KeyRing::open(home);

  EXPECT_EQ(to_jwks(second.public_keys), to_jwks(first.public_keys));
  EXPECT_EQ(read_file(home.public_keys_file()), to_jwks(first.public_keys) + "\n");
  EXPECT_EQ(second.audience, first.audience);
  EXPECT_NE(KeyRing::open({folder / "other"}).audience, first.audience);
  EXPECT_EQ((std::set{first.tickets.public_key().id(), first.receipts.public_key().id(),
                      first.audit.public_key().id(), first.workloads.public_key().id()})
                .size(),
            4);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder.path())) {
    EXPECT_EQ(entry.status().permissions(),
              std::filesystem::perms(entry.is_directory() ? 0700 : 0600))
        << entry;
  }
}

TEST(KeyRing, NeverReplacesAKeyInSilence) {
  const ScratchFolder folder;
  const Home home{folder.path()};
  KeyRing::open(home);
  const std::string path = folder.write("keys/audit.pem", "damaged");
  EXPECT_THAT(error_from([&] { KeyRing::open(home); }, ErrorKind::internal),
              HasSubstr(path + " is not an"));
  remove_tree(path);
  EXPECT_THAT(error_from([&] { KeyRing::open(home); }, ErrorKind::internal),
              HasSubstr(path + " is missing"));
  remove_tree(home.public_keys_file());
  EXPECT_NO_THROW(KeyRing::open(home));
}

TEST(KeyRing, AHomeFromBeforeWorkloadTokensGainsTheirKeyOnce) {
  const ScratchFolder folder;
  const Home home{folder.path()};
  std::vector<PublicKey> earlier = KeyRing::open(home).public_keys;
  earlier.pop_back();
  folder.write("keys/public.jwks", to_jwks(earlier));
  remove_tree(folder / "keys/workloads.pem");
  EXPECT_EQ(KeyRing::open(home).tickets.public_key().id(), earlier.front().id());
  remove_tree(folder / "keys/workloads.pem");
  EXPECT_THAT(error_from([&] { KeyRing::open(home); }, ErrorKind::internal),
              HasSubstr("workloads.pem is missing"));
}

}  // namespace
}  // namespace provost
