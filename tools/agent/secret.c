#include "tools/agent/secret.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool take_line(struct secret *secret, const char *text, size_t size, const char *source,
                      struct failure *failure) {
    if (size > SECRET_MAX_BYTES)
        return fail(failure, "%s: too long for a credential; the limit is %d bytes", source,
                    SECRET_MAX_BYTES);
    const char *end = text + size;
    if (size >= strlen(BYTE_ORDER_MARK) && !memcmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        text += strlen(BYTE_ORDER_MARK);
    while (text < end && isspace((unsigned char)*text))
        text++;
    while (text < end && isspace((unsigned char)end[-1]))
        end--;
    if (text == end)
        return fail(failure, "%s: it is empty", source);
    for (const char *at = text; at < end; at++)
        if (iscntrl((unsigned char)*at))
            return fail(failure, "%s: a credential is one line of UTF-8 text", source);
    *(char *)mempcpy(secret->text, text, end - text) = '\0';
    return true;
}

bool secret_from_variable(struct secret *secret, const char *variable, struct failure *failure) {
    const char *value = getenv(variable);
    return !value || !*value || take_line(secret, value, strlen(value), variable, failure);
}

bool secret_from_file(struct secret *secret, const char *path, const char *option,
                      struct failure *failure) {
    if (!path)
        return true;
    FILE *file = fopen(path, "re");
    if (!file && (errno == ENOENT || errno == ENAMETOOLONG)) // the name may be the credential
        return fail(failure, "%s: no such file; give the name of a file that holds the credential",
                    option);
    if (!file)
        return fail(failure, "%s: %s", path, strerror(errno));
    char text[SECRET_MAX_BYTES + 1];
    size_t size = fread(text, 1, sizeof text, file);
    bool ok = ferror(file) ? fail(failure, "%s: %s", path, strerror(errno))
                           : take_line(secret, text, size, path, failure);
    fclose(file);
    return ok;
}

bool secret_equals(const struct secret *secret, const char *offered) {
    size_t length = strlen(secret->text), offered_length = strlen(offered);
    volatile size_t difference = length ^ offered_length;
    for (size_t i = 0; i < offered_length; i++)
        difference |= (unsigned char)(offered[i] ^ secret->text[i % (length + 1)]);
    return difference == 0;
}

void blot_out(char *text, const char *secret) {
    size_t length = strlen(secret);
    while (length && (text = strstr(text, secret)))
        text = (char *)memset(text, '*', length) + length;
}
