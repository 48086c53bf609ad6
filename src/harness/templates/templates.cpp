#include "harness/templates/templates.h"

#include "base/error.h"

namespace provost {

class Templates::Parts {};

Templates::Templates(Services&, Harness&) {}
Templates::~Templates() = default;

void Templates::resolve(const Identity&, EnvironmentSpec& spec) {
  const bool is_host = spec.template_name.empty() || spec.template_name == "host";
  if (!spec.origin.image && (!spec.image.empty() || !is_host)) {
    throw Error(ErrorKind::unsupported, "there is only the template `host`");
  }
}

RemovedImages Templates::collect(std::optional<Time>, const std::set<std::string>&, bool) {
  return {};
}

void Templates::shut_down() {}

}  // namespace provost
