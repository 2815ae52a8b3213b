enum corner { SHARP, ROUND };

static inline __attribute__((always_inline)) int area(int side) {
  static volatile int calls;
  calls++;
#line 70000
  return side * side;
}
