// Each allocation has a size of its own, by which the test finds the labels that it was given.
#define HEAPTALLY_OPTIONAL
#include "heaptally.h"
#include "tests/hosts/host.h"

#include <string>
#include <thread>

NAMED static void *hold(size_t size) {
    return keep(malloc(size));
}

static void nest_and_hide() {
    hold(5001);
    char changing[] = "acme";
    heaptally_label_push("tenant", changing);
    changing[0] = 'X';
    hold(5002);
    {
        heaptally::label_guard inner("tenant", "globex");
        HEAPTALLY_LABEL_SCOPE("route", "/cart");
        HEAPTALLY_LABEL_SCOPE("service", "inner");
        hold(5003);
        heaptally::label_guard hiding("route", "");
        hold(5004);
    }
    hold(5005);
    heaptally_label_pop();
    heaptally_label_pop(); // one too many does no harm
    hold(5006);
}

static void fail_and_pop() {
    heaptally::label_guard outer("tenant", "acme");
    CHECK(heaptally_label_push(nullptr, "x") == -1 && errno == EINVAL);
    CHECK(heaptally_label_push("long", std::string(3000, 'x').c_str()) == -1 && errno == E2BIG);
    CHECK(heaptally_label_push("long", std::string(1500, 'y').c_str()) == 0);
    hold(5007);
    for (int level = 0; level < 100; level++)
        CHECK((heaptally_label_push("level", std::to_string(level).c_str()) == 0) == (level < 28));
    for (int level = 0; level < 103; level++)
        heaptally_label_pop();
    hold(5008);
}

static void hand_over() {
    heaptally_label_push("request", "42");
    heaptally_labels *labels = heaptally_labels_capture();
    void *freed_elsewhere = hold(5009);
    heaptally_label_pop();
    std::thread([&] {
        pthread_setname_np(pthread_self(), "pool");
        heaptally::label_guard own("pool", "io");
        free(freed_elsewhere);
        {
            heaptally::label_guard adopted(labels);
            heaptally_labels_free(labels);
            hold(5010);
        }
        hold(5011);
    }).join();
}

#define STACK(n)                         \
    NAMED static void late_stack_##n() { \
        hold(6000 + (n));                \
    }
STACK(1)
STACK(2)

extern "C" NAMED void serve_request(bool leaks) {
    void *memory = hold(100);
    if (!leaks)
        free(memory);
}

static void endless_ids(bool leaks) {
    for (int request = 0; request < (leaks ? 9000 : 300000); request++) {
        char id[200];
        snprintf(id, sizeof id, "%0*d", request % 3 * 90, request);
        heaptally::label_guard guard("request", id);
        serve_request(leaks || request % 10000 == 0);
    }
    late_stack_1();
    heaptally::label_guard guard("tenant", "late");
    late_stack_2();
}

int main(int argc, char **argv) {
    pthread_setname_np(pthread_self(), "first");
    if (argc > 1) {
        endless_ids(strcmp(argv[1], "leaking") == 0);
    } else {
        nest_and_hide();
        fail_and_pop();
        hand_over();
    }
    CHECK(heaptally_dump("labels.pb.gz") == 0);
}
