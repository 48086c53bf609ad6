// What all that serves the E2B API shares.
#pragma once

#include <mutex>
#include <string>

#include "control/e2b/objects.h"
#include "harness/e2b/egress/text_sealer.h"
#include "harness/e2b/ingress.h"
#include "harness/e2b/passes.h"
#include "harness/e2b/templates/template_book.h"
#include "harness/services.h"

namespace provost {
class Administration;
class Harness;
}  // namespace provost

namespace provost::e2b {

struct Parts {
  Parts(Services& all, Harness& chain, Administration& callers, const std::string& key_file)
      : services(all),
        harness(chain),
        administration(callers),
        objects(all.database, all.lease),
        passes(all, key_file) {}

  Services& services;
  Harness& harness;
  Administration& administration;
  Objects objects;
  Passes passes;
  // As of the last refresh of the policy.
  std::function<PreviewSettings()> previews = [] { return PreviewSettings(); };
  std::mutex changing_secrets;
  TemplateBook templates{*this};
  TextSealer sealer;
};

}  // namespace provost::e2b
