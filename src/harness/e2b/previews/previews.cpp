#include "harness/e2b/previews/previews.h"

#include <algorithm>

#include "base/text.h"
#include "harness/e2b/parts.h"
#include "harness/e2b/sandboxes.h"
#include "harness/harness.h"
#include "harness/living/environments.h"

namespace provost::e2b {
namespace {

constexpr Duration time_between_reviews(500);

// The narrower of what it was made with and what the operator allows now.
PreviewAccess access_to(const Sandbox& sandbox, const PreviewSettings& settings) {
  const std::map<std::string, std::string>& labels = sandbox.environment->terms.labels;
  const auto label = labels.find(std::string(previews_label));
  for (const PreviewAccess access : {PreviewAccess::anyone, PreviewAccess::token}) {
    if (label != labels.end() && label->second == name_of(access)) {
      return std::min(access, settings.access);
    }
  }
  return PreviewAccess::none;
}

}  // namespace

Previews::Previews(Parts& parts, Sandboxes& sandboxes) : parts_(parts), sandboxes_(sandboxes) {
  alarms_.start([this](const std::string& /*key*/) { review(); });
}

std::shared_ptr<const PreviewLink> Previews::open(const PreviewRequest& request) {
  const Admitted admitted = judge(request);
  const SandboxRecord& record = *admitted.sandbox.record;
  const Sandbox sandbox = sandboxes_.enter(admitted.holder, request.sandbox_id);
  const auto link = std::make_shared<PreviewLink>();
  link->request = request;
  link->tenant = record.tenant;
  link->masked_host = record.ingress.host_for(request.port);
  enlist(link);
  link->socket = connect(admitted.holder, sandbox, request.port);
  record_first_use(admitted.holder, sandbox, request);
  return link;
}

Previews::Admitted Previews::judge(const PreviewRequest& request) const {
  try {
    parts_.services.refresh_policy();
  } catch (const Error&) {
    // What is wrong with it is not for strangers to read.
    throw Error(ErrorKind::unavailable, "the daemon cannot read its configuration");
  }
  std::optional<Sandbox> sandbox = sandboxes_.book().find(request.sandbox_id);
  if (!sandbox) {
    throw Away("the sandbox " + in_backticks(request.sandbox_id) + " was not found");
  }
  const PreviewAccess access = access_to(*sandbox, parts_.previews());
  if (access == PreviewAccess::none) {
    throw Error(ErrorKind::forbidden,
                "this sandbox has no previews; see `previews.access` in the daemon's config.yaml");
  }
  if (access == PreviewAccess::token && !request.traffic_token) {
    throw Error(ErrorKind::forbidden,
                "this sandbox is not public; send its traffic access token as "
                "`E2B-Traffic-Access-Token`");
  }
  if (parts_.services.standing.tenant(sandbox->record->tenant).stopped_at) {
    throw Error(ErrorKind::forbidden, "the tenant of this sandbox is stopped");
  }
  Identity holder = holder_for(request, *sandbox);
  return {std::move(holder), std::move(*sandbox)};
}

// Who comes without a token stands on any key that was given access and is still good.
Identity Previews::holder_for(const PreviewRequest& request, const Sandbox& sandbox) const {
  const std::string object = traffic_object(sandbox.id());
  std::vector<std::string> passes;
  if (request.traffic_token) {
    passes.push_back(*request.traffic_token);
  } else {
    for (const std::string& token_id : sandbox.record->token_ids) {
      passes.push_back(parts_.passes.issue(token_id, object));
    }
  }
  std::string objection = "no API key has access to this sandbox";
  for (const std::string& pass : passes) {
    try {
      return parts_.passes.redeem(pass, object);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unauthenticated && error.kind() != ErrorKind::forbidden) {
        throw;
      }
      objection = request.traffic_token
                      ? error.what()
                      : "the API keys of this sandbox have expired or are revoked";
    }
  }
  throw Error(ErrorKind::forbidden, objection);
}

