<?php
// Uses extensions that Debian opens with RTLD_DEEPBIND, and the C libraries beneath them.
$text = str_repeat("naïve café ", 50000);
echo md5(iconv("UTF-8", "UTF-16LE", $text)), "\n";
echo strlen(gzuncompress(gzcompress($text))), " ", preg_match_all('/caf\S+/u', $text), "\n";
echo count(token_get_all(file_get_contents(__FILE__))), " ", (new finfo())->buffer($text), "\n";

// Memory passes between the C library, PHP and an extension.
$libc = FFI::cdef("char *strdup(const char *); void *malloc(size_t); void free(void *);", "libc.so.6");
$libc->free($libc->strdup($text));
$kept = $libc->malloc(16 << 20);

$child = pcntl_fork();
if ($child == 0) {
    exit(strlen(json_encode(range(1, 100000))) % 100);
}
pcntl_waitpid($child, $status);
echo pcntl_wexitstatus($status), "\n";
