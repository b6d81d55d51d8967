// A second thread faults and waits in a handler on an alternate stack. The first prints "ready",
// and then echoes each line, which shows that it still runs.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static char alternate_stack[1 << 16];
static int arrivals[2];
static int* volatile nowhere;

static void on_fault(int number) {
  if (write(arrivals[1], &number, 1) != 1) return;
  for (;;) pause();
}

__attribute__((noinline)) int read_nowhere(void) { return *nowhere; }

__attribute__((noinline)) int descend(int depth) {
  volatile int kept = depth;
  return (depth == 0 ? read_nowhere() : descend(depth - 1)) + kept;
}

static void* run_thread(void* unused) {
  const stack_t stack = {.ss_sp = alternate_stack, .ss_size = sizeof alternate_stack};
  sigaltstack(&stack, NULL);
  return descend(4) != 0 ? unused : NULL;
}

int main(void) {
  const struct sigaction action = {.sa_handler = on_fault, .sa_flags = SA_ONSTACK};
  pthread_t thread;
  char line[64] = "";
  if (pipe(arrivals) != 0 || sigaction(SIGSEGV, &action, NULL) != 0) return 1;
  if (pthread_create(&thread, NULL, run_thread, NULL) != 0) return 1;
  if (read(arrivals[0], line, 1) != 1) return 1;
  setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");
  while (fgets(line, sizeof line, stdin) != NULL) fputs(line, stdout);
  return 0;
}
