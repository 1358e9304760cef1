// Does all that changes whose code runs: threads, fork, exec, signals, a fault and longjmp.

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static sigjmp_buf recovery;
static volatile sig_atomic_t signals;

// Calls go deeper than the 64 whose returns a CPU can compress.
__attribute__((noipa)) long descend(long depth) {
    volatile long here = depth;
    return depth ? descend(depth - 1) ^ here : 0;
}

static void *work(void *unused) {
    for (long round = 0; round < 200; round++) {
        descend(round % 100);
        if (round % 50 == 0)
            sched_yield();
    }
    return unused;
}

static void count(int signal) { signals++; }
static void recover(int signal) { siglongjmp(recovery, 1); }

int main(int argc, char **argv) {
    if (argc > 1)
        return work(NULL) != NULL;

    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    work(NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);

    if (fork() == 0) {
        work(NULL);
        execl(argv[0], argv[0], "again", NULL);
        abort();
    }
    signal(SIGUSR1, count);
    raise(SIGUSR1);
    signal(SIGSEGV, recover);
    if (!sigsetjmp(recovery, 1))
        *(volatile int *)argv[1] = 0;

    int status;
    wait(&status);
    return status || signals != 1;
}
