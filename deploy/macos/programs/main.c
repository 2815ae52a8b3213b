#include <stdio.h>

__attribute__((noinline)) static int twice(int x) { return 2 * x; }

int main(int count, char **words) { return printf("c %d\n", twice(20 + count)) < 0; }
