// A service with the faults that the report page must tell apart, and the subject of its picture.
// For each number on its standard input it serves that many requests, and then prints the number.
// Each batch takes at least BATCH_US, since a run that is over in a moment gets no verdict.
//   open_session       lost: a session and its connection own each other
//   render_page        held for ever by g_storefront, in a cache that nothing prunes
//   load_catalogue     held, and steady
//   parse_request      temporary
//   open_journal       with an argument: a mapping for each batch, which is never unmapped
#include "heaptally.h"
#include "host.h"

#include <cstring>
#include <iostream>
#include <memory>
#include <string>
#include <sys/mman.h>
#include <unistd.h>
#include <unordered_map>
#include <vector>

constexpr size_t JOURNAL_BYTES = 8 << 20;
constexpr long BATCH_US = 100000, BATCH_STEPS = 10;

struct Session;

struct Connection {
    std::shared_ptr<Session> session;
};

struct Session {
    std::shared_ptr<Connection> connection;
    char basket[3000];
};

struct PageCache {
    virtual ~PageCache() = default;
    std::unordered_map<long, std::string> pages;
};

struct Storefront {
    std::vector<std::string> catalogue;
    std::vector<std::string> recent_searches{4000};
    std::unique_ptr<PageCache> cache = std::make_unique<PageCache>();
};

Storefront *g_storefront;

NAMED void load_catalogue() {
    for (int item = 0; item < 20000; item++)
        g_storefront->catalogue.emplace_back(700, 'c');
}

NAMED void parse_request() {
    free(keep(malloc(900)));
}

NAMED void open_session() {
    auto session = std::make_shared<Session>();
    session->connection = std::make_shared<Connection>();
    session->connection->session = session;
}

NAMED void render_page(long request) {
    g_storefront->cache->pages[request].assign(1800, 'p');
}

NAMED void remember_search(long request) {
    auto &recent = g_storefront->recent_searches;
    recent[request % recent.size()] = std::string(1500, 's');
}

NAMED void open_journal() {
    void *journal =
        mmap(nullptr, JOURNAL_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(journal != MAP_FAILED);
    memset(journal, 1, JOURNAL_BYTES);
}

NAMED void handle_login() {
    HEAPTALLY_LABEL_SCOPE("route", "/login");
    open_session();
}

NAMED void handle_product(long request) {
    HEAPTALLY_LABEL_SCOPE("route", "/product");
    render_page(request);
    remember_search(request);
}

NAMED void serve_request(long request) {
    parse_request();
    handle_login();
    handle_product(request);
}

int main(int argc, char **) {
    g_storefront = new Storefront;
    load_catalogue();
    long request = 0;
    for (long count; std::cin >> count; std::cout << count << std::endl) {
        for (long first = request, step = 1; step <= BATCH_STEPS; step++) {
            for (; request < first + count * step / BATCH_STEPS; request++)
                serve_request(request);
            usleep(BATCH_US / BATCH_STEPS);
        }
        if (argc > 1)
            open_journal();
    }
}
