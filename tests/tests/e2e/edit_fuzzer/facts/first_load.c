// A global that was only written is read.
unsigned last_seen;
$APART unsigned remember(unsigned x) {
    last_seen = x * $K;
    $WORK
    return x;
}
//---
extern unsigned last_seen;
unsigned remember(unsigned);
unsigned first_load(unsigned x) {
    $CALL
    x = remember(x);
+   x += last_seen;
    return x;
}
