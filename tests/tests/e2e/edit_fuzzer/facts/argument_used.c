// An argument that was ignored is used.
$APART unsigned blend(unsigned extra, unsigned x) {
    $WORK
+   x ^= extra;
    return x;
}
//---
unsigned blend(unsigned, unsigned);
unsigned argument_used(unsigned x) {
    $CALL
    return blend(x * $K, blend(x + $K, x));
}
