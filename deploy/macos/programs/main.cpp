#include <stdio.h>

[[gnu::noinline]] static void answer(int count) { throw 41 + count; }

int main(int count, char **) {
  try {
    answer(count);
  } catch (int thrown) {
    printf("cpp %d\n", thrown);
  }
}
