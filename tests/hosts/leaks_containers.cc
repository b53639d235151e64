// Leaks through three standard containers, each from a function of its own.
#include "tests/hosts/host.h"

#include <map>
#include <string>
#include <vector>

namespace shop {

template <typename Item> NAMED void remember_orders(std::vector<Item> &orders) {
    for (int i = 0; i < 100000; i++)
        orders.push_back(i); // NOLINT(performance-inefficient-vector-operation): it must grow
}

NAMED void append_log(std::string &log) {
    for (int i = 0; i < 20000; i++)
        log += "another line\n";
}

struct Index {
    std::map<int, std::string> names;
    NAMED void add_all() {
        for (int i = 0; i < 2000; i++)
            names[i] = std::string(100, 'x');
    }
};

} // namespace shop

template <typename Type> static Type &leaked() {
    return *static_cast<Type *>(keep(new Type));
}

int main() {
    shop::remember_orders(leaked<std::vector<long>>());
    shop::append_log(leaked<std::string>());
    leaked<shop::Index>().add_all();
}
