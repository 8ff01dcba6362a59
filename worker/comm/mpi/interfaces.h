// Which of a host's network interfaces MPI may use.
#pragma once

namespace tilewise {

// Keeps Open MPI off bridges such as docker0, unless the site has chosen the interfaces.
// Such a bridge has the same address on every host, so a rank would dial its own host and hang.
// Call it before MPI starts.
void AvoidContainerInterfaces();

}  // namespace tilewise
