#include "control/replicas/replicas.h"

#include <future>

#include <gmock/gmock.h>

#include "control/replicas/placements.h"
#include "store/schema.h"
#include "support/error_from.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

using testing::HasSubstr;

struct ScratchReplica {
  ScratchReplica(Database& database, const std::string& id)
      : lease(database, Membership{.replica_id = id}),
        replicas(database, lease),
        placements(database, replicas) {}

  Lease lease;
  Replicas replicas;
  Placements placements;
};

class TwoReplicas : public testing::Test {
 protected:
  bool mark_away(const Replica& seen) {
    Transaction transaction = database_.begin();
    const bool is_marked = second_.replicas.mark_away(transaction, seen);
    transaction.commit();
    return is_marked;
  }

  void check(const Lease& lease) {
    Snapshot snapshot = database_.read();
    lease.check(snapshot);
  }

  const ScratchFolder folder_;
  Database database_{folder_.path() + "/records", schema_migrations()};
  ScratchReplica first_{database_, "first"};
  ScratchReplica second_{database_, "second"};
};

TEST_F(TwoReplicas, OneIsShutOutOnlyIfItHasNotBeenHeardOfAgain) {
  const Replica seen = second_.replicas.find("first");
  const ScratchReplica restarted(database_, "first");
  EXPECT_THAT(error_from([&] { check(first_.lease); }, ErrorKind::internal),
              HasSubstr("another daemon"));
  EXPECT_FALSE(mark_away(seen));
  EXPECT_NO_THROW(check(restarted.lease));

  EXPECT_TRUE(mark_away(second_.replicas.find("first")));
  EXPECT_THROW(check(restarted.lease), Error);
  EXPECT_NO_THROW(check(second_.lease));
  const Lease alone(database_);
  EXPECT_THROW(check(second_.lease), Error);
}

TEST_F(TwoReplicas, OnlyVolumesStayWithOneThatIsAway) {
  const Placed volumes{PlacedKind::volumes, "shop"};
  const Placed client{PlacedKind::mcp_client, "shop", "box"};
  for (const Placed& thing : {volumes, client}) {
    EXPECT_FALSE(first_.placements.claim(thing));
    EXPECT_EQ(second_.placements.claim(thing).value().replica_id, "first");
  }
  mark_away(second_.replicas.find("first"));
  EXPECT_FALSE(second_.placements.claim(volumes).value().is_present());
  EXPECT_FALSE(second_.placements.claim(client));
}

TEST_F(TwoReplicas, ACommitHearsOfARemovalOnlyOnceThatIsOver) {
  EXPECT_FALSE(second_.placements.may_have_taken("blob"));
  std::atomic<bool> is_over = false;
  std::future<bool> heard;
  first_.placements.announce("blob", [&] {
    heard = std::async(std::launch::async,
                       [&] { return second_.placements.may_have_taken("blob") && is_over; });
    second_.placements.announce("blob", [] { ADD_FAILURE() << "two removals at once"; });
    is_over = true;
  });
  EXPECT_TRUE(heard.get());
}

}  // namespace
}  // namespace provost
