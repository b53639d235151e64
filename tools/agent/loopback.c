#include "tools/agent/loopback.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static bool is_loopback4(const struct in_addr *address) {
    return ntohl(address->s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static bool is_loopback6(const struct in6_addr *address) {
    return IN6_IS_ADDR_LOOPBACK(address) ||
           (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == IN_LOOPBACKNET);
}

bool address_is_loopback(const struct sockaddr *address) {
    if (address->sa_family == AF_INET6)
        return is_loopback6(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return is_loopback4(&((const struct sockaddr_in *)address)->sin_addr);
}

bool host_is_loopback(const char *host) {
    struct in_addr address4;
    if (inet_pton(AF_INET, host, &address4) == 1)
        return is_loopback4(&address4);
    size_t length = strlen(host);
    if (host[0] != '[' || host[length - 1] != ']')
        return strcasecmp(host, "localhost") == 0 || strcasecmp(host, "localhost.") == 0;
    char bare[INET6_ADDRSTRLEN];
    struct in6_addr address6;
    return snprintf(bare, sizeof bare, "%.*s", (int)length - 2, host + 1) < (int)sizeof bare &&
           inet_pton(AF_INET6, bare, &address6) == 1 && is_loopback6(&address6);
}
