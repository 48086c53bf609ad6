// The requests of the channels `browser`, `visual` and `desktop`, and a capability's page checks.
#pragma once

#include "contract/capability.h"
#include "control/capabilities/placeholders.h"

namespace provost {

bool is_on_screen(const ChannelRequest& request);

// Those of its sandbox. Null if it starts none.
const Grants* grants_of(const ChannelRequest& request);

// These throw `invalid`.
void validate_steps(const BrowserCall& call, ChannelKind channel);
void validate_steps(const DesktopCall& call);

// A value stays data. None is left out, since a step without it would act on something else.
void fill_steps(std::vector<BrowserAction>& steps, const Variables& variables);
void fill_steps(std::vector<DesktopAction>& steps, const Variables& variables);
void fill_page(PageConditions& page, const Variables& variables);

// Whether the check reads the world, so that it can tell whether steps had their effect.
bool can_confirm_steps(const Check& check);

}  // namespace provost
