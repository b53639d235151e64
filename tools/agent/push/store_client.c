#include "tools/agent/push/store_client.h"

#include "config.h"
#include "tools/agent/loopback.h"
#include "tools/agent/schedule.h"
#include "tools/agent/secret.h"
#include "tools/base/base64.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"

#include <curl/curl.h>
#include <jansson.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <zlib.h>

// One request on its way. It is used again for later ones.
struct post {
    void *tag; // NULL while it is free
    CURL *transfer;
    struct curl_slist *headers;
    char transfer_error[CURL_ERROR_SIZE];
    char answer[2 * SECRET_MAX_BYTES]; // as much of the reply's body as fits
    size_t answer_size;
};

struct store_client {
    const struct protocol *protocol;
    const struct push_settings *settings;
    char *url;
    bool is_loopback, is_encrypted;
    struct secret token, login, tenant; // a login is USER:PASSWORD
    CURLM *transfers;
    ARRAY(struct post *) posts;
};

static char *url_part(CURLU *url, CURLUPart part) {
    char *text = NULL;
    curl_url_get(url, part, &text, 0);
    return text;
}

static bool url_has(CURLU *url, CURLUPart part) {
    char *text = url_part(url, part);
    bool has = text;
    curl_free(text);
    return has;
}

// The user may give the server's address or the whole endpoint.
static char *join_url(const char *base, const char *path) {
    size_t length = strlen(base), path_length = strlen(path);
    while (length && base[length - 1] == '/')
        length--;
    if (length >= path_length && strncmp(base + length - path_length, path, path_length) == 0)
        length -= path_length;
    return format_text("%.*s%s", (int)length, base, path);
}

// No message quotes the URL until it is known to hold no password.
static bool take_url(struct store_client *client, CURLU *url, struct failure *failure) {
    const char *text = client->settings->url;
    client->is_encrypted = strncasecmp(text, "https://", strlen("https://")) == 0;
    if (!client->is_encrypted && strncasecmp(text, "http://", strlen("http://")) != 0)
        return fail(failure, "the store's URL must start with http:// or https://");
    CURLUcode code = curl_url_set(url, CURLUPART_URL, text, 0);
    if (code != CURLUE_OK)
        return fail(failure, "the store's URL is not valid: %s", curl_url_strerror(code));
    if (url_has(url, CURLUPART_USER) || url_has(url, CURLUPART_PASSWORD))
        return fail(failure,
                    "the store's URL holds credentials, which every user can read on a command "
                    "line; use --basic-auth-file");
    if (url_has(url, CURLUPART_QUERY) || url_has(url, CURLUPART_FRAGMENT))
        return fail(failure, "the store's URL cannot have a part after ? or #");
    char *host = allocated(url_part(url, CURLUPART_HOST)),
         *path = client->protocol->path(client->settings);
    client->is_loopback = host_is_loopback(host);
    client->url = join_url(text, path);
    curl_free(host);
    free(path);
    return true;
}

static bool read_login_variables(struct secret *login, struct failure *failure) {
    struct secret user = {0}, password = {0};
    if (!secret_from_variable(&user, "PYROSCOPE_BASIC_AUTH_USER", failure) ||
        !secret_from_variable(&password, "PYROSCOPE_BASIC_AUTH_PASSWORD", failure))
        return false;
    if (!*user.text != !*password.text)
        return fail(failure,
                    "set both PYROSCOPE_BASIC_AUTH_USER and PYROSCOPE_BASIC_AUTH_PASSWORD");
    if (*user.text && snprintf(login->text, sizeof login->text, "%s:%s", user.text, password.text) >
                          SECRET_MAX_BYTES)
        return fail(failure, "PYROSCOPE_BASIC_AUTH_PASSWORD: too long for a credential");
    return true;
}

// A file that the user names stands in for the variables.
static bool read_variables(struct store_client *client, struct failure *failure) {
    const struct push_settings *settings = client->settings;
    if (!settings->tenant_file &&
        !secret_from_variable(&client->tenant, "PYROSCOPE_TENANT_ID", failure))
        return false;
    return settings->token_file || settings->basic_auth_file ||
           (secret_from_variable(&client->token, "PYROSCOPE_AUTH_TOKEN", failure) &&
            read_login_variables(&client->login, failure));
}

static bool read_credentials(struct store_client *client, struct failure *failure) {
    const struct push_settings *settings = client->settings;
    if (!secret_from_file(&client->tenant, settings->tenant_file, "--tenant-file", failure) ||
        !secret_from_file(&client->token, settings->token_file, "--token-file", failure) ||
        !secret_from_file(&client->login, settings->basic_auth_file, "--basic-auth-file",
                          failure) ||
        (client->protocol->reads_environment && !read_variables(client, failure)))
        return false;
    if (*client->login.text && !strchr(client->login.text, ':'))
        return fail(failure, "%s: expected USER:PASSWORD", settings->basic_auth_file);
    if (*client->login.text && *client->token.text)
        return fail(failure, "give a bearer token or a user and password, not both");
    if ((*client->login.text || *client->token.text) && !client->is_encrypted &&
        !client->is_loopback)
        say("the credentials will cross the network unencrypted; use https://");
    return true;
}

