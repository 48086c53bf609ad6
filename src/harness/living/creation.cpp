#include "harness/living/creation.h"

#include <future>
#include <thread>

#include "base/ids.h"
#include "base/log.h"
#include "contract/file_store.h"
#include "contract/port_request.h"
#include "contract/validation.h"
#include "control/environments/description.h"
#include "control/environments/transitions.h"
#include "control/policy/mcp_agent.h"
#include "control/secrets/redaction/redactor.h"
#include "harness/living/authority.h"
#include "harness/living/clean_up.h"
#include "harness/living/living_parts.h"
#include "harness/living/published_ports.h"
#include "harness/living/resuming.h"
#include "harness/living/snapshots.h"
#include "harness/living/starting.h"
#include "harness/replicas/whereabouts.h"
#include "harness/restore/recheck.h"

namespace provost {
namespace {

constexpr Duration interval_of_waiting(10);

class Creation {
 public:
  Creation(LivingParts& parts, Identity caller, EnvironmentRequest request, Wait wait,
           std::optional<std::string> parent_id)
      : parts_(parts),
        services_(parts.services),
        caller_(std::move(caller)),
        request_(std::move(request)),
        wait_(wait),
        parent_id_(std::move(parent_id)) {}

  // `on_recorded` is called if the environment is new, before it is provisioned.
  EnvironmentRecord run(const std::function<void(EnvironmentRecord)>& on_recorded) {
    std::shared_ptr<const Operation> outcome;
    try {
      outcome = parts_.chain.perform(caller_, propose(), [&](const Authority& authority) {
        const Turn turn = enrol(authority);
        on_recorded(turn->view());
        provision(turn, authority);
      });
    } catch (const std::exception& error) {
      if (resident_) {
        clean_up_failed_start(parts_, resident_->take_turn(true), error.what());
      }
      throw;
    }
    require_completed(*outcome);
    if (!resident_) {
      return follow_first(outcome->environment_id.value());
    }
    if (!findings_.empty()) {
      block_restore(resident_->take_turn(), findings_);
    }
    bring_to_readiness(parts_, resident_);
    return resident_->view();
  }

 private:
  Proposal propose() {
    request_.terms.validate();
    if (!request_.terms.snapshot_id.empty()) {
      snapshot_ = find_snapshot(parts_, caller_, request_.terms.snapshot_id);
      request_ = inherit(*snapshot_, std::move(request_));
    }
    if (request_.spec.write) {
      throw Error(ErrorKind::unsupported,
                  "a living environment works on a copy of its workspace, so it cannot have "
                  "`write`; `provost apply` brings its changes back");
    }
    require_right_to_publish(caller_, request_.terms.publish);
    require_no_secret_values(services_, caller_.tenant, request_.spec, request_.terms);
    Proposal proposal = lifecycle_proposal(parent_id_ ? LifecycleVerb::fork : LifecycleVerb::create,
                                           id_, request_.spec, request_.terms);
    std::get<LifecycleAction>(proposal.action).forked_from = parent_id_.value_or("");
    proposal.operation_id = request_.operation_id;
    if (snapshot_) {
      // They are findings, which do not keep its files from being restored.
      drop_lost_secrets(services_, caller_.tenant, proposal.environment.grants);
    }
    return proposal;
  }

  EnvironmentRecord describe(const Authority& authority) const {
    const std::shared_ptr<const OperatorSettings> settings = services_.settings();
    EnvironmentRecord record = describe_environment(
        authority.operation, authority.resolution.environment, Purpose::living);
    record.environment_id = id_;
    record.spec.grants = request_.spec.grants;
    record.terms = request_.terms;
    record.terms.idle_ttl = record.terms.idle_ttl.value_or(settings->idle_ttl);
    record.terms.hard_ttl = record.terms.hard_ttl.value_or(settings->hard_ttl);
    record.expires_at = record.created_at + *record.terms.hard_ttl;
    record.forked_from = parent_id_;
    note_spec(record);
    return record;
  }

  // What is refused here leaves no record.
  Turn enrol(const Authority& authority) {
    EnvironmentRecord record = describe(authority);
    // What has become of inherited ones is a finding.
    if (!snapshot_ || record.terms.targets != snapshot_->terms.targets) {
      validate_targets(services_, caller_.tenant, authority.resolution.environment.grants,
                       record.terms.targets);
    }
    services_.provider.files().claim_home(caller_, record.spec);
    if (record.spec.is_local()) {
      record.spec.origin.device_paths = parts_.devices.take(id_, record.spec.devices);
    }
    const auto resident = std::make_shared<Resident>(services_, parts_.alarms, record);
    Turn turn = resident->take_turn();
    try {
      parts_.roster.add(resident);
      publish_ports(parts_, turn, record.terms.publish);
    } catch (const std::exception&) {
      parts_.roster.remove(record);
      parts_.devices.release(id_);
      throw;
    }
    resident_ = resident;
    return turn;
  }

