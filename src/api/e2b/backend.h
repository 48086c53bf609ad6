// The parts of the harness that E2B's requests are handed to.
#pragma once

namespace provost {
class Housekeeping;
class Records;
}  // namespace provost

namespace provost::e2b {

class Builds;
class Interpreter;
struct Parts;
class Sandboxes;
class Watchers;

struct Backend {
  Parts& parts;
  Sandboxes& sandboxes;
  Records& records;
  Watchers& watchers;
  Interpreter& interpreter;
  Builds& builds;
  Housekeeping& housekeeping;
  bool has_tls = false;
};

}  // namespace provost::e2b
