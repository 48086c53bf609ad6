// The parts of the harness that requests are handed to.
#pragma once

#include <functional>
#include <optional>
#include <string>

namespace provost {
class Administration;
class Harness;
class Housekeeping;
class Providers;
class Records;
class Reports;
class Reruns;
class TemplateRollouts;
class Templates;
class Timestamping;
class Uploads;
}  // namespace provost

namespace provost::rest {

struct Backend {
  Harness& harness;
  Records& records;
  Administration& administration;
  Templates& templates;
  Reruns& reruns;
  Housekeeping& housekeeping;
  Uploads& uploads;
  Timestamping& timestamping;
  Providers& providers;
  Reports& reports;
  TemplateRollouts& rollouts;
  // The server sets these two.
  std::function<void()> request_stop;
  std::optional<std::string> url;
};

}  // namespace provost::rest
