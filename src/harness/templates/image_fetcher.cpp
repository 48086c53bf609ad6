#include "harness/templates/image_fetcher.h"

#include <unistd.h>

#include <algorithm>

#include "base/http/message.h"
#include "base/text.h"
#include "contract/image_store.h"
#include "contract/validation.h"
#include "control/policy/mcp_agent.h"
#include "execution/gateway/gateway.h"
#include "execution/gateway/leash.h"
#include "execution/images/local_source.h"
#include "harness/templates/registry_access.h"

namespace provost {
namespace {

constexpr Duration longest_fetch = std::chrono::hours(2);
constexpr Duration between_notes = std::chrono::seconds(2);
constexpr Duration first_pause(250);
constexpr int most_attempts = 3;

}  // namespace

// One look at one source, and the downloads that follow from it.
class ImageFetcher::Fetch {
 public:
  Fetch(ImageFetcher& owner, const Identity& caller, const Progress& progress,
        LayerClaims::Hold& hold)
      : owner_(owner),
        catalog_(owner.catalog_),
        store_(owner.services_.provider.images()),
        caller_(caller),
        progress_(progress),
        hold_(hold) {}

  TemplateRecord run(const std::string& image, const std::optional<RegistryLogin>& login) {
    if (const std::optional<std::string> place = path_in_image(image)) {
      if (!has_owners_spec(caller_)) {
        throw Error(ErrorKind::forbidden,
                    "only the owner may use an image from a host path; use a template");
      }
      return take(*open_local_source(*place, owner_.services_.blobs, [this] { leash_.check(); }));
    }
    const auto reference =
        ImageReference::parse(image, owner_.services_.settings()->default_registry);
    std::optional<RegistryAccess> access =
        registry_access(owner_.services_, caller_, reference.registry, leash_);
    if (!access) {
      return recall(reference);
    }
    if (login && access->server != reference.registry) {
      refuse_input("a login for " + reference.registry + " is not sent to its mirror " +
                   access->server + "; leave it out, or name the mirror in the image");
    }
    if (login && access->plain_http) {
      refuse_input("a login is not sent to " + access->server +
                   ", which has `plain_http`; set it in `registries` of config.yaml, with a secret "
                   "that has --plain-http");
    }
    if (login) {
      access->login = [login] { return login; };
    }
    TemplateRecord record = take(*open_registry_source(
        reference, std::move(*access), owner_.services_.gateway.facilities(), leash_));
    catalog_.note_reference(caller_.tenant, reference.text(), record.image.digest);
    return record;
  }

 private:
  void check() const {
    owner_.require_running();
    progress_.check();
    if (instant_in({}) > deadline_) {
      throw Error("it took longer than " + format_duration(longest_fetch));
    }
  }

  std::optional<TemplateRecord> find_whole(const std::optional<std::string>& digest) {
    std::optional<TemplateRecord> record =
        digest ? catalog_.use_image(caller_.tenant, *digest) : std::nullopt;
    if (!record) {
      return std::nullopt;
    }
    hold_.add(record->image.layers);
    const auto is_there = [&](const std::string& key) { return store_.has_layer(key); };
    return std::ranges::all_of(record->image.layers, is_there) ? record : std::nullopt;
  }

  TemplateRecord recall(const ImageReference& reference) {
    std::optional<TemplateRecord> record = find_whole(
        catalog_.find_reference(caller_.tenant, reference.text()).value_or(reference.digest));
    if (!record) {
      throw Error(ErrorKind::forbidden,
                  "the image " + reference.text() +
                      " is not here, and this token can fetch only from the `registries` of "
                      "config.yaml; an admin can import it");
    }
    return std::move(*record);
  }

  TemplateRecord take(ImageSource& source) {
    try {
      progress_.note("looking up " + source.name());
      const std::optional<std::string> identity = persisting([&] { return source.identify(); });
      std::optional<TemplateRecord> record =
          identity ? find_whole(catalog_.find_reference(caller_.tenant, *identity)) : std::nullopt;
      if (!record) {
        record = take_anew(source);
      }
      if (identity) {
        catalog_.note_reference(caller_.tenant, *identity, record->image.digest);
      }
      record->source = to_utf8(source.name());
      return std::move(*record);
    } catch (const http::ConnectionLost&) {
      throw;
    } catch (const Error& error) {
      throw Error(error.kind(),
                  "cannot get the image " + printable(source.name()) + ": " + error.what());
    }
  }

