// A function is now entered again while it runs, so its static cannot become a local.
unsigned descend(unsigned, unsigned);
$APART unsigned bounce(unsigned x, unsigned depth) {
+   if (depth)
+       x = descend(x + $K, depth - 1);
    return x ^ depth;
}
//---
unsigned bounce(unsigned, unsigned);
static unsigned deepest;
$APART unsigned descend(unsigned x, unsigned depth) {
    deepest = x;
    x = bounce(x, depth);
    return x + deepest;
}
//---
unsigned descend(unsigned, unsigned);
unsigned now_recursive(unsigned x) {
    $CALL
    return descend(x, x % 4);
}
