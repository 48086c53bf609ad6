// The HTTP channel.
#pragma once

#include "execution/channels/errand.h"

namespace provost {

HttpMessage message_for(const HttpCall& call);

// 2xx has succeeded. 4xx and a redirect that keeps the method are refusals. After any other
// status, such as a gateway's 504, the effect is unknown.
ChannelReply reply_from(HttpAnswer answer);

}  // namespace provost
