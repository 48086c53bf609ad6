#include "execution/providers/remote/outpost.h"

#include <cstdio>
#include <thread>

#include "base/codec.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/log.h"
#include "execution/providers/command_exchange.h"
#include "execution/providers/living_connection.h"
#include "execution/providers/local/local_provider.h"

namespace provost {
namespace {

constexpr int attempts_to_reach = 4;
constexpr Duration pause_between_attempts(300);

template <class Guest>
RunCommand run_in(Guest& guest) {
  return [&guest](const Command& command, const CommandLinks& links) {
    const CommandEnd end = guest.run(command, links, {});
    check_started(end);
    return end.ending;
  };
}

// As it holds for a replica that has none of the files yet, and so must gather all.
OutpostNote without_shadow(OutpostNote note) {
  note.index.clear();
  note.gathered_at = note.filled_at;
  note.held.reset();
  note.exported.reset();
  return note;
}

std::string new_index() {
  return path_below(remote_storage, new_id("index"));
}

}  // namespace

std::string note_file_of(const std::string& folder, const std::string& id) {
  return path_below(folder, id + ".json");
}

Outpost::Outpost(std::string id, OutpostNote note, Station* station, LocalProvider& local,
                 const std::string& folder, FleetCommons* commons)
    : id_(std::move(id)),
      station_(station),
      local_(local),
      folder_(folder),
      commons_(commons),
      note_(std::move(note)),
      shown_note_(note_) {}

OutpostNote Outpost::note() const {
  const std::scoped_lock lock(shown_mutex_);
  return shown_note_;
}

Station& Outpost::station() const {
  if (station_ == nullptr) {
    throw Error(ErrorKind::unavailable, "the environment " + id_ + " is on the provider `" +
                                            note_.provider +
                                            "`, which is no longer in the config; put it back");
  }
  return *station_;
}

// An environment of one operation does not outlast a loss of power, here or on a local sandbox.
void Outpost::save_note() {
  const std::scoped_lock turn(mutex_);
  const std::string file = note_file_of(folder_, id_);
  if (note_.is_living) {
    replace_file_durably(file, to_json_text(note_, Emit::set_only));
  } else {
    write_file(file + ".new", to_json_text(note_, Emit::set_only));
    check_call(std::rename((file + ".new").c_str(), file.c_str()), "write", file);
  }
  {
    const std::scoped_lock lock(shown_mutex_);
    shown_note_ = note_;
  }
  if (commons_ == nullptr) {
    return;
  }
  if (std::string text = to_json_text(without_shadow(note_), Emit::set_only);
      text != shared_text_) {
    commons_->put_note(NoteKind::outpost, id_, text);
    shared_text_ = std::move(text);
  }
}

Environment& Outpost::shadow() {
  const std::scoped_lock lock(mutex_);
  if (!shadow_) {
    shadow_ = local_.create(id_, note_.shadow, std::nullopt);
    note_.layers = shadow_->layers();
  }
  return *shadow_;
}

void Outpost::close_shadow() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(shadow_, nullptr) && note_.is_living) {
    local_.stop(id_);
  }
}

MirrorRequest Outpost::mirror_request() const {
  MirrorRequest request{.folders = {std::string(workspace_mount)}};
  if (note_.is_living) {
    request.folders.insert(request.folders.end(), {std::string(remote_home), "/tmp"});
  }
  return request;
}

// A warm machine that fails is no reason to fail.
GuestConnection Outpost::obtain_machine(const EnvironmentSpec& spec, MachinePlan& plan) {
  const auto take = [&](IdleMachine idle) {
    try {
      GuestConnection guest =
          set_up_guest(std::move(idle.guest), plan.guest, station().settings().patience);
      note_.machine = idle.machine;
      return guest;
    } catch (const std::exception&) {
      station().abandon(idle.machine.name);
      throw;
    }
  };
  if (std::optional<IdleMachine> warm = station().claim_warm(spec, plan.shape)) {
    try {
      GuestConnection guest = take(std::move(*warm));
      plan.boundary.provisioning = Provisioning::warm;
      return guest;
    } catch (const Error& error) {
      log_line(std::string("cannot use a warm machine: ") + error.what());
    }
  }
  return take(station().launch(plan.shape));
}

