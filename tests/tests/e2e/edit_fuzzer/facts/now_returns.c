// A function that could not return, two modules below its caller, now can.
$LIBC void _longjmp(void *, int) __attribute__((noreturn));
long long escape[64];
$APART void give_up(unsigned x) {
+   if (x % 4)
+       return;
    _longjmp(escape, 1);
}
//---
void give_up(unsigned);
unsigned complaints;
$APART void complain(unsigned x) {
    complaints += x;
    give_up(x);
}
//---
void complain(unsigned);
$APART unsigned insist(unsigned x) {
    if (x % 5)
        complain(x);
    $WORK
    return x;
}
//---
$LIBC int _setjmp(void *) __attribute__((returns_twice));
extern long long escape[64];
extern unsigned complaints;
unsigned insist(unsigned);
unsigned now_returns(unsigned x) {
    if (_setjmp(escape))
        return complaints;
    return insist(x);
}
