// A weak function and a weak variable are overridden.
__attribute__((weak)) unsigned setting = $K;
__attribute__((weak)) unsigned hook(unsigned x) { return x + 1; }
$APART unsigned run_hook(unsigned x) {
    x = hook(x);
    return x + setting;
}
//---
+unsigned setting = $K;
+$APART unsigned hook(unsigned x) {
+   setting += x;
+   $WORK
+   return x;
+}
//---
unsigned hook(unsigned), run_hook(unsigned);
unsigned weak_override(unsigned x) {
    $CALL
    return hook(run_hook(x));
}
