// A header's inline function changes, and gains a guarded static that all modules share.
#include "stamp.h"
$APART unsigned stamp_twice(unsigned x) { return stamp(stamp(x)); }
//--- stamp.h
$APART inline unsigned stamp(unsigned x) {
+   static unsigned serial = x;
+   x += ++serial;
    $WORK
    return x;
}
//---
#include "stamp.h"
unsigned stamp_twice(unsigned);
unsigned inline_in_header(unsigned x) {
    $CALL
    return stamp(stamp_twice(x));
}
