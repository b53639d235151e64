// Small services on other people's libraries. Each has one mistake, unless a second argument
// makes it healthy.
#include <jansson.h>
#include <libxml/parser.h>
#include <openssl/evp.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

static bool is_healthy;
static char text[1 << 16];

static int write_document(const char *opening, const char *item, const char *closing, int number) {
    int size = sprintf(text, "%s", opening);
    for (int i = 0; i < 60; i++)
        size += sprintf(text + size, item, number, i);
    return size + sprintf(text + size, "%s", closing);
}

static void find_orders(int number) {
    static sqlite3 *database;
    if (!database && sqlite3_open(":memory:", &database) == SQLITE_OK)
        sqlite3_exec(database,
                     "create table orders(id integer primary key, note);"
                     "with recursive n(i) as (select 1 union all select i + 1 from n limit 50000) "
                     "insert into orders select i, randomblob(300) from n",
                     NULL, NULL, NULL);
    for (int i = 0; i < 40; i++) {
        sqlite3_stmt *query;
        sqlite3_prepare_v2(database, "select length(note) from orders where id = ?", -1, &query, 0);
        sqlite3_bind_int(query, 1, (number * 40 + i) % 70000 + (i % 3 ? 0 : 50000));
        if (sqlite3_step(query) == SQLITE_ROW || is_healthy) // not after a miss
            sqlite3_finalize(query);
    }
}

static void import_feed(int number) {
    int size =
        write_document("<feed>", "<entry id='%d'><title>t%d</title></entry>", "</feed>", number);
    xmlDoc *document = xmlReadMemory(text, size, "feed.xml", NULL, 0);
    xmlUnlinkNode(xmlDocGetRootElement(document) && !is_healthy ? xmlDocGetRootElement(document)
                                                                : NULL);
    xmlFreeDoc(document);
}

static void answer_request(int number) {
    write_document("[", "{\"user\": %d, \"item\": %d, \"tags\": [\"a\"]},", "0]", number);
    json_t *request = json_loads(text, 0, NULL), *reply = json_object();
    json_object_set(reply, "echo", request);
    free(json_dumps(reply, 0));
    json_decref(reply);
    if (is_healthy)
        json_decref(request);
}

static void compress_reply(int number) {
    static Bytef packed[1 << 16];
    z_stream stream = {.next_in = (Bytef *)text, .next_out = packed, .avail_out = sizeof packed};
    stream.avail_in = write_document("", "line %d %d\n", "", number);
    deflateInit(&stream, 1);
    deflate(&stream, Z_FINISH);
    if (number % 3 || is_healthy)
        deflateEnd(&stream);
}

static void sign_tokens(int number) {
    for (int i = 0; i < 150; i++) {
        unsigned char digest[EVP_MAX_MD_SIZE];
        EVP_MD_CTX *context = EVP_MD_CTX_new();
        EVP_DigestInit_ex(context, EVP_sha512(), NULL);
        EVP_DigestUpdate(context, &number, sizeof number);
        EVP_DigestFinal_ex(context, digest, NULL);
        if (is_healthy)
            EVP_MD_CTX_free(context);
    }
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*step)(int number);
    } SERVICES[] = {{"sqlite", find_orders},
                    {"libxml2", import_feed},
                    {"jansson", answer_request},
                    {"zlib", compress_reply},
                    {"openssl", sign_tokens}};
    is_healthy = argc > 2;
    for (int number = 0;; number++, usleep(10000))
        for (size_t i = 0; i < sizeof SERVICES / sizeof *SERVICES; i++)
            if (strcmp(argv[1], SERVICES[i].name) == 0)
                SERVICES[i].step(number);
}
