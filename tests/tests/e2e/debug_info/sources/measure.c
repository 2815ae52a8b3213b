#include "shapes.h"

volatile int scale = 1;
volatile enum corner corner;
static volatile char scratch[512];

// Another file has a static of this name.
OUT_OF_LINE static int helper(int side) {
  scratch[side & 511] = (char)side;
  return area(side) + corner;
}

OUT_OF_LINE int measure(int side) {
  static volatile int calls;
  calls++;
  return helper(side) + area(side + 1);
}