GuestConnection Outpost::start(const EnvironmentSpec& spec,
                               const std::optional<NetworkSetUp>& network) {
  const std::scoped_lock lock(mutex_);
  MachinePlan plan =
      plan_machine(station().engine(), spec, local_.host().options.default_limits(), network);
  local_.fetch_system(spec);
  MirrorRequest request = mirror_request();
  const MirroredFiles files =
      take_files(std::bind_front(&Environment::run, &shadow()), request, folder_, 0);
  note_.base_space = note_.base_space.value_or(files.space);
  plan.guest.guest.disk_limit += *note_.base_space;
  GuestConnection guest = obtain_machine(spec, plan);
  try {
    request.next_index = note_.index = new_index();
    give_files(run_in(guest), request, files);
    note_.boundary = plan.boundary;
    note_.guest = plan.guest.guest;
    note_.gateway_folder = plan.guest.gateway_folder;
    note_.gathered_at = now();
    note_.filled_at = note_.filled_at == Time() ? now() : note_.filled_at;
    note_.has_lost_files = false;
    note_.held = note_.exported = std::nullopt;
    save_note();
  } catch (const std::exception&) {
    station().abandon(std::exchange(note_.machine, std::nullopt)->name);
    throw;
  }
  return guest;
}

std::shared_ptr<LivingConnection> Outpost::keep(GuestStream stream) {
  std::shared_ptr<LivingConnection> guest =
      LivingConnection::open(std::move(stream), station().watcher());
  living_ = guest;
  return guest;
}

std::shared_ptr<LivingConnection> Outpost::restore(const MachinePlan& plan,
                                                   const OutpostNote& memory) {
  const std::string snapshot =
      note_.shadow.origin.snapshot_id + std::string(memory_snapshot_suffix);
  if (memory.provider != note_.provider || !is_same_shape(memory.machine->shape, plan.shape) ||
      memory.guest.disk_limit != plan.guest.guest.disk_limit + memory.base_space.value_or(0)) {
    throw Error("it was taken on another provider, or with other limits");
  }
  shadow();
  auto [machine, link] = station().restore(*memory.machine, snapshot);
  try {
    std::shared_ptr<LivingConnection> guest = keep(GuestStream(std::move(link.stream)));
    note_.machine = machine;
    note_.boundary = plan.boundary;
    note_.boundary.provisioning = Provisioning::restored;
    note_.guest = memory.guest;
    note_.gateway_folder = memory.gateway_folder;
    note_.base_space = memory.base_space;
    note_.index = memory.index;
    note_.filled_at = note_.gathered_at = now();
    save_note();
    return guest;
  } catch (const std::exception&) {
    note_.machine.reset();
    station().abandon(machine.name);
    throw;
  }
}

std::shared_ptr<LivingConnection> Outpost::start_living(const EnvironmentSpec& spec,
                                                        const std::optional<NetworkSetUp>& network,
                                                        std::optional<Time> expires_at,
                                                        const std::optional<OutpostNote>& memory) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<LivingConnection> guest;
  try {
    if (memory) {
      guest = restore(
          plan_machine(station().engine(), spec, local_.host().options.default_limits(), network),
          *memory);
      guest->set_expiry(expires_at);
    }
  } catch (const Error& error) {
    log_line(id_ + " starts without the processes of its snapshot: " + error.what());
  }
  if (!guest) {
    GuestStream stream = start(spec, network).take_stream();
    stream.send(encode_frame(GuestFrame::live_on, to_json_text(Expiry{expires_at})));
    guest = keep(std::move(stream));
  }
  close_shadow();
  return guest;
}

std::shared_ptr<LivingConnection> Outpost::attach() {
  const std::scoped_lock lock(mutex_);
  std::optional<GuestLink> link =
      note_.machine ? station().reach(*note_.machine, false) : std::nullopt;
  return link && link->is_living ? keep(GuestStream(std::move(link->stream))) : nullptr;
}