  void provision(const Turn& turn, const Authority& authority) {
    capture_base(turn);
    const Circumstances present = circumstances_under(parts_, authority);
    if (snapshot_ && !request_.accept_changes) {
      findings_ = recheck(request_.spec, snapshot_->circumstances, present);
    }
    if (findings_.empty()) {
      start(parts_, turn, authority, present);
    } else {
      restore_files_only(turn);
    }
  }

  void capture_base(const Turn& turn) {
    const std::shared_ptr<const EnvironmentRecord> before = turn->record();
    if (!before->spec.has_host_workspace() || !before->spec.origin.base_digest.empty()) {
      return;
    }
    const std::string digest = services_.provider.files().capture(before->spec);
    turn->change(Durability::deferred, [&](EnvironmentRecord& record) {
      record.spec.origin.base_digest = digest;
      note_spec(record);
    });
  }

  void restore_files_only(const Turn& turn) {
    start_bare(parts_, turn);
    turn->change(Durability::deferred, [&](EnvironmentRecord& record) {
      record.state = EnvironmentState::stopped;
      record.stop_reason = "things have changed since its snapshot was taken";
      record.circumstances = snapshot_->circumstances;
    });
  }

  // The request was sent again.
  EnvironmentRecord follow_first(const std::string& environment_id) const {
    while (const std::shared_ptr<Resident> first = parts_.roster.find(environment_id)) {
      EnvironmentRecord record = first->view();
      if (!record.findings.empty() && !record.started_at) {
        block_restore(first->take_turn(), record.findings);
      }
      if (record.state != EnvironmentState::started || wait_ == Wait::until_recorded ||
          first->is_detached()) {
        return record;
      }
      std::this_thread::sleep_for(interval_of_waiting);
    }
    EnvironmentRecord record = services_.environments.find(caller_.tenant, environment_id).value();
    require_environment_here(services_, record);
    if (record.state == EnvironmentState::failed) {
      throw Error(ErrorKind::conflict, "the environment " + record.title() +
                                           " did not start: " + record.problem.value_or(""));
    }
    return record;
  }

  LivingParts& parts_;
  Services& services_;
  Identity caller_;
  EnvironmentRequest request_;
  Wait wait_;
  std::optional<std::string> parent_id_;
  std::string id_ = new_id("env");
  std::optional<SnapshotRecord> snapshot_;
  std::shared_ptr<Resident> resident_;
  std::vector<RestoreFinding> findings_;
};

}  // namespace

EnvironmentRecord create_environment(LivingParts& parts, const Identity& caller,
                                     EnvironmentRequest request, Wait wait,
                                     const std::optional<std::string>& parent_id) {
  const auto creation =
      std::make_shared<Creation>(parts, caller, std::move(request), wait, parent_id);
  if (wait == Wait::until_ready) {
    return creation->run([](const EnvironmentRecord&) {});
  }
  const auto answer = std::make_shared<std::promise<EnvironmentRecord>>();
  std::future<EnvironmentRecord> answered = answer->get_future();
  parts.workers.start([creation, answer] {
    bool has_answered = false;
    const auto give = [&](const EnvironmentRecord& record) {
      if (!std::exchange(has_answered, true)) {
        answer->set_value(record);
      }
    };
    try {
      give(creation->run(give));
    } catch (const std::exception& error) {
      if (has_answered) {
        log_line(error.what());
      } else {
        answer->set_exception(std::current_exception());
      }
    }
  });
  return answered.get();
}

void require_right_to_publish(const Identity& caller, const std::vector<std::string>& publish) {
  for (const std::string& text : publish) {
    if (const PortRequest request = parse_port_request(text);
        request.host_port != 0 && caller.role == Role::agent && !has_owners_spec(caller)) {
      throw Error(ErrorKind::forbidden, "an agent may not choose a port of the host; publish " +
                                            std::to_string(request.port) + " to get a free one");
    }
  }
}

void require_no_secret_values(Services& services, const std::string& tenant,
                              const EnvironmentSpec& spec, const LivingTerms& terms) {
  const SharedPatterns secrets = services.secrets.patterns(tenant);
  const auto check = [&](const std::string& text, const std::string& what) {
    if (secrets && redact(secrets, text) != text) {
      refuse_input(what +
                   " holds the value of a secret, and a living environment's record is stored; "
                   "grant it with --secret or --unsafe-expose-secret instead");
    }
  };
  for (const auto& [name, value] : spec.env) {
    check(name, "the name of a variable");
    check(value, "the variable " + name);
  }
  for (const AddedHeaders& added : spec.grants.headers) {
    check(added.host, "the host of an added header");
    for (const auto& [name, value] : added.set) {
      check(name, "the name of an added header");
      for (const HeaderPart& part : value) {
        check(part.text, "the header " + name);
      }
    }
  }
  for (const auto& [name, text] : spec.grants.placeholders) {
    check(text, "a placeholder");
  }
  check(spec.cwd, "the working folder");
  check(terms.start, "the start command");
  for (const auto& [texts, what] :
       {std::pair{&spec.grants.network.allow, "a network rule"}, std::pair{&terms.ready, "a probe"},
        std::pair{&terms.targets, "a target"}}) {
    for (const std::string& text : *texts) {
      check(text, what);
    }
  }
}

}  // namespace provost
