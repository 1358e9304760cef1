// Calls show() once. Given arguments, it takes argv[1] as its name and argv[2] as the string.

#include "fixture.h"
#include <sys/prctl.h>

struct point {
    int x, y;
};

struct point v = {1, 2};
int arr[] = {1, 2};

OPAQUE void show(int a, const char *s, void *p) {
    int gone = getpid();
    KEEP(a);
    KEEP(s);
    KEEP(p);
    (void)gone;
}

int main(int argc, char **argv) {
    if (argc == 3)
        MUST(prctl(PR_SET_NAME, argv[1]) == 0);
    show(1, argc == 3 ? argv[2] : "text", (void *)0x10);
}
