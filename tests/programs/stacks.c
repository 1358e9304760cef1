// Reaches `leaf` by each kind of frame that an unwinder has to get through. The first argument says
// which, and "all" takes those that a debugger can follow too.

#include "fixture.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>

// Keeps a call from being the last thing that its function does.
#define CALL(call) (call, ({ KEEP(0); }))

static volatile int total;

OPAQUE int leaf(int n) { // @leaf
    total += n;
    return total;
}

static inline __attribute__((always_inline)) void inner(int n) {
    CALL(leaf(n)); // @inner
}

static inline __attribute__((always_inline)) void middle(int n) {
    CALL(inner(n + 1)); // @middle
}

OPAQUE void outer(int n) { // @outer-entry
    CALL(middle(n)); // @outer
}

// Its trap can move past the start of its frame.
OPAQUE int framed(int n) { // @framed
    int first = leaf(n); // @framed-first
    return first * leaf(first) + n; // @framed-again
}

OPAQUE int jumper(int n) { // @jumper
    return leaf(n + 1);
}

OPAQUE void recurse(int depth, int bytes) {
    char room[bytes];
    KEEP(room);
    if (depth == 0) CALL(leaf(0));
    else CALL(recurse(depth - 1, bytes));
}

// gcc finds this frame by an expression.
OPAQUE void realigned(int bytes) {
    _Alignas(128) char fixed[128];
    char room[bytes];
    KEEP(fixed);
    KEEP(room);
    CALL(leaf(bytes));
}

static int compare(const void *a, const void *b) {
    CALL(leaf(1));
    return *(const int *)a - *(const int *)b;
}

static void on_signal(int number) {
    CALL(leaf(number));
}

OPAQUE void signalled(void) { // @signalled
    signal(SIGUSR1, on_signal); // @signalled-first
    CALL(raise(SIGUSR1)); // @raise
}

#ifdef __x86_64__
#define STORE_TIME(at) time(at)
// push %rax; call *%rsi; pop %rcx; ret
#define RELAY "\x50\xff\xd6\x59\xc3"
#else
#define STORE_TIME(at) clock_gettime(CLOCK_REALTIME_COARSE, at)
// str x30, [sp, #-16]!; blr x1; ldr x30, [sp], #16; ret
#define RELAY "\xfe\x0f\x1f\xf8\x20\x00\x3f\xd6\xfe\x07\x41\xf8\xc0\x03\x5f\xd6"
#endif

static void *protected;

static void on_fault(int number) { // @fault
    leaf(number);
    MUST(mprotect(protected, 4096, PROT_WRITE) == 0); // @protect
}

// The vDSO faults when it stores the time.
OPAQUE void in_vdso(void) {
    protected = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, on_fault);
    CALL(STORE_TIME(protected)); // @time
}

static void *in_thread(void *unused) {
    CALL(outer(2)); // @thread
    return unused;
}

OPAQUE void threaded(void) {
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, in_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void in_coroutine(void) {
    CALL(leaf(3)); // @coroutine
}

OPAQUE void switched(void) {
    static ucontext_t own, other;
    MUST(getcontext(&other) == 0);
    other.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    other.uc_link = &own;
    makecontext(&other, in_coroutine, 0);
    MUST(swapcontext(&own, &other) == 0);
}

OPAQUE void generated(void) {
    void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, RELAY, sizeof RELAY);
    __builtin___clear_cache(code, code + sizeof RELAY);
    CALL(((int (*)(int, int (*)(int)))code)(4, leaf));
}

// Waits for a line, and stays on one CPU from then on.
static void await(void) {
    cpu_set_t own = {0};
    CPU_SET(sched_getcpu(), &own);
    MUST(sched_setaffinity(0, sizeof own, &own) == 0);
    puts("ready");
    fflush(stdout);
    MUST(getchar() == '\n');
}

// Calls through a library that is there only for as long as that takes.
OPAQUE void through(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    MUST(library);
    void (*relay)(int (*)(int)) = dlsym(library, "relay");
    relay(leaf);
    MUST(dlclose(library) == 0);
}

int main(int argc, char **argv) {
#define IS(name) (strcmp(argv[1], name) == 0)
#define IN_ALL(name) (IS(name) || IS("all"))
    int numbers[] = {5, 3, 8, 1, 9, 2, 7};
    if (IS("wait")) {
        await();
        argv++, argc--;
    }
    if (IN_ALL("inlined")) outer(1); // @main
    if (IN_ALL("framed")) framed(1); // @main-framed
    if (IN_ALL("jumper")) jumper(1); // @main-jumper
    if (IN_ALL("recursive")) for (int depth = 0; depth < 20; depth++) recurse(depth, 1 + depth * 99);
    if (IN_ALL("realigned")) realigned(argc);
    if (IN_ALL("sorted")) qsort(numbers, COUNT(numbers), sizeof *numbers, compare);
    if (IN_ALL("signal")) signalled(); // @main-signal
    if (IN_ALL("vdso")) in_vdso(); // @main-vdso
    if (IN_ALL("thread")) threaded();
    if (IS("coroutine")) switched();
    if (IS("generated")) generated();
    if (IS("deep")) recurse(atoi(argv[2]), 1000);
    for (int index = 2; IS("libraries") && index < argc; index++) {
        if (strcmp(argv[index], "wait") == 0) await();
        else through(argv[index]);
    }
    if (IS("fork")) {
        if (fork() == 0) outer(1); // @main-fork
        else MUST(wait(NULL) > 0);
    }
    return 0;
}
