// A small function's static must stay one variable when a second module inlines the function.
unsigned ticket(void) {
    static unsigned next = $K;
    return next++;
}
//---
unsigned ticket(void);
$APART unsigned queue_up(unsigned x) {
+   x += ticket();
    $WORK
    return x;
}
//---
unsigned ticket(void), queue_up(unsigned);
unsigned local_static(unsigned x) {
    $CALL
    x = queue_up(x);
    return x * ticket();
}
