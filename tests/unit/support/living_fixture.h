// A real provider with one living environment, and commands that run on threads of their own.
#pragma once

#include <csignal>
#include <future>
#include <mutex>
#include <thread>

#include <gmock/gmock.h>

#include "contract/living_environment.h"
#include "execution/providers/local/local_provider.h"
#include "support/scratch_folder.h"

namespace provost {

inline bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(Duration(5));
  }
  return true;
}

inline Command shell(const std::string& script, const std::string& id = "") {
  return {.argv = {"sh", "-c", script}, .timeout = std::chrono::minutes(2), .id = id};
}

// Dropping it cancels it.
class Job {
 public:
  Interrupts interrupts;

  // Unless `links` has an input, that stays open for type().
  Job(Environment& environment, Command command, CommandLinks links = {}) {
    links.interrupts = &interrupts;
    if (!links.input) {
      links.input = [this](std::size_t) {
        const std::scoped_lock lock(mutex_);
        return std::exchange(typed_, {});
      };
    }
    if (!links.output) {
      links.output = [this](Stream, std::string_view bytes) {
        const std::scoped_lock lock(mutex_);
        output_ += bytes;
      };
    }
    ending_ = std::async(std::launch::async,
                         [&environment, command = std::move(command), links = std::move(links)] {
                           return environment.run(command, links);
                         });
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { interrupts.cancel(); }

  void type(const std::string& keys) {
    const std::scoped_lock lock(mutex_);
    typed_ += keys;
    interrupts.wakeup().wake();
  }
  std::string output() {
    const std::scoped_lock lock(mutex_);
    return output_;
  }
  testing::AssertionResult prints(const std::string& text) {
    if (eventually([&] { return output().find(text) != std::string::npos; })) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "it printed only: " << output();
  }
  Ending end() { return ending_.get(); }

 private:
  std::mutex mutex_;
  std::string typed_;
  std::string output_;
  std::future<Ending> ending_;
};

class Living : public testing::Test {
 public:
  ScratchFolder scratch;
  // Longer than a socket address.
  std::string folder = scratch / std::string(120, 'p');
  std::unique_ptr<LocalProvider> provider;
  EnvironmentSpec spec;
  std::optional<NetworkSetUp> network;
  std::unique_ptr<LivingEnvironment> environment;

  void SetUp() override {
    std::signal(SIGPIPE, SIG_IGN);
    start_provider();
  }
  void TearDown() override {
    environment.reset();
    provider->destroy("env");
  }

  void start_provider() {
    make_folders(folder);
    provider = std::make_unique<LocalProvider>(
        LocalOptions{.folder = folder,
                     .guest_program = PROVOST_GUEST_PROGRAM,
                     .collector_program = PROVOST_GUEST_PROGRAM,
                     .own_paths = {scratch.path()},
                     .default_limits = [] { return ResourceBudget(); }});
  }

  LivingEnvironment& create(std::optional<Time> expires_at = {}) {
    environment = provider->create_living("env", spec, network, expires_at);
    return *environment;
  }

  // As a new daemon would, launcher included. No Job may be left.
  void restart() {
    environment.reset();
    provider.reset();
    start_provider();
    environment = provider->attach("env", spec);
  }

  struct Outcome {
    Ending ending;
    std::string output;
  };
  Outcome run(const Command& command) const {
    std::string output;
    const Ending ending = environment->run(
        command, {.output = [&](Stream, std::string_view bytes) { output += bytes; }});
    return {ending, output};
  }
  std::string output_of(const std::string& script) const { return run(shell(script)).output; }

  // Of the processes with exactly this command line.
  int count(const std::string& command_line) const {
    return std::stoi(
        output_of("for each in /proc/[0-9]*; do tr '\\0' ' ' <$each/cmdline; echo; "
                  "done 2>/dev/null | grep -cx '" +
                  command_line + " '"));
  }

  std::string on_host(const std::string& name) const {
    return folder + "/environments/env/files/changes/" + name;
  }
};

}  // namespace provost
