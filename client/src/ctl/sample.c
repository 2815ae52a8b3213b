// What `ltoctl compare` links. Each part is one way in which the host could show through LLVM.
typedef unsigned long word;

// The host's own maths library folds these, once inlining has made their arguments constant.
static volatile double sink;
#define FOLD(f) \
  __attribute__((noinline)) static double folded_##f(double x) { return __builtin_##f(x); } \
  static void fold_##f(void) { \
    _Pragma("clang loop unroll(full)") for (int i = 1; i <= 48; i++) sink = __builtin_##f(i / 49.0); \
    sink = folded_##f(0.7310585786300049); \
  }
FOLD(sin) FOLD(cos) FOLD(tan) FOLD(asin) FOLD(acos) FOLD(atan) FOLD(sinh) FOLD(cosh) FOLD(tanh)
FOLD(exp) FOLD(exp2) FOLD(log) FOLD(log2) FOLD(log10)

void maths(void) {
  fold_sin(), fold_cos(), fold_tan(), fold_asin(), fold_acos(), fold_atan(), fold_sinh();
  fold_cosh(), fold_tanh(), fold_exp(), fold_exp2(), fold_log(), fold_log2(), fold_log10();
}

// Many values of equal weight: their order comes from the host's sorting and hashing.
#define MIX(a, b, c, d) \
  v[a] += v[b], v[d] = (v[d] ^ v[a]) << 13 | (v[d] ^ v[a]) >> 51, v[c] += v[d], v[b] ^= v[c] >> 7;
#define SCRAMBLE(n) \
  void scramble##n(word *state, int rounds) { \
    word v[16]; \
    for (int i = 0; i < 16; i++) v[i] = state[i] + n; \
    while (rounds--) { \
      MIX(0, 4, 8, 12) MIX(1, 5, 9, 13) MIX(2, 6, 10, 14) MIX(3, 7, 11, 15) \
      MIX(0, 5, 10, 15) MIX(1, 6, 11, 12) MIX(2, 7, 8, 13) MIX(3, 4, 9, 14) \
    } \
    for (int i = 0; i < 16; i++) state[i] ^= v[i]; \
  }
SCRAMBLE(1) SCRAMBLE(2) SCRAMBLE(3)

// Vectors, whose costs are weighed in floating point.
void blend(float *restrict out, const float *a, const short *b, int count) {
  for (int i = 0; i < count; i++) out[i] = a[i] > 0 ? a[i] * b[i] : a[i] / 3 + b[count - i];
}

// Jump tables, block placement and strings.
extern void report(const char *, word);
#define CASE(n) \
  case n: total = total * n + *code++, report("step " #n, total); break;

word interpret(const unsigned char *code) {
  for (word total = 0;;) switch (*code++) {
      CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(7) CASE(8) CASE(9) CASE(40) CASE(41) CASE(200)
      default: return total;
    }
}
