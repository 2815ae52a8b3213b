// Each kind of symbol, under the ranks and placeholders that a shard would have.
#line 65540 "<ltod:f0>"
__asm__(".linker_option \"-framework\", \"Foundation\"");

int common;
_Thread_local int per_thread;
__attribute__((weak)) int weak(void) { return per_thread; }
int imported(int);

#line 65560 "<ltod:f1>"
static int inlined(int value) {
  return imported(value) + common;
}

#line 65580 "<ltod:f2>"
struct pair { int left, right; };
int named(struct pair *) __asm__("<ltod:s0>");
int named(struct pair *pair) {
  return inlined(pair->left) + inlined(pair->right);
}
