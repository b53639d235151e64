// Forgets one call that frees in each of four libraries, on every fifth request.
#include "tests/hosts/host.h"

#include <curl/curl.h>
#include <libxml/parser.h>
#include <openssl/ssl.h>
#include <sqlite3.h>
#include <stdbool.h>

static SSL_CTX *context;
static sqlite3 *database;

NAMED static void site_tls_session(bool forgets) {
    SSL *session = SSL_new(context);
    if (!forgets)
        SSL_free(session);
}

NAMED static void site_document(bool forgets) {
    xmlDoc *document = xmlReadDoc(BAD_CAST "<cart><item n='2'>tea</item></cart>", NULL, NULL, 0);
    if (!forgets)
        xmlFreeDoc(document);
}

// SQLite lists its statements, so this one is held, and not lost.
NAMED static void site_statement(bool forgets) {
    sqlite3_stmt *statement;
    CHECK(sqlite3_prepare_v2(database, "select 6 * 7", -1, &statement, NULL) == SQLITE_OK);
    if (!forgets)
        sqlite3_finalize(statement);
}

NAMED static void site_client(bool forgets) {
    CURL *client = curl_easy_init();
    if (!forgets)
        curl_easy_cleanup(client);
}

int main(void) {
    CHECK(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
    CHECK((context = SSL_CTX_new(TLS_server_method())));
    CHECK(sqlite3_open(":memory:", &database) == SQLITE_OK);
    for (int request = 0; request < 20; request++) {
        bool forgets = request % 5 == 0;
        site_tls_session(forgets);
        site_document(forgets);
        site_statement(forgets);
        site_client(forgets);
    }
    return 0;
}
