// A function that touched no memory, two modules below its caller, now writes some.
unsigned tally;
$APART unsigned quiet(unsigned x, unsigned *out) {
+   tally += x;
+   *out += $K;
    return x * $K;
}
//---
unsigned quiet(unsigned, unsigned *);
$APART unsigned relay(unsigned x, unsigned *out) {
    $WORK
    return quiet(x, out) + 1;
}
//---
extern unsigned tally;
unsigned relay(unsigned, unsigned *);
unsigned now_writes(unsigned x) {
    unsigned local = x;
    tally = x;
    relay(x, &local);
    x = relay(x, &local);
    return x + tally + local;
}
