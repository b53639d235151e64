// Sends the heaps of followed processes to a profile store. It prints what goes wrong.
#pragma once

#include "tools/agent/follower.h"
#include "tools/agent/push/push_settings.h"
#include "tools/base/failure.h"

struct pusher;

// Checks the settings, which must outlast it, and reads the credentials. Returns NULL on failure.
struct pusher *pusher_new(const struct push_settings *settings, struct failure *failure);
void pusher_free(struct pusher *pusher); // accepts NULL

// Keeps what has been pushed in files, for an agent that may be restarted while its processes run.
bool pusher_keep_state(struct pusher *pusher, struct failure *failure);

// Each of these returns whether the store took all that was left to send at its end.

// Pushes until the processes have ended or `stop` is readable, and then one last time.
bool pusher_follow(struct pusher *pusher, struct follower *follower, int stop);
// Pushes each member once or, if `only` is not 0, the one with that pid.
bool pusher_send_once(struct pusher *pusher, struct follower *follower, pid_t only);
// Takes the profile over, and pushes it as it is.
bool pusher_send_file(struct pusher *pusher, struct profile *profile, const char *name);
