// Calls inspect() once, with pointers into the awkward kind of memory that argv[1] names.

#include "fixture.h"
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { PAGE = 4096 };

struct box {
    long content;
};

OPAQUE void inspect(int before, const char *text, const struct box *box, int after) {
    KEEP(before);
    KEEP(text);
    KEEP(box);
    KEEP(after);
}

static char *map_pages(size_t count) {
    char *pages =
        mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(pages != MAP_FAILED);
    return pages;
}

// The kernel maps the neighbours of a page that faults, so not touching a page is not enough.
// Drop it, and see that it is gone.
static const char *untouched(const char *literal) {
    uint64_t entry, page = (uintptr_t)literal / PAGE;
    int pagemap = open("/proc/self/pagemap", O_RDONLY);
    MUST(madvise((void *)(page * PAGE), PAGE, MADV_DONTNEED) == 0);
    MUST(pread(pagemap, &entry, sizeof entry, page * sizeof entry) == sizeof entry);
    bool present = entry >> 63;
    MUST(!present);
    return literal;
}

// Nobody serves this page, so whoever faults on it waits for ever.
static void *never_served(void) {
    char *page = map_pages(1);
    struct uffdio_api api = {.api = UFFD_API};
    struct uffdio_register range = {{(uintptr_t)page, PAGE}, UFFDIO_REGISTER_MODE_MISSING};
    int faults = syscall(SYS_userfaultfd, 0);
    MUST(faults >= 0);
    MUST(ioctl(faults, UFFDIO_API, &api) == 0 && ioctl(faults, UFFDIO_REGISTER, &range) == 0);
    return page;
}

static const char *before_a_hole(const char *text) {
    char *pages = map_pages(2);
    MUST(munmap(pages + PAGE, PAGE) == 0);
    return strcpy(pages + PAGE - strlen(text) - 1, text);
}

int main(int argc, char **argv) {
    struct box box = {42};
    MUST(argc == 2);
    if (strcmp(argv[1], "untouched") == 0) {
        inspect(1, untouched("never read by the program"), &box, 2);
    } else if (strcmp(argv[1], "userfaultfd") == 0) {
        void *page = never_served();
        inspect(1, page, page, 2);
    } else if (strcmp(argv[1], "null") == 0) {
        inspect(1, NULL, NULL, 2);
    } else if (strcmp(argv[1], "wild") == 0) {
        void *not_canonical = (void *)0xdead000000000000;
        inspect(1, not_canonical, not_canonical, 2);
    } else {
        MUST(strcmp(argv[1], "edge") == 0);
        inspect(1, before_a_hole("the last bytes"), &box, 2);
    }
}
