// Objects that live for ever while a thread keeps moving the only pointers to them, beside a few
// that are really lost.
#include "tests/hosts/scanned.h"

#include <deque>
#include <list>
#include <map>
#include <random>
#include <thread>
#include <unordered_map>
#include <vector>

#include <unistd.h>

enum { COUNT = 500, LOST_BYTES = 3000 };

static std::vector<void *> hands[2];
static std::deque<void *> line;
static std::list<void *> carousel;
static std::map<unsigned long, void *> by_deadline;
static std::unordered_map<long, void *> by_ticket;

NAMED void site_swapped(int i) {
    hands[i % 2].push_back(filled(72));
}

NAMED void site_queued() {
    line.push_back(filled(72));
}

NAMED void site_relinked() {
    carousel.push_back(filled(72));
}

NAMED void site_rekeyed(int i) {
    by_deadline[i] = filled(72);
}

NAMED void site_rehashed(int i) {
    by_ticket[i] = filled(72);
}

NAMED void site_lost() {
    filled(LOST_BYTES);
}

static void move_pointers() {
    std::minstd_rand random;
    for (long step = 0;; step++) {
        std::swap(hands[0][random() % (COUNT / 2)], hands[1][random() % (COUNT / 2)]);
        line.push_back(line.front());
        line.pop_front();
        carousel.push_back(carousel.front());
        carousel.pop_front();
        by_deadline[COUNT + step] = by_deadline.begin()->second;
        by_deadline.erase(by_deadline.begin());
        by_ticket[COUNT + step] = by_ticket[step];
        by_ticket.erase(step);
        if (step % COUNT == 0)
            by_ticket.rehash(COUNT * (2 + step / COUNT % 3));
    }
}

int main() {
    for (int i = 0; i < COUNT; i++)
        site_swapped(i), site_queued(), site_relinked(), site_rekeyed(i), site_rehashed(i);
    for (int i = 0; i < 10; i++)
        site_lost();
    wipe_dead_stack();
    std::thread(move_pointers).detach();
    pause_at("0");
    _exit(0);
}
