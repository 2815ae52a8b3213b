#include "shapes.h"

// No variable has this type, so only the compile unit's list keeps it.
enum limit { LOWEST = -3, HIGHEST = 900 };

_Thread_local volatile int per_thread;

OUT_OF_LINE static int helper(int amount) {
  return amount > HIGHEST ? LOWEST : amount + per_thread;
}

// Inlined away, in another file too, while its static lives on.
int remembered(int amount) {
  static volatile int total = 2;
  return total += amount;
}

OUT_OF_LINE int tally(int amount) {
  return remembered(helper(amount));
}

OUT_OF_LINE int checked(int value) {
  return value < scale ? __LINE__ : value;
}
