#include "sources/shapes.h"

int rand(void);
char zeros[4096];
_Thread_local int per_thread;
enum corner corner;

int plain(int count) {
  for (int i = 0; i < count; i++) {
    zeros[i] = area(rand());
    if (zeros[i] == corner)
      goto done;
  }
  // A stretch too long for one special opcode.
  __asm__ volatile(".rept 400\nnop\n.endr");
done:
  return per_thread;
}
