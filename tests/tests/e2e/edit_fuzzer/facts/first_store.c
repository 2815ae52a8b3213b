// A global that looks constant is stored to.
unsigned limit = $K;
//---
extern unsigned limit;
$APART unsigned limited(unsigned x) {
    $WORK
    return x + limit;
}
//---
extern unsigned limit;
unsigned limited(unsigned);
unsigned first_store(unsigned x) {
    $CALL
+   limit += x;
    return limited(x);
}
