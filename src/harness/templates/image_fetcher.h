// Brings images from their sources into the provider's store and a tenant's catalog. Safe to use
// from many threads.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "control/templates/template_catalog.h"
#include "execution/images/registry_source.h"
#include "harness/services.h"
#include "harness/templates/layer_claims.h"
#include "harness/templates/progress.h"

namespace provost {

class ImageFetcher {
 public:
  ImageFetcher(Services& services, TemplateCatalog& catalog, LayerClaims& claims)
      : services_(services), catalog_(catalog), claims_(claims) {}

  // What `image` stands for now. Its layers are added to `hold`. A `login` takes the place of the
  // operator's.
  TemplateRecord fetch(const Identity& caller, const std::string& image, const Progress& progress,
                       LayerClaims::Hold& hold, const std::optional<RegistryLogin>& login = {});

  // The same for an operation. Callers share one look at the source, if it began after they came.
  SystemImage fetch_shared(const Identity& caller, const std::string& image);

  void shut_down() { is_stopping_ = true; }
  void require_running() const;

 private:
  class Fetch;
  struct Lookup;

  Services& services_;
  TemplateCatalog& catalog_;
  LayerClaims& claims_;
  std::atomic<bool> is_stopping_ = false;

  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<Lookup>> lookups_;
};

}  // namespace provost
