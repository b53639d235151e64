// Every form of operator new fails, with and without a new-handler. A program, and also a plugin.
#include "tests/hosts/hazard.h"

#include <new>

namespace {

volatile size_t too_many = size_t{1} << 60;
int handler_calls;

void give_up_on_third_call() {
    churn(12);
    if (++handler_calls == 3)
        std::set_new_handler(nullptr);
}

void throw_at_once() {
    handler_calls++;
    throw std::bad_alloc();
}

void *allocate_in_form(int form) {
    constexpr std::align_val_t ALIGNMENT{64};
    switch (form) {
    case 0:
        return operator new(too_many);
    case 1:
        return operator new[](too_many);
    case 2:
        return operator new(too_many, std::nothrow);
    case 3:
        return operator new[](too_many, std::nothrow);
    case 4:
        return operator new(too_many, ALIGNMENT);
    case 5:
        return operator new[](too_many, ALIGNMENT);
    case 6:
        return operator new(too_many, ALIGNMENT, std::nothrow);
    default:
        return operator new[](too_many, ALIGNMENT, std::nothrow);
    }
}

} // namespace

extern "C" NAMED void *fail_in_every_form() {
    const std::new_handler handlers[] = {nullptr, give_up_on_third_call, throw_at_once};
    for (std::new_handler handler : handlers)
        for (int form = 0; form < 8; form++) {
            handler_calls = 0;
            std::set_new_handler(handler);
            const char *result;
            try {
                result = keep(allocate_in_form(form)) ? "a block" : "null";
            } catch (const std::bad_alloc &) {
                result = "bad_alloc";
            }
            printf("form %d: %s after %d calls\n", form, result, handler_calls);
        }
    return keep(operator new(SURE_BYTES));
}

int main() {
    fail_in_every_form();
}
