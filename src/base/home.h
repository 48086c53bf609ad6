// Where Provost keeps its files: all in PROVOST_HOME if that is set, else in the XDG folders.
#pragma once

#include <optional>
#include <string>

namespace provost {

struct Home {
  std::string state_folder;
  std::string config_file;

  // Reads the environment. Creates nothing.
  static Home locate();

  std::string socket() const { return state_folder + "/provost.sock"; }
  std::string lock_file() const { return state_folder + "/daemon.lock"; }
  std::string log_file() const { return state_folder + "/daemon.log"; }
  std::string database() const { return state_folder + "/provost.db"; }
  std::string keys_folder() const { return state_folder + "/keys"; }
  std::string public_keys_file() const { return keys_folder() + "/public.jwks"; }
  std::string sealing_key_file() const { return keys_folder() + "/sealing.key"; }
  std::string passes_key_file() const { return keys_folder() + "/passes.key"; }
  std::string gateway_authority_file() const { return keys_folder() + "/gateway-ca.pem"; }
  std::string audit_heads_file() const { return state_folder + "/audit-heads.jsonl"; }
  std::string blobs_folder() const { return state_folder + "/blobs"; }
  std::string packages_folder() const { return state_folder + "/packages"; }
  std::string spool_folder() const { return state_folder + "/spool"; }
  std::string local_provider_folder() const { return state_folder + "/local"; }
  std::string apply_journal_folder() const { return state_folder + "/apply"; }
};

// Nothing if the variable is unset or empty.
std::optional<std::string> environment_variable(const char* name);

// The path of one of Provost's programs, which are installed side by side.
std::string sibling_program(const std::string& name);

}  // namespace provost
