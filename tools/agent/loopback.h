// Tells addresses that stay on this machine from those that do not.
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

bool address_is_loopback(const struct sockaddr *address);

// For a host as a URL writes it: localhost, 127.0.0.1 or [::1]. It asks no resolver.
bool host_is_loopback(const char *host);
