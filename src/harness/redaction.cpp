#include "harness/redaction.h"

#include "control/secrets/redaction/redactor.h"

namespace provost {
namespace {

// A sentence may quote only the start of a text, and so end within a secret. The redactor tells
// that by holding those bytes back.
std::string without_cut_secrets(const SharedPatterns& secrets, std::string_view text) {
  constexpr std::string_view ellipsis = "…";
  constexpr std::size_t telling_size = 8;
  std::string masked;
  for (std::size_t end = text.find(ellipsis); end != text.npos; end = text.find(ellipsis)) {
    std::string passed;
    Redactor(secrets).feed(text.substr(0, end), [&](std::string_view piece) { passed += piece; });
    const bool is_cut = passed.size() + telling_size <= end;
    masked.append(is_cut ? passed + "[secret]" : std::string(text.substr(0, end))).append(ellipsis);
    text.remove_prefix(end + ellipsis.size());
  }
  return masked.append(text);
}

class Masker {
 public:
  explicit Masker(const SharedPatterns& secrets) : secrets_(secrets) {}

  void operator()(std::string& text) const {
    if (secrets_) {
      text = without_cut_secrets(secrets_, redact(secrets_, text));
    }
  }

  void operator()(std::optional<std::string>& text) const {
    if (text) {
      (*this)(*text);
    }
  }

  void operator()(std::vector<std::string>& texts) const {
    for (std::string& text : texts) {
      (*this)(text);
    }
  }

  void operator()(std::map<std::string, std::string>& pairs) const {
    std::map<std::string, std::string> masked;
    for (std::pair<std::string, std::string> pair : pairs) {
      (*this)(pair.first);
      (*this)(pair.second);
      masked.insert(std::move(pair));
    }
    pairs = std::move(masked);
  }

  // What a mask leaves of JSON may be none, and then becomes one string.
  void operator()(JsonText& value) const {
    if (secrets_ && !value.empty()) {
      value = as_json(redact(secrets_, value.text));
    }
  }

  void operator()(ContentConditions& content) const {
    (*this)(content.contains);
    (*this)(content.not_contains);
    (*this)(content.matches);
  }

  // Every text among its fields.
  template <class Described>
  void all_of(Described& object) const {
    auto mask_field = [this](std::string_view, auto& value, auto...) {
      if constexpr (requires { (*this)(value); }) {
        (*this)(value);
      }
    };
    Described::describe(object, mask_field);
  }

 private:
  const SharedPatterns& secrets_;
};

void mask_action(Action& action, const Masker& mask) {
  if (auto* exec = std::get_if<ExecAction>(&action)) {
    mask(exec->argv);
    mask(exec->input);
    mask(exec->env);
    mask(exec->cwd);
  } else if (auto* file = std::get_if<FileAction>(&action)) {
    mask(file->content);
    mask(file->attributes);
    for (std::string* text : {&file->path, &file->destination, &file->old_text, &file->new_text}) {
      mask(*text);
    }
  } else if (auto* lifecycle = std::get_if<LifecycleAction>(&action)) {
    LivingTerms& terms = lifecycle->terms;
    mask(terms.start);
    mask(terms.ready);
    mask(terms.targets);
    mask(terms.labels);
  } else if (auto* call = std::get_if<CallAction>(&action)) {
    mask(call->arguments);
    if (call->request) {
      mask(call->request->url);
      mask(call->request->headers);
      mask(call->request->body);
    }
  } else if (auto* browser = std::get_if<BrowserAction>(&action)) {
    mask.all_of(*browser);
  } else if (auto* desktop = std::get_if<DesktopAction>(&action)) {
    mask.all_of(*desktop);
  }
}

void mask_page(PageConditions& page, const Masker& mask) {
  mask.all_of(page);
  if (page.element) {
    mask.all_of(*page.element);
  }
  if (page.response) {
    mask.all_of(*page.response);
  }
}

void mask_grants(Grants& grants, const Masker& mask) {
  mask(grants.network.allow);
  mask(grants.placeholders);
  for (AddedHeaders& added : grants.headers) {
    for (auto& [name, value] : added.set) {
      for (HeaderPart& part : value) {
        mask(part.text);
      }
    }
  }
}

}  // namespace

void redact_spec(EnvironmentSpec& spec, const SharedPatterns& secrets) {
  const Masker mask(secrets);
  mask(spec.env);
  mask(spec.cwd);
  mask_grants(spec.grants, mask);
}

void redact_request(Operation& operation, const SharedPatterns& secrets) {
  const Masker mask(secrets);
  Proposal& proposal = operation.proposal;
  mask_action(proposal.action, mask);
  mask(proposal.labels);
  redact_spec(proposal.environment, secrets);
  for (Check& check : proposal.checks) {
    if (auto* page = std::get_if<PageCheck>(&check)) {
      mask_page(page->page, mask);
    }
    if (CommandCheck* command = site_of(check)) {
      mask(command->command);
      mask(command->setup);
      mask_grants(command->grants, mask);
    } else if (auto* changes = std::get_if<ChangesCheck>(&check)) {
      mask(changes->only);
      mask(changes->protect);
    } else if (auto* output = std::get_if<OutputCheck>(&check)) {
      mask(output->content);
    } else if (auto* file = std::get_if<FileCheck>(&check)) {
      mask(file->content);
    } else if (auto* web = std::get_if<HttpCheck>(&check)) {
      mask(web->url);
      mask(web->headers);
      mask(web->contains);
    } else if (auto* sql = std::get_if<SqlCheck>(&check)) {
      mask(sql->statement);
    } else if (auto* metric = std::get_if<MetricCheck>(&check)) {
      mask(metric->query);
    }
  }
  if (proposal.call() != nullptr) {
    mask(operation.target);
    mask(operation.call.target_resource_id);
  }
  mask(operation.decision.reason);
  redact_findings(operation, secrets);
}

void redact_findings(Operation& operation, const SharedPatterns& secrets) {
  const Masker mask(secrets);
  mask(operation.reason);
  mask(operation.warnings);
  for (TraceStep& step : operation.trace) {
    mask(step.failure);
  }
  for (Change& change : operation.changes) {
    mask(change.path);
  }
  for (Artifact& artifact : operation.artifacts) {
    mask(artifact.path);
    mask(artifact.findings.signatures);
    mask(artifact.findings.token_shapes);
    mask(artifact.findings.problem);
  }
  for (CheckResult& check : operation.checks) {
    mask(check.name);
    mask(check.detail);
  }
}

}  // namespace provost
