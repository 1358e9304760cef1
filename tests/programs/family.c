// Starts threads and processes in the way that argv[1] names. Whoever runs calls step(n), and n
// counts up from 1 in the order of the calls.

#include "fixture.h"
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

static char *self;

OPAQUE void step(int n) { KEEP(n); }

OPAQUE void early(int n) { KEEP(n); }

// The loader runs this before any library's constructor, and long before the entry point.
static void before_libraries(void) { early(1); }
__attribute__((used, section(".preinit_array"))) static void (*preinit)(void) = before_libraries;

__attribute__((constructor)) static void before_main(void) { early(2); }

static void reap(pid_t child) {
    int status;
    MUST(waitpid(child, &status, 0) == child && status == 0);
}

static pthread_t start(void *(*body)(void *), void *argument) {
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

static void *step_in_thread(void *n) {
    step((intptr_t)n);
    return NULL;
}

static void *exec_self(void *unused) {
    execl(self, self, "second", NULL);
    _exit(99);
}

static void *outlive_main(void *main_thread) {
    MUST(pthread_join((pthread_t)main_thread, NULL) == 0);
    step(2);
    pthread_join(start(step_in_thread, (void *)3), NULL);
    return NULL;
}

static void threads(void) {
    pthread_join(start(step_in_thread, (void *)2), NULL);
    pthread_join(start(step_in_thread, (void *)3), NULL);
}

static void forks(void) {
    pid_t child = fork();
    if (child == 0) {
        step(2);
        pid_t grandchild = fork();
        if (grandchild == 0)
            step(3);
        else
            reap(grandchild);
        _exit(0);
    }
    reap(child);
    step(4);
}

static void vforks(void) {
    pid_t child = vfork();
    if (child == 0) {
        step(2);
        _exit(0);
    }
    reap(child);
    step(3);
}

static void spawns(void) {
    pid_t child;
    MUST(posix_spawn(&child, self, NULL, NULL, (char *[]){self, "second", NULL}, environ) == 0);
    reap(child);
    step(3);
}

static void forks_and_execs(void) {
    pid_t child = fork();
    if (child == 0)
        exec_self(NULL);
    reap(child);
    step(3);
}

static void execs(void) { exec_self(NULL); }

static void execs_in_thread(void) { pthread_join(start(exec_self, NULL), NULL); }

static void main_exits(void) {
    start(outlive_main, (void *)pthread_self());
    pthread_exit(NULL);
}

// The child steps only when the command is gone and reaped.
static void orphans(void) {
    pid_t parent = getpid();
    if (fork() != 0)
        exit(5);
    while (kill(parent, 0) == 0)
        usleep(1000);
    step(2);
}

static void fails(void) { exit(42); }

static void dies(void) { raise(SIGUSR2); }

static volatile sig_atomic_t handled;
static void on_signal(int number) { step(1 + ++handled); }

// SIGTRAP is among them because a tracer is apt to take it for its own.
static void handles_signals(void) {
    int signals[] = {SIGUSR1, SIGTRAP, SIGINT, SIGRTMIN};
    for (size_t i = 0; i < COUNT(signals); i++) {
        signal(signals[i], on_signal);
        raise(signals[i]);
    }
}

static void stops_and_continues(void) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        raise(SIGSTOP);
        step(3);
        _exit(0);
    }
    MUST(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    step(2);
    kill(child, SIGCONT);
    reap(child);
}

static const struct {
    const char *name;
    void (*play)(void);
} scenes[] = {
    {"threads", threads},
    {"fork", forks},
    {"vfork", vforks},
    {"spawn", spawns},
    {"fork-exec", forks_and_execs},
    {"exec", execs},
    {"thread-exec", execs_in_thread},
    {"main-exits", main_exits},
    {"orphan", orphans},
    {"fail", fails},
    {"die", dies},
    {"signals", handles_signals},
    {"stop", stops_and_continues},
};

int main(int argc, char **argv) {
    MUST(argc == 2);
    self = argv[0];
    if (strcmp(argv[1], "second") == 0) {
        step(2);
        return 0;
    }

    size_t scene = 0;
    while (strcmp(argv[1], scenes[scene].name) != 0)
        MUST(++scene < COUNT(scenes));
    step(1);
    scenes[scene].play();
}
