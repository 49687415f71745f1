// Polls a sensor every 5 ms. It keeps the last 20 readings, or all of them (150 KiB), or a short note on
// every tenth (under 2 KiB); or it forgets to free the message of a rare error.
// run: last_readings
// gate: 0
// run: notes
// gate: 0
// run: all_readings
// gate: 1
// first: reading
// run: error_message
// gate: 1
// first: message
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct reading {
  struct reading *next;
  short values[252];
};
struct note {
  struct note *next;
  char text[48];
};

struct reading *oldest, *newest;
struct note *notes;

static void warn(int tick) {
  char text[64];
  snprintf(text, sizeof text, "reading %d is out of range", tick);
  char *message = strdup(text);  // @message
  puts(message);
}

int main(int argc, char **argv) {
  const char *mode = argv[1];
  srand(6);
  for (int tick = 0; tick < 300; tick++) {
    struct reading *reading = calloc(1, sizeof *reading);  // @reading
    for (int i = 0; i < 252; i++) reading->values[i] = rand() % 1024;
    *(newest ? &newest->next : &oldest) = reading;
    newest = reading;
    if (tick >= 20 && strcmp(mode, "all_readings")) {
      struct reading *expired = oldest;
      oldest = expired->next;
      free(expired);
    }
    if (!strcmp(mode, "notes") && tick % 10 == 0) {
      struct note *note = malloc(sizeof *note);
      snprintf(note->text, sizeof note->text, "tick %d: %d", tick, reading->values[0]);
      note->next = notes;
      notes = note;
    }
    if (!strcmp(mode, "error_message") && tick % 70 == 30) warn(tick);
    usleep(5000);
  }
  printf("last value %d\n", newest->values[0]);
}
