// A short walk through much of libc, the same every time. It says "ready", and sets off when it
// gets a line on stdin or stdin ends.

#include "fixture.h"
#include <argz.h>
#include <arpa/inet.h>
#include <fnmatch.h>
#include <libgen.h>
#include <locale.h>
#include <malloc.h>
#include <pthread.h>
#include <regex.h>
#include <search.h>
#include <signal.h>
#include <time.h>
#include <wchar.h>
#include <wctype.h>

static const char *const words[] = {"shaft", "seam", "lode", "drift", "winze", "stope", "raise"};

static int by_text(const void *a, const void *b) { return strcoll(a, b); }

static int by_value(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

static void numbers(void) {
    char text[128];
    int values[24], decimal_point, negative;
    srandom(1);
    srand48(2);
    for (size_t i = 0; i < COUNT(values); i++)
        values[i] = (random() ^ lrand48() ^ rand()) % 1000;
    qsort(values, COUNT(values), sizeof *values, by_value);
    for (size_t i = 0; i < COUNT(values); i += 6) {
        snprintf(text, sizeof text, "%d.%03d %#zx %g", values[i], values[i + 1], i, drand48());
        KEEP(strtod(text, NULL) + strtof(text, NULL) + strtold(text, NULL) > 0);
        KEEP(strtol(text, NULL, 10) + strtoul(text, NULL, 16) + a64l(l64a(values[i])));
        KEEP(div(values[i], 7).rem + ldiv(values[i], -9).quot + ffs(values[i]));
        KEEP(ecvt(values[i] / 7.0, 8, &decimal_point, &negative));
    }
}

static void strings(void) {
    char *list = NULL, *rest, line[] = "adit,level;;portal";
    size_t length = 0;
    for (size_t i = 0; i < COUNT(words); i++) {
        char *copy = strdup(words[i]), *prefix = strndup(words[i], 3), *path;
        MUST(asprintf(&path, "/mine/%-6s/%zu.map", copy, i) > 0);
        KEEP(fnmatch("/m*/[r-t]*/?.map", path, FNM_PATHNAME) + strverscmp(copy, prefix));
        KEEP(memmem(path, strlen(path), prefix, 3));
        KEEP(strcasestr(path, "MAP"));
        KEEP(dirname(path));
        argz_add(&list, &length, copy);
        free(copy), free(prefix), free(path);
    }
    KEEP(argz_count(list, length));
    argz_stringify(list, length, ' ');
    for (rest = list; strsep(&rest, " ");)
        continue;
    for (char *field = strtok(line, ",;"); field; field = strtok(NULL, ",;"))
        setenv("TOUR", field, 1);
    KEEP(getenv("TOUR"));
    unsetenv("TOUR");
    KEEP(strerror(2));
    KEEP(strsignal(SIGHUP));
}

static void wide_strings(void) {
    wchar_t wide[32];
    char narrow[64];
    KEEP(setlocale(LC_ALL, "C"));
    KEEP(mbstowcs(wide, "headframe 42", COUNT(wide)) + wcstol(wide + 10, NULL, 10));
    KEEP(towupper(wide[0]) + towlower(wide[1]) + iswalpha(wide[2]) + wcwidth(wide[3]));
    KEEP(swprintf(wide, COUNT(wide), L"%d tons", 16) + wcstombs(narrow, wide, sizeof narrow));
}

static void patterns(void) {
    regex_t regex;
    regmatch_t groups[3];
    MUST(regcomp(&regex, "^(s[a-h]+|d.i)(ft|m)$", REG_EXTENDED) == 0);
    for (size_t i = 0; i < COUNT(words); i++)
        KEEP(regexec(&regex, words[i], COUNT(groups), groups, 0));
    regfree(&regex);
}

static void tables(void) {
    void *tree = NULL;
    hcreate(16);
    for (size_t i = 0; i < COUNT(words); i++) {
        tsearch(words[i], &tree, by_text);
        hsearch((ENTRY){(char *)words[i], NULL}, ENTER);
    }
    for (size_t i = 0; i < COUNT(words); i++) {
        KEEP(tfind(words[i], &tree, by_text));
        tdelete(words[i], &tree, by_text);
    }
    hdestroy();
}

static void memory(void) {
    void *blocks[16], *aligned;
    for (size_t i = 0; i < COUNT(blocks); i++)
        blocks[i] = i % 2 ? malloc(24 << i / 2) : calloc(i + 1, 100);
    for (size_t i = 0; i < COUNT(blocks); i++)
        KEEP(malloc_usable_size(blocks[i] = realloc(blocks[i], 3000 - 150 * i)));
    for (size_t i = 0; i < COUNT(blocks); i++)
        free(blocks[i * 5 % COUNT(blocks)]);
    MUST(posix_memalign(&aligned, 256, 1000) == 0);
    free(aligned);
    free(aligned_alloc(64, 640));
}

static void streams(void) {
    char *text, *line = NULL, word[16];
    size_t size, capacity;
    int number;
    FILE *out = open_memstream(&text, &size);
    for (size_t i = 0; i < COUNT(words); i++) {
        fputs(words[i], out);
        fprintf(out, " %5zu", i * i);
        fwrite(" m", 1, 2, out);
        fputc('\n', out);
    }
    fflush(out);
    FILE *in = fmemopen(text, size, "r");
    ungetc(fgetc(in), in);
    while (getdelim(&line, &capacity, '\n', in) > 0)
        MUST(sscanf(line, "%15s %d", word, &number) == 2);
    KEEP(feof(in) + ferror(in) + ftell(in));
    rewind(in);
    KEEP(fseek(in, 6, SEEK_SET) + fread(word, 1, 4, in));
    fclose(in), fclose(out), free(line), free(text);
}

static void calendar(void) {
    char text[64];
    struct tm date;
    setenv("TZ", "MINE-2", 1);
    tzset();
    for (time_t moment = 86400; moment < 2000000000; moment *= 23) {
        strftime(text, sizeof text, "%a %d %b %Y %T", gmtime_r(&moment, &date));
        MUST(strptime(text, "%a %d %b %Y %T", &date) && timegm(&date) == moment);
        KEEP(mktime(localtime_r(&moment, &date)));
        KEEP(asctime_r(&date, text));
    }
}

static void system_types(void) {
    char text[INET6_ADDRSTRLEN];
    struct in6_addr address;
    sigset_t set;
    pthread_mutex_t mutex;
    pthread_rwlock_t lock;
    MUST(inet_pton(AF_INET6, "2001:db8::ad17", &address) == 1);
    KEEP(inet_ntop(AF_INET6, &address, text, sizeof text));
    KEEP(inet_ntoa((struct in_addr){inet_addr("192.0.2.1")}));
    sigemptyset(&set), sigaddset(&set, SIGHUP), sigdelset(&set, SIGINT);
    KEEP(sigismember(&set, SIGHUP));
    pthread_mutex_init(&mutex, NULL), pthread_mutex_lock(&mutex), pthread_mutex_trylock(&mutex);
    pthread_mutex_unlock(&mutex), pthread_mutex_destroy(&mutex);
    pthread_rwlock_init(&lock, NULL), pthread_rwlock_rdlock(&lock), pthread_rwlock_unlock(&lock);
}

int main(void) {
    puts("ready");
    fflush(stdout);
    getchar();
    numbers();
    strings();
    wide_strings();
    patterns();
    tables();
    memory();
    streams();
    calendar();
    system_types();
}
