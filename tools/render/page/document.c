#include "tools/render/page/document.h"

#include "tools/base/base64.h"
#include "tools/base/memory.h"
#include "tools/render/page/assets.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool is_kind(const struct asset *asset, const char *extension) {
    return strcmp(strrchr(asset->name, '.'), extension) == 0;
}

static void write_assets(FILE *out, const char *extension) {
    for (const struct asset *asset = ASSETS; asset->name; asset++)
        if (is_kind(asset, extension))
            fwrite(asset->bytes, 1, asset->size, out);
}

static bool write_base64(FILE *out, const struct asset *asset) {
    char *base64 = base64_of(asset->bytes, asset->size);
    bool is_written = fputs(base64, out) != EOF;
    free(base64);
    return is_written;
}

// Only what carries the nonce runs, with the modules that it imports. Nothing can be fetched but
// a live page's own server, and the browser refuses to parse any string as markup.
static void write_policy(FILE *out, const char *nonce, bool is_live) {
    fprintf(out,
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "script-src 'nonce-%s'; style-src 'nonce-%s'; img-src data:; %s"
            "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; "
            "trusted-types 'none'\">\n",
            nonce, nonce, is_live ? "connect-src 'self'; " : "");
}

// An import map lets the modules stay as they were written, in a page that is a single file.
static bool write_modules(FILE *out, const char *nonce) {
    const char *separator = "";
    fprintf(out, "<script type=\"importmap\" nonce=\"%s\">{\"imports\": {", nonce);
    for (const struct asset *asset = ASSETS; asset->name; asset++) {
        if (!is_kind(asset, ".js"))
            continue;
        fprintf(out, "%s\n\"heaptally/%s\": \"data:text/javascript;base64,", separator,
                asset->name);
        if (!write_base64(out, asset))
            return false;
        fputc('"', out);
        separator = ",";
    }
    fprintf(out,
            "\n}}</script>\n"
            "<script type=\"module\" nonce=\"%s\">import \"heaptally/main.js\";</script>\n",
            nonce);
    return true;
}

static bool write_html(FILE *out, const char *nonce, const char *data, bool is_live) {
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n", out);
    write_policy(out, nonce, is_live);
    fprintf(out,
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<title>heaptally</title>\n"
            "<link rel=\"icon\" href=\"data:,\">\n"
            "<style nonce=\"%s\">\n",
            nonce);
    write_assets(out, ".css");
    fputs("</style>\n</head>\n<body>\n", out);
    write_assets(out, ".html");
    fprintf(out, "<script id=\"data\" type=\"text/plain\">%s</script>\n", data);
    bool written = write_modules(out, nonce);
    fputs("</body>\n</html>\n", out);
    return written && !ferror(out);
}

bool write_document(const char *data, bool is_live, struct page *page) {
    unsigned char secret[18];
    if (getentropy(secret, sizeof secret) != 0)
        return false;
    char *nonce = base64_of(secret, sizeof secret);
    FILE *out = open_memstream(&page->html, &page->size);
    bool written = write_html(out, nonce, data, is_live);
    if (fclose(out) != 0)
        written = false;
    free(nonce);
    if (!written) {
        free(page->html);
        page->html = NULL;
    }
    return written;
}

void page_for_waiting(const char *reason, struct page *page) {
    FILE *out = open_memstream(&page->html, &page->size);
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta http-equiv=\"refresh\" content=\"1\">\n"
          "<meta name=\"color-scheme\" content=\"light dark\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<title>heaptally</title>\n<link rel=\"icon\" href=\"data:,\">\n"
          "<h1>Waiting for a profile</h1>\n<p>heaptally says: ",
          out);
    for (const char *at = reason; *at; at++)
        if (*at == '<' || *at == '&')
            fprintf(out, "&#%d;", *at);
        else
            fputc(*at, out);
    fputs(".\n<p>The report opens here as soon as there is one.\n</html>\n", out);
    close_memory_stream(out);
}
