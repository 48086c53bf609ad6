#include "guest/backlog.h"

#include <gtest/gtest.h>

#include "support/scratch_folder.h"
#include "support/seeded_property.h"

namespace provost {
namespace {

TEST(Backlog, HoldsWhatAStringWouldWhereverItsBytesAre) {
  const ScratchFolder folder;
  expect_for_seeded_cases([&] {
    const auto up_to = [](std::size_t most) {
      return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, most + 1));
    };
    Backlog backlog;
    std::string whole;
    for (std::size_t step = up_to(30); step > 0; --step) {
      std::string bytes(1 + up_to(20'000), static_cast<char>('a' + step));
      backlog.append(bytes);
      whole += bytes;
      const std::size_t choice = up_to(4);
      if (choice == 0) {
        backlog.spill(folder.path());
        RC_ASSERT(backlog.size_in_memory() == 0U);
      } else if (choice == 1) {
        backlog.spill(folder / "missing");
      } else if (choice == 2) {
        backlog.drop_before(up_to(whole.size() + 10));
      }
    }
    std::string held;
    while (backlog.start() + held.size() < backlog.end()) {
      const std::string part = backlog.read(backlog.start() + held.size(), 7000);
      RC_ASSERT(!part.empty());
      held += part;
    }
    RC_ASSERT(held == whole.substr(backlog.start()));
  });
}

}  // namespace
}  // namespace provost
