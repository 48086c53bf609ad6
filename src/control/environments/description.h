// What an environment's record says about its owner, its workspace and its system.
#pragma once

#include "contract/environment_record.h"

namespace provost {

// For an environment that this operation is about to make from the resolved `spec`.
EnvironmentRecord describe_environment(const Operation& operation, const EnvironmentSpec& spec,
                                       Purpose purpose);

// Works out again what follows from the record's spec.
void note_spec(EnvironmentRecord& record);

// What the provider has given it.
void note_boundary(EnvironmentRecord& record, const Boundary& boundary);

// It is ready now, and its start was asked for at `since`.
void note_ready(EnvironmentRecord& record, Time since);

Identity owner_of(const EnvironmentRecord& record);

// The caller has given it authority. If that is its own subject, it lives by that token from now
// on.
void note_caller(EnvironmentRecord& record, const Identity& caller);

}  // namespace provost
