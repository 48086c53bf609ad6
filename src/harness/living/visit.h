// An operation's stay in a living environment. While it lasts, the environment is not idle.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "contract/environment_record.h"
#include "contract/living_environment.h"

namespace provost {

class EnvironmentNetwork;
class Resident;
class LivingSandbox;

enum class Need : std::uint8_t {
  commands,  // resumes a stopped environment, and refuses a paused one
  files,     // for Provost's own programs, in every state that has files
  follow,    // for a command that an earlier daemon started; refused if the guest has gone
};

// No process of a command runs while one of these exists.
class Stillness {
 public:
  explicit Stillness(std::shared_ptr<LivingSandbox> sandbox);
  Stillness(Stillness&&) noexcept = default;
  Stillness& operator=(Stillness&&) = delete;
  ~Stillness();

 private:
  std::shared_ptr<LivingSandbox> sandbox_;
};

class Visit {
 public:
  // Takes over a Resident::enter().
  Visit(std::shared_ptr<Resident> resident, std::shared_ptr<LivingSandbox> sandbox);
  Visit(Visit&&) noexcept = default;
  Visit& operator=(Visit&&) = delete;
  ~Visit();

  // As it was when the visit began, and not redacted.
  const EnvironmentRecord& record() const { return *record_; }
  LivingEnvironment& sandbox() const;
  EnvironmentNetwork& network() const;

  Stillness hold_still() const { return Stillness(sandbox_); }

  // Notes in the record that it has had a CDP client, and has the gateway close its cookies.
  void close_cookies() const;

  // Revokes its credentials and keeps its files; its commands are cancelled soon after. Not to be
  // called within a Transaction. Does nothing during the clean-up, which sees to that itself.
  void quarantine(const std::string& reason) const;

 private:
  std::shared_ptr<Resident> resident_;
  std::shared_ptr<LivingSandbox> sandbox_;
  std::shared_ptr<const EnvironmentRecord> record_;
};

}  // namespace provost
