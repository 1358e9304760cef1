// Runs a command, and holds each of its descendants at its birth only to let it go again. That is the
// least that it costs to give each its own probes before it runs.
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int go[2], status;
    if (argc < 2 || pipe(go) != 0) return 2;
    pid_t pid = fork();
    if (pid == 0) return read(go[0], &status, 1) == 1 ? execvp(argv[1], argv + 1) : 1;

    long births = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
    if (ptrace(PTRACE_SEIZE, pid, 0, births) != 0 || write(go[1], "", 1) != 1) return 1;
    while ((pid = waitpid(-1, &status, __WALL)) > 0) {
        if (WIFSTOPPED(status)) ptrace(PTRACE_CONT, pid, 0, status >> 16 ? 0 : WSTOPSIG(status));
    }
}