// Tokens expire, and something else renews the file. A pipe can be read only once.
static void refresh(struct secret *secret, const char *path) {
    struct stat status;
    struct failure failure;
    if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        !secret_from_file(secret, path, path, &failure))
        say("%s", failure.text);
}

static size_t keep_answer(char *bytes, size_t one, size_t size, void *context) {
    (void)one;
    struct post *post = context;
    size_t kept = MIN(size, sizeof post->answer - 1 - post->answer_size);
    memcpy(post->answer + post->answer_size, bytes, kept);
    post->answer_size += kept;
    return size;
}

static struct post *new_post(struct store_client *client) {
    struct post *post = *APPEND(client->posts) = calloc(1, sizeof *post);
    CURL *transfer = post->transfer = allocated(curl_easy_init());
    curl_easy_setopt(transfer, CURLOPT_PRIVATE, post);
    curl_easy_setopt(transfer, CURLOPT_URL, client->url);
    curl_easy_setopt(transfer, CURLOPT_USERAGENT, "heaptally/" HEAPTALLY_VERSION);
    curl_easy_setopt(transfer, CURLOPT_FOLLOWLOCATION, 0L);
    curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(transfer, CURLOPT_TIMEOUT_MS,
                     (long)(client->settings->timeout_ns / NS_PER_MS));
    curl_easy_setopt(transfer, CURLOPT_ERRORBUFFER, post->transfer_error);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, keep_answer);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, post);
    // libcurl itself sends a request again when a connection that it reused dies.
    curl_easy_setopt(transfer, CURLOPT_FORBID_REUSE,
                     (long)!client->protocol->retries.resends_unanswered);
    if (client->is_loopback)
        curl_easy_setopt(transfer, CURLOPT_PROXY, "");
    const char *authorities = getenv("SSL_CERT_FILE");
    if (authorities && *authorities)
        curl_easy_setopt(transfer, CURLOPT_CAINFO, authorities);
    return post;
}

static struct post *free_post(struct store_client *client) {
    ARRAY_EACH (post, client->posts)
        if (!(*post)->tag)
            return *post;
    return new_post(client);
}

static bool start_libcurl(struct store_client *client, struct failure *failure) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK)
        client->transfers = curl_multi_init();
    return client->transfers || fail(failure, "libcurl cannot start");
}

struct store_client *store_client_new(const struct protocol *protocol,
                                      const struct push_settings *settings,
                                      struct failure *failure) {
    struct store_client *client = calloc(1, sizeof *client);
    CURLU *url = allocated(curl_url());
    client->protocol = protocol;
    client->settings = settings;
    bool ok = take_url(client, url, failure) && read_credentials(client, failure) &&
              start_libcurl(client, failure);
    curl_url_cleanup(url);
    if (ok)
        return client;
    store_client_free(client);
    return NULL;
}

void store_client_free(struct store_client *client) {
    if (!client)
        return;
    ARRAY_EACH (each, client->posts) {
        struct post *post = *each;
        curl_easy_cleanup(post->transfer);
        curl_slist_free_all(post->headers);
        free(post);
    }
    free(client->posts.items);
    curl_multi_cleanup(client->transfers);
    free(client->url);
    free(client);
}

const char *store_client_url(const struct store_client *client) {
    return client->url;
}

uint32_t store_client_identity(const struct store_client *client) {
    const char *parts[] = {client->url, client->tenant.text, client->settings->service};
    uLong sum = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        sum = crc32(sum, (const Bytef *)parts[i], strlen(parts[i]) + 1);
    return sum;
}

static void add_header(struct post *post, const char *start, const char *value) {
    char line[2 * SECRET_MAX_BYTES];
    snprintf(line, sizeof line, "%s%s", start, value);
    post->headers = allocated(curl_slist_append(post->headers, line));
}

static void set_headers(struct store_client *client, struct post *post) {
    refresh(&client->token, client->settings->token_file);
    refresh(&client->login, client->settings->basic_auth_file);
    curl_slist_free_all(post->headers);
    post->headers = NULL;
    add_header(post, "Content-Type: ", client->protocol->content_type);
    add_header(post, "Expect:", ""); // or libcurl waits for "100 Continue" first
    if (*client->tenant.text)
        add_header(post, "X-Scope-OrgID: ", client->tenant.text);
    if (*client->token.text)
        add_header(post, "Authorization: Bearer ", client->token.text);
    if (*client->login.text)
        curl_easy_setopt(post->transfer, CURLOPT_USERPWD, client->login.text);
    curl_easy_setopt(post->transfer, CURLOPT_HTTPHEADER, post->headers);
}

