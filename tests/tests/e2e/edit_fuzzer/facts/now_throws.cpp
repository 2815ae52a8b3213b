// A function that could not unwind now throws, past a destructor and into a catch.
#include "refusal.h"
$APART unsigned vet(unsigned x) {
+   if (x % 3)
+       throw Refusal{x + $K};
    return x * $K;
}
//--- refusal.h
struct Refusal { unsigned code; };
//---
unsigned vet(unsigned);
unsigned cleanups;
struct Cleanup {
    unsigned worth;
    ~Cleanup() { cleanups += worth; }
};
$APART unsigned guarded(unsigned x) {
    Cleanup cleanup{x};
    x = vet(x);
    $WORK
    return x;
}
//---
#include "refusal.h"
extern unsigned cleanups;
unsigned guarded(unsigned);
unsigned now_throws(unsigned x) {
    $CALL
    try {
        x = guarded(x);
    } catch (const Refusal &refusal) {
        x = refusal.code;
    }
    return x + cleanups;
}
