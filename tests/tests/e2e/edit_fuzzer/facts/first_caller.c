// A dead function, and the data that it alone uses, come alive.
static const char motto[] = "motto number $K";
static unsigned wakings = $K;
$APART unsigned sleeper(unsigned x) {
    $WORK
    return x + motto[x % sizeof motto] + wakings++;
}
//---
unsigned sleeper(unsigned);
unsigned first_caller(unsigned x) {
    $CALL
+   x = sleeper(x);
    return x;
}
