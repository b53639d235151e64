#include "dump/base/line_reader.h"

#include <errno.h>
#include <unistd.h>

static bool refill(struct line_reader *reader) {
    if (reader->file < 0)
        return false;
    ssize_t size = TEMP_FAILURE_RETRY(read(reader->file, reader->buffer, sizeof reader->buffer));
    if (size <= 0) {
        reader->has_ended = size == 0;
        close(reader->file);
        reader->file = -1;
        return false;
    }
    reader->next = 0;
    reader->count = size;
    return true;
}

bool line_reader_next(struct line_reader *reader, char *line, size_t size) {
    for (size_t length = 0;;) {
        line[length] = '\0';
        if (reader->next == reader->count && !refill(reader))
            return length > 0 && reader->has_ended;
        char c = reader->buffer[reader->next++];
        if (c == '\n')
            return true;
        if (length + 1 < size)
            line[length++] = c;
    }
}
