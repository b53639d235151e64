// Forgets one call that frees in each of four libraries, on every fifth request.
#include "tests/hosts/host.h"

#include <curl/curl.h>
#include <stdbool.h>

// Declared here, so that the linters need neither these libraries' headers nor their flags.
typedef struct opaque SSL, SSL_CTX, SSL_METHOD, xmlDoc, sqlite3, sqlite3_stmt;
const SSL_METHOD *TLS_server_method(void);
SSL_CTX *SSL_CTX_new(const SSL_METHOD *method);
SSL *SSL_new(SSL_CTX *context);
void SSL_free(SSL *session);
xmlDoc *xmlReadDoc(const char *text, const char *url, const char *encoding, int options);
void xmlFreeDoc(xmlDoc *document);
int sqlite3_open(const char *path, sqlite3 **database);
int sqlite3_prepare_v2(sqlite3 *database, const char *text, int size, sqlite3_stmt **statement,
                       const char **rest);
int sqlite3_finalize(sqlite3_stmt *statement);

static SSL_CTX *context;
static sqlite3 *database;

NAMED static void site_tls_session(bool forgets) {
    SSL *session = SSL_new(context);
    if (!forgets)
        SSL_free(session);
}

NAMED static void site_document(bool forgets) {
    xmlDoc *document = xmlReadDoc("<cart><item n='2'>tea</item></cart>", NULL, NULL, 0);
    if (!forgets)
        xmlFreeDoc(document);
}

// SQLite lists its statements, so this one is held, and not lost.
NAMED static void site_statement(bool forgets) {
    sqlite3_stmt *statement;
    CHECK(sqlite3_prepare_v2(database, "select 6 * 7", -1, &statement, NULL) == 0);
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
    CHECK(sqlite3_open(":memory:", &database) == 0);
    for (int request = 0; request < 20; request++) {
        bool forgets = request % 5 == 0;
        site_tls_session(forgets);
        site_document(forgets);
        site_statement(forgets);
        site_client(forgets);
    }
    return 0;
}