void Outpost::gather(const RunCommand& run) {
  const std::scoped_lock lock(mutex_);
  MirrorRequest request = mirror_request();
  // If anything fails from here on, the next attempt takes all files.
  request.index = std::exchange(note_.index, "");
  request.next_index = new_index();
  const MirroredFiles files =
      take_files(run, request, folder_, (4 * note_.guest.disk_limit) + gibibyte);
  give_files(std::bind_front(&Environment::run, &shadow()), mirror_request(), files);
  if (note_.is_living) {
    close_shadow();
  }
  note_.index = request.next_index;
  note_.gathered_at = now();
  save_note();
}

void Outpost::gather() {
  const std::scoped_lock lock(mutex_);
  if (const std::shared_ptr<LivingConnection> guest = living_.lock(); guest && guest->is_alive()) {
    gather(run_in(*guest));
  } else if (note_.machine) {
    retire_machine(quiet_machine());
  }
}

Ending Outpost::collect_living(const Command& command, const CommandLinks& links) {
  const std::scoped_lock lock(mutex_);
  gather();
  if (note_.has_lost_files) {
    throw Error("the environment's machine has vanished");
  }
  const Ending ending = shadow().run(command, links);
  close_shadow();
  return ending;
}

void Outpost::keep_memory(const std::string& memory_snapshot) {
  const std::scoped_lock lock(mutex_);
  station().engine().keep_memory(note_.machine.value(), memory_snapshot);
}

// Nothing if the machine is gone.
std::optional<GuestStream> Outpost::quiet_machine() {
  std::optional<GuestLink> link = station().reach(*note_.machine, true);
  if (!link) {
    return std::nullopt;
  }
  return stand_down(std::move(*link), station().settings().patience);
}

void Outpost::retire_machine(std::optional<GuestStream> idle) {
  if (idle) {
    GuestConnection guest =
        set_up_guest(std::move(*idle), {.guest = note_.guest}, station().settings().patience);
    gather(run_in(guest));
    if (note_.is_living && station().state() == ProviderState::draining) {
      note_.held = digest_files(run_in(guest), mirror_request());
      note_.exported =
          digest_files(std::bind_front(&Environment::run, &shadow()), mirror_request());
      close_shadow();
      if (note_.held != note_.exported) {
        note_.index.clear();
        save_note();
        throw Error("what was gathered differs from what the machine has");
      }
    }
  } else {
    log_line("the machine of " + id_ + " has vanished, with what it had written since " +
             format_time(note_.gathered_at));
    note_.has_lost_files = true;
  }
  const std::string name = std::exchange(note_.machine, std::nullopt)->name;
  save_note();
  try {
    station().remove(name);
  } catch (const Error& error) {
    log_line(error.what());  // it runs nothing, has nothing of its own, and is now residue
  }
}

void Outpost::stop() {
  const std::scoped_lock lock(mutex_);
  if (note_.machine) {
    std::optional<GuestStream> idle;
    bool has_answered = false;
    for (int attempt = 1; !has_answered && attempt <= attempts_to_reach; ++attempt) {
      const Time began = now();
      try {
        idle = quiet_machine();
        has_answered = true;
      } catch (const Error& error) {
        log_line("cannot reach the machine of " + id_ + ": " + error.what());
        if (now() - began >= station().settings().patience) {
          break;
        }
        std::this_thread::sleep_for(attempt * pause_between_attempts);
      }
    }
    // One that cannot be reached is not thereby known to be gone.
    if (!idle) {
      station().halt(note_.machine->name);
    }
    try {
      retire_machine(has_answered ? std::move(idle) : quiet_machine());
    } catch (const Error& error) {
      log_line("the files of " + id_ + " stay in its machine: " + error.what());
    }
  }
  shadow_.reset();
  local_.stop(id_);
}

void Outpost::destroy() {
  const std::scoped_lock lock(mutex_);
  shadow_.reset();
  if (note_.machine) {
    station().remove(note_.machine->name);
    note_.machine.reset();
  }
  local_.destroy(id_);
  if (commons_ != nullptr) {
    commons_->drop_note(NoteKind::outpost, id_);
  }
  remove_tree(note_file_of(folder_, id_));
}

}  // namespace provost
