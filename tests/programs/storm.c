// Eight threads on at most two CPUs each call stamp() argv[1] times, as fast as they can. Every
// argument follows from the thread and its count, so a record made of two hits gives itself away.

#include "fixture.h"
#include <pthread.h>
#include <sched.h>

enum { THREADS = 8, CPUS = 2 };

struct seal {
    long tid;
    long copies[4];
};

static long calls;
static pthread_barrier_t all_started;

OPAQUE void stamp(long thread, long n, const struct seal *seal, const char *text) {
    KEEP(thread);
    KEEP(n);
    KEEP(seal);
    KEEP(text);
}

static void *run(void *argument) {
    long thread = (long)argument, tid = gettid();
    char text[64];
    pthread_barrier_wait(&all_started);
    for (long n = 0; n < calls; n++) {
        long serial = n * THREADS + thread;
        snprintf(text, sizeof text, "call %ld of thread %ld", n, thread);
        stamp(thread, n, &(struct seal){tid, {serial, serial, serial, serial}}, text);
    }
    return NULL;
}

static void crowd_onto_few_cpus(void) {
    cpu_set_t cpus;
    MUST(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
    for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&cpus) > CPUS; cpu--)
        CPU_CLR(cpu, &cpus);
    MUST(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
}

int main(int argc, char **argv) {
    pthread_t threads[THREADS];
    MUST(argc == 2);
    calls = atol(argv[1]);
    crowd_onto_few_cpus();
    pthread_barrier_init(&all_started, NULL, THREADS);
    for (long i = 0; i < THREADS; i++)
        MUST(pthread_create(&threads[i], NULL, run, (void *)i) == 0);
    for (long i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}