void Previews::enlist(const std::shared_ptr<PreviewLink>& link) {
  const std::scoped_lock lock(links_mutex_);
  if (is_shut_down_) {
    throw Error(ErrorKind::unavailable, "the daemon is stopping");
  }
  std::size_t of_sandbox = 0;
  std::size_t of_tenant = 0;
  links_.remove_if([&](const std::weak_ptr<const PreviewLink>& known) {
    const std::shared_ptr<const PreviewLink> other = known.lock();
    of_sandbox += other && other->request.sandbox_id == link->request.sandbox_id ? 1 : 0;
    of_tenant += other && other->tenant == link->tenant ? 1 : 0;
    return !other;
  });
  const auto require_room = [](std::size_t count, std::size_t most, const std::string& whose) {
    if (count >= most) {
      throw Error(ErrorKind::unavailable, whose + " is at its limit of " + std::to_string(most) +
                                              " preview requests at a time");
    }
  };
  require_room(of_sandbox, most_to_one_sandbox, "the sandbox");
  require_room(of_tenant, most_of_one_tenant, "the tenant");
  require_room(links_.size(), most_links, "the daemon");
  links_.push_back(link);
  alarms_.set("review", now() + time_between_reviews);
}

Descriptor Previews::connect(const Identity& holder, const Sandbox& sandbox, std::uint16_t port) {
  try {
    // The visit ends here, so that a long connection holds up no pause.
    Descriptor socket = parts_.harness.environments()
                            .visit(holder, sandbox.record->environment_id, Need::commands)
                            .sandbox()
                            .connect(port);
    if (std::ranges::count(sandbox.record->ingress.https_ports, port) == 0) {
      return socket;
    }
    std::call_once(tls_is_set_up_, [&] { tls_.emplace(std::nullopt); });
    return tls_.value().connect_unverified(std::move(socket), "port " + std::to_string(port));
  } catch (const Error& error) {
    throw Away(error.what());
  }
}

void Previews::record_first_use(const Identity& holder, const Sandbox& sandbox,
                                const PreviewRequest& request) {
  const std::scoped_lock lock(recorded_mutex_);
  const auto known = recorded_.find(sandbox.id());
  if (known == recorded_.end()) {
    std::erase_if(recorded_, [&](const auto& one) { return !sandboxes_.book().find(one.first); });
  } else if (known->second.contains(request.port)) {
    return;
  }
  Transaction transaction = parts_.services.database.begin();
  parts_.services.audit.append(
      transaction, sandbox.record->tenant, "preview.opened",
      {{"subject", holder.subject()},
       {"token_id", token_id_of(holder)},
       {"environment_id", sandbox.record->environment_id},
       {"port", std::to_string(request.port)},
       {"access", std::string(name_of(access_to(sandbox, parts_.previews())))}});
  transaction.commit();
  recorded_[sandbox.id()].insert(request.port);
}

void Previews::review() {
  std::vector<std::shared_ptr<const PreviewLink>> open_links;
  {
    const std::scoped_lock lock(links_mutex_);
    for (const std::weak_ptr<const PreviewLink>& known : links_) {
      if (std::shared_ptr<const PreviewLink> link = known.lock()) {
        open_links.push_back(std::move(link));
      }
    }
  }
  const auto may_go_on = [&](const PreviewRequest& request) {
    try {
      return !judge(request).sandbox.is_paused();
    } catch (const std::exception&) {
      return false;
    }
  };
  std::map<std::pair<std::string, std::optional<std::string>>, bool> rulings;
  for (const std::shared_ptr<const PreviewLink>& link : open_links) {
    const PreviewRequest& request = link->request;
    const auto [ruling, is_new] = rulings.try_emplace({request.sandbox_id, request.traffic_token});
    ruling->second = is_new ? may_go_on(request) : ruling->second;
    if (!ruling->second) {
      link->cut.wake();
    }
  }
  if (!open_links.empty()) {
    alarms_.set("review", now() + time_between_reviews);
  }
}

void Previews::shut_down() {
  const std::scoped_lock lock(links_mutex_);
  is_shut_down_ = true;
  for (const std::weak_ptr<const PreviewLink>& known : links_) {
    if (const std::shared_ptr<const PreviewLink> link = known.lock()) {
      link->cut.wake();
    }
  }
}

}  // namespace provost::e2b
