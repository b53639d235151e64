#include "tools/scan/target.h"

#include <stdlib.h>

void address_space_end(struct address_space *space) {
    ARRAY_EACH (region, space->regions)
        free(region->path);
    free(space->regions.items);
    free(space->threads.items);
    free(space->epoll_data.items);
    free(space->timer_data.items);
    free(space->departures.items);
    *space = (struct address_space){0};
}
