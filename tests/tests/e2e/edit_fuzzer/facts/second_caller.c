// A function that is called once, as is its own callee, gains a caller.
$APART unsigned inner_part(unsigned x) {
    $WORK
    return x;
}
//---
unsigned inner_part(unsigned);
$APART unsigned called_once(unsigned x) {
    $WORK
    x = inner_part(x);
    $WORK
    return x;
}
//---
unsigned called_once(unsigned);
$APART unsigned latecomer(unsigned x) {
+   x = called_once(x + $K);
    return x ^ $K;
}
//---
unsigned called_once(unsigned), latecomer(unsigned);
unsigned second_caller(unsigned x) {
    $CALL
    return latecomer(called_once(x));
}
