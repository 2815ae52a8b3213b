// A header's function changes, and gains a static of which each module has its own.
#include "scramble.h"
$APART unsigned scramble_twice(unsigned x) { return scramble(scramble(x)); }
//--- scramble.h
$APART static inline unsigned scramble(unsigned x) {
+   static unsigned uses;
+   x += ++uses;
    $WORK
    return x;
}
//---
#include "scramble.h"
unsigned scramble_twice(unsigned);
unsigned static_in_header(unsigned x) {
    $CALL
    return scramble(scramble_twice(x));
}
