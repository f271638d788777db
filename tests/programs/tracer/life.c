// What happens to processes. After `fork` the child takes the commands, until `exit`.
//   leak SIZE    leaks one block
//   hold, drop   allocates 5000 bytes; frees them
//   fork         answers with the child's PID
//   orphan       forks twice, and answers with the PID of the grandchild, which only waits
//   spawn        runs a child through vfork and exec, and answers with its status
//   exec PATH    becomes another program
//   retire       ends the main thread, and goes on in another
//   crash        writes through a null pointer
//   exit STATUS
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>

#include "steer.h"

SITE void leak_block(size_t size) { keep(malloc(size)); }
SITE void *hold_block(void) { return keep(malloc(5000)); }

static int status_of(pid_t child) {
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    return status;
}

// The grandchild lives as long as this process keeps a pipe open.
static int orphan(void) {
    int news[2], life[2];
    pid_t pid;
    REQUIRE(pipe(news) == 0 && pipe(life) == 0);
    pid_t child = fork();
    if (child == 0) {
        close(life[1]);
        if ((pid = fork())) _exit(write(news[1], &pid, sizeof pid) < 0);
        _exit(read(life[0], &pid, 1));
    }
    REQUIRE(status_of(child) == 0 && read(news[0], &pid, sizeof pid) == sizeof pid);
    return pid;
}

static void *serve(void *held) {
    while (next_command()) {
        pid_t child;
        pthread_t thread;
        int answer = 0;
        if (command_is("leak")) leak_block(argument(1));
        if (command_is("hold")) held = hold_block();
        if (command_is("drop")) free(held);
        if (command_is("crash")) *(volatile int *)keep(NULL) = 1;
        if (command_is("exit")) exit(argument(1));
        if (command_is("exec")) execl(text_argument(1), text_argument(1), NULL);
        if (command_is("fork")) answer = (child = fork()) ? status_of(child) : getpid();
        if (command_is("orphan")) answer = orphan();
        if (command_is("spawn")) {
            char *words[] = {"/proc/self/exe", "quit", NULL};
            REQUIRE(posix_spawn(&child, words[0], NULL, NULL, words, NULL) == 0);
            answer = status_of(child);
        }
        if (command_is("retire")) {
            pthread_create(&thread, NULL, serve, held);
            say("0");
            pthread_exit(NULL);
        }
        say("%d", answer);
    }
    exit(0);
}

__attribute__((constructor)) SITE void before_main(void) { keep(malloc(31)); }

int main(int count, char **words) {
    if (count > 1) return 0;
    say("ready");
    serve(NULL);
    return 1;
}
