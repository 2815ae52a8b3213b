#define OUT_OF_LINE __attribute__((noinline))

enum corner { SHARP, ROUND = 5 };

#ifdef __cplusplus
extern "C" {
#endif
int measure(int side);
int tally(int amount);
int checked(int value);
extern volatile int scale;
#ifdef __cplusplus
}
#endif

static inline int area(int side) {
  return side * side * scale;
}
