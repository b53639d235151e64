// C++ containers on which the rules that choose a holder were not tuned. Keep it so: a new rule
// needs a new program to be judged by.
#include "tests/hosts/scanned.h"

#include <any>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <queue>
#include <set>
#include <stack>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

#include <unistd.h>

enum { COUNT = 2000 };

struct Widget {
    virtual ~Widget() = default;
    Widget *parent = nullptr;
    std::vector<std::unique_ptr<Widget>> children;
};

struct Trie {
    std::unique_ptr<Trie> next[10];
};

struct Lru {
    std::list<std::pair<int, std::string>> order;
    std::unordered_map<int, decltype(order)::iterator> index;
};

struct Connection : std::enable_shared_from_this<Connection> {
    std::function<void()> on_close;
    std::string address = std::string(30, 'a');
};

struct Actor {
    virtual ~Actor() = default;
    std::vector<std::shared_ptr<Actor>> friends;
};

std::set<std::string> g_words;
std::multimap<int, std::vector<int>> g_postings;
std::unordered_set<std::string> g_seen;
std::list<std::string> g_history;
std::priority_queue<std::pair<int, std::shared_ptr<std::string>>> g_timers;
std::stack<std::vector<double>> g_undo;
std::map<std::string, std::unordered_map<int, std::string>> g_tenants;
std::vector<std::function<size_t()>> g_callbacks;
std::vector<std::any> g_anything;
std::vector<std::variant<int, std::string, std::vector<char>>> g_values;
std::unique_ptr<Widget> g_window;
Trie g_trie;
Lru *g_lru;

static std::string text(int number) {
    return std::to_string(number) + std::string(20 + number % 70, '.');
}

// answer: g_words
NAMED void site_set(int i) {
    g_words.insert(text(i));
}

// answer: g_postings
NAMED void site_multimap(int i) {
    g_postings.emplace(i % 97, std::vector<int>(1 + i % 40));
}

// answer: g_seen
NAMED void site_unordered_set(int i) {
    g_seen.insert(text(i));
}

// answer: g_history
NAMED void site_list(int i) {
    g_history.push_back(text(i));
}

// answer: g_timers
NAMED void site_priority_queue(int i) {
    g_timers.emplace(i * 31 % 1000, std::make_shared<std::string>(text(i)));
}

// answer: g_undo
NAMED void site_stack(int i) {
    g_undo.emplace(2 + i % 20);
}

// answer: g_tenants
NAMED void site_nested_maps(int i) {
    g_tenants[text(i % 23)][i] = text(i);
}

// answer: g_callbacks
NAMED void site_closures(int i) {
    g_callbacks.emplace_back([captured = text(i)] { return captured.size(); });
}

// answer: g_anything
NAMED void site_any(int i) {
    g_anything.emplace_back(text(i));
}

// answer: g_values
NAMED void site_variant(int i) {
    if (i % 2)
        g_values.emplace_back(text(i));
    else
        g_values.emplace_back(std::vector<char>(10 + i % 100));
}

// answer: g_window
NAMED void site_tree_with_parents(int i) {
    Widget *parent = g_window.get();
    for (; i % 5 && !parent->children.empty(); i /= 3)
        parent = parent->children[i % parent->children.size()].get();
    parent->children.emplace_back(std::make_unique<Widget>())->parent = parent;
}

// answer: g_trie
NAMED void site_trie(int i) {
    Trie *node = &g_trie;
    for (int digits = i * 7919 % 100000; digits; digits /= 10) {
        auto &next = node->next[digits % 10];
        node = (next ? next : next = std::make_unique<Trie>()).get();
    }
}

// answer: g_lru
NAMED void site_lru_cache(int i) {
    g_lru->order.emplace_front(i, text(i));
    g_lru->index[i] = g_lru->order.begin();
}

// answer: site_function_static(int)::registry
NAMED void site_function_static(int i) {
    static std::unordered_multimap<int, std::string> registry;
    registry.emplace(i % 50, text(i));
}

// answer: stack of the main thread
NAMED void site_local_hash_map(std::unordered_map<int, std::string> &local, int i) {
    local[i] = text(i);
}

// answer: lost
NAMED void site_self_capture() {
    auto connection = std::make_shared<Connection>();
    connection->on_close = [self = connection->shared_from_this()] { self->address.clear(); };
}

// answer: lost
NAMED void site_ring_of_three() {
    std::shared_ptr<Actor> ring[3];
    for (auto &actor : ring)
        actor = std::make_shared<Actor>();
    for (int i = 0; i < 3; i++)
        ring[i]->friends.push_back(ring[(i + 1) % 3]);
}

// answer: lost
NAMED void site_released(int i) {
    keep(std::make_unique<std::vector<std::string>>(2, text(i)).release());
}

int main() {
    dirty_the_heap((size_t)6 * COUNT);
    g_window = std::make_unique<Widget>();
    g_lru = new Lru;
    std::unordered_map<int, std::string> local;
    for (int i = 0; i < COUNT; i++) {
        site_set(i), site_multimap(i), site_unordered_set(i), site_list(i), site_priority_queue(i);
        site_stack(i), site_nested_maps(i), site_closures(i), site_any(i), site_variant(i);
        site_tree_with_parents(i), site_trie(i), site_lru_cache(i), site_function_static(i);
        site_local_hash_map(local, i), site_self_capture(), site_ring_of_three(), site_released(i);
        if (i % 250 == 0)
            dirty_the_heap(400);
    }
    wipe_dead_stack();
    pause_at("0");
    _exit(0);
}
