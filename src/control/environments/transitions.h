// Which states of a living environment follow which, and how a refusal names the state.
#pragma once

#include <initializer_list>
#include <string_view>

#include "contract/environment_record.h"

namespace provost {

bool can_become(EnvironmentState from, EnvironmentState to);

// Whether commands can run in it: it is started or ready, and its clean-up has not begun.
bool is_running(const EnvironmentRecord& record);

// These throw `conflict`. `verb` follows "it cannot", as in "be paused".

[[noreturn]] void refuse_in_state(const EnvironmentRecord& record, std::string_view verb);

// Also refuses one whose clean-up has begun.
void require_state(const EnvironmentRecord& record, std::string_view verb,
                   std::initializer_list<EnvironmentState> states);

// For a record that has been given its next state.
void require_transition(const EnvironmentRecord& record, EnvironmentState from);

}  // namespace provost