  TemplateRecord take_anew(ImageSource& source) {
    const OciImage image = persisting([&] { return source.describe(); });
    if (std::optional<TemplateRecord> known = find_whole(image.system.digest)) {
      return std::move(*known);
    }
    hold_.add(image.system.layers);
    TemplateRecord record{.image = image.system,
                          .source = to_utf8(source.name()),
                          .created_by = caller_.subject(),
                          .created_at = now()};
    for (std::size_t index = 0; index < image.blobs.size(); ++index) {
      const std::string label =
          "layer " + std::to_string(index + 1) + "/" + std::to_string(image.blobs.size());
      record.size += take_layer(source, image.blobs[index], image.system.layers[index], label);
    }
    catalog_.add_image(caller_.tenant, record);
    return record;
  }

  // A layer that only another tenant has is downloaded all the same. Otherwise its hash alone, in
  // a made-up image, would be enough to read it.
  std::uint64_t take_layer(ImageSource& source, const BlobLink& blob, const std::string& key,
                           const std::string& label) {
    // By tenant, so that one's slow registry never holds up another's pull.
    const LayerClaims::Turn turn(owner_.claims_, caller_.tenant + key, [this] { check(); });
    if (const std::optional<LayerRecord> known = catalog_.find_layer(caller_.tenant, key);
        known && store_.has_layer(key)) {
      progress_.note(label + ": already here");
      return known->size;
    }
    const std::unique_ptr<BlobWriter> file =
        persisting([&] { return download(source, blob, label); });
    progress_.note(label + ": unpacking " + format_size(file->size()));
    check_call(lseek(file->descriptor(), 0, SEEK_SET), "rewind a layer");
    const LayerRecord layer{key, store_.unpack_layer(key, file->descriptor())};
    catalog_.add_layer(caller_.tenant, layer);
    return layer.size;
  }

  std::unique_ptr<BlobWriter> download(ImageSource& source, const BlobLink& blob,
                                       const std::string& label) {
    progress_.note(label + ": reading" + (blob.size > 0 ? " " + format_size(blob.size) : ""));
    std::unique_ptr<BlobWriter> file = owner_.services_.blobs.create();
    BlobCheck content(blob);
    Instant next_note = instant_in(between_notes);
    source.read_layer(blob, [&](std::string_view bytes) {
      content.add(bytes);
      file->write(bytes);
      leash_.check();
      if (blob.size > 0 && instant_in({}) >= next_note) {
        next_note = instant_in(between_notes);
        progress_.note(label + ": " + std::to_string(100 * content.size() / blob.size) + "%");
      }
    });
    content.finish();
    return file;
  }

  // Registries drop connections and shed load.
  template <class Work>
  std::invoke_result_t<Work> persisting(const Work& work) {
    for (int attempt = 1;; ++attempt) {
      try {
        return work();
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::unavailable || attempt == most_attempts) {
          throw;
        }
        check();
        progress_.note(std::string(error.what()) + "; trying again");
      }
      for (const Instant until = instant_in(first_pause * attempt * attempt);
           leash_.wait({}, until);) {
      }
    }
  }

  ImageFetcher& owner_;
  TemplateCatalog& catalog_;
  ImageStore& store_;
  const Identity& caller_;
  const Progress& progress_;
  LayerClaims::Hold& hold_;
  Instant deadline_ = instant_in(longest_fetch);
  Allowance allowance_{NetworkPolicy()};
  Leash leash_{allowance_, [this] { check(); }};
};

struct ImageFetcher::Lookup {
  std::mutex mutex;
  Instant began_at = Instant::min();
  SystemImage image;
  std::exception_ptr failure;
};

TemplateRecord ImageFetcher::fetch(const Identity& caller, const std::string& image,
                                   const Progress& progress, LayerClaims::Hold& hold,
                                   const std::optional<RegistryLogin>& login) {
  require_running();
  return Fetch(*this, caller, progress, hold).run(image, login);
}

SystemImage ImageFetcher::fetch_shared(const Identity& caller, const std::string& image) {
  const Instant came_at = instant_in({});
  std::shared_ptr<Lookup> lookup;
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(lookups_, [](const auto& entry) { return entry.second.expired(); });
    // Whether a registry's login may be used depends on the very token.
    std::weak_ptr<Lookup>& known =
        lookups_[caller.tenant + " " + join(caller.token_ids, ",") + " " + image];
    lookup = known.lock();
    if (!lookup) {
      known = lookup = std::make_shared<Lookup>();
    }
  }
  const std::scoped_lock lock(lookup->mutex);
  if (lookup->began_at <= came_at) {
    lookup->began_at = instant_in({});
    try {
      LayerClaims::Hold hold(claims_);
      lookup->image = fetch(caller, image, {}, hold).image;
      lookup->failure = nullptr;
    } catch (const std::exception&) {
      lookup->failure = std::current_exception();
    }
  }
  if (lookup->failure) {
    std::rethrow_exception(lookup->failure);
  }
  return lookup->image;
}

void ImageFetcher::require_running() const {
  if (is_stopping_) {
    throw Error(ErrorKind::unavailable, "the daemon is stopping");
  }
}

}  // namespace provost