void store_client_post(struct store_client *client, const struct encoded *body, void *tag) {
    struct post *post = free_post(client);
    post->tag = tag;
    set_headers(client, post);
    post->answer_size = 0;
    curl_easy_setopt(post->transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
    curl_easy_setopt(post->transfer, CURLOPT_POSTFIELDS, body->bytes);
    curl_multi_add_handle(client->transfers, post->transfer);
}

// A server may quote the credentials that it refuses.
static void blot_out_credentials(const struct store_client *client, char *text) {
    const char *login = client->login.text, *colon = strchr(login, ':');
    char *encoded_login = base64_of(login, strlen(login));
    blot_out(text, encoded_login);
    blot_out(text, colon ? colon + 1 : "");
    blot_out(text, client->token.text);
    free(encoded_login);
}

// Connect's errors are {"message": ...}. Google's are the same inside "error", with details.
static void read_error_body(struct store_client *client, struct post *post,
                            struct post_result *result) {
    json_t *body = json_loads(post->answer, 0, NULL), *detail;
    json_t *error =
        json_is_object(json_object_get(body, "error")) ? json_object_get(body, "error") : body;
    const char *message = json_string_value(json_object_get(error, "message"));
    if (message)
        snprintf(post->answer, sizeof post->answer, "%s", message);
    size_t index;
    json_array_foreach (json_object_get(error, "details"), index, detail) {
        const char *delay = json_string_value(json_object_get(detail, "retryDelay"));
        if (delay)
            parse_duration(delay, &result->retry_after_ns);
    }
    json_decref(body);
    blot_out_credentials(client, post->answer);
    for (char *end = strchr(post->answer, 0); end > post->answer && strchr("\r\n ", end[-1]);)
        *--end = '\0';
}

// No store answers a push with a page, but a proxy that wants a login does, and with 200.
static bool is_web_page(const struct post *post) {
    const char *type = NULL, *start = post->answer;
    curl_easy_getinfo(post->transfer, CURLINFO_CONTENT_TYPE, &type);
    start += strspn(start, " \t\r\n\xef\xbb\xbf"); // the last three are a byte order mark
    return (type && strcasestr(type, "html") && *start) || *start == '<';
}

static void judge_answer(struct store_client *client, struct post *post, long status,
                         struct post_result *result) {
    bool is_temporary = status == 408 || status == 409 || status == 429 || status >= 500;
    result->outcome = status / 100 == 2 ? POST_ACCEPTED
                      : is_temporary    ? POST_DEFERRED
                                        : POST_REJECTED;
    curl_off_t seconds = 0;
    curl_easy_getinfo(post->transfer, CURLINFO_RETRY_AFTER, &seconds);
    if (seconds > 0)
        result->retry_after_ns = MIN(seconds, INT_MAX) * NS_PER_SECOND;
    post->answer[post->answer_size] = '\0';
    if (result->outcome == POST_ACCEPTED && is_web_page(post)) {
        result->outcome = POST_REJECTED;
        snprintf(result->reason, sizeof result->reason,
                 "HTTP %ld, but with a web page, such as a login form, and not a store's answer; "
                 "check the URL and the credentials",
                 status);
        return;
    }
    read_error_body(client, post, result);
    const char *why = status / 100 == 3 ? "a redirect, which is never followed; give the final URL"
                                        : post->answer;
    snprintf(result->reason, sizeof result->reason, "HTTP %ld%s%.400s", status, *why ? ": " : "",
             why);
}

static void judge(struct store_client *client, struct post *post, CURLcode code,
                  struct post_result *result) {
    *result = (struct post_result){.tag = post->tag};
    long status = 0, sent_bytes = 0;
    curl_easy_getinfo(post->transfer, CURLINFO_RESPONSE_CODE, &status);
    if (status >= 200) {
        judge_answer(client, post, status, result);
        return;
    }
    curl_easy_getinfo(post->transfer, CURLINFO_REQUEST_SIZE, &sent_bytes);
    result->outcome = sent_bytes ? POST_UNANSWERED : POST_UNSENT;
    const char *why = *post->transfer_error ? post->transfer_error : curl_easy_strerror(code);
    // libcurl quotes a proxy's URL that it cannot use, password and all.
    if (strncmp(why, "Unsupported proxy", strlen("Unsupported proxy")) == 0)
        why = "the proxy's URL in the environment is not valid";
    snprintf(result->reason, sizeof result->reason, "%s", why);
}

void store_client_wait(struct store_client *client, uint64_t deadline_ns, struct pollfd *others,
                       size_t other_count) {
    struct curl_waitfd waits[4];
    for (size_t i = 0; i < other_count; i++)
        waits[i] = (struct curl_waitfd){.fd = others[i].fd, .events = CURL_WAIT_POLLIN};
    curl_multi_poll(client->transfers, waits, other_count, ms_until(deadline_ns), NULL);
    for (size_t i = 0; i < other_count; i++)
        others[i].revents = waits[i].revents ? POLLIN : 0;
    curl_multi_perform(client->transfers, &(int){0});
}

bool store_client_result(struct store_client *client, struct post_result *result) {
    const CURLMsg *ending = curl_multi_info_read(client->transfers, &(int){0});
    if (!ending)
        return false;
    struct post *post;
    curl_easy_getinfo(ending->easy_handle, CURLINFO_PRIVATE, &post);
    judge(client, post, ending->data.result, result);
    curl_multi_remove_handle(client->transfers, post->transfer);
    post->tag = NULL;
    return true;
}
