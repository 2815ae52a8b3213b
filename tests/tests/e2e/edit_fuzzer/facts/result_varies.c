// A function that always returned one constant now returns others.
unsigned attempts;
$APART unsigned status(unsigned x) {
    attempts += x;
+   if (x % 3)
+       return x;
    return 1;
}
//---
extern unsigned attempts;
unsigned status(unsigned);
unsigned result_varies(unsigned x) {
    $CALL
    if (status(x) != 1) {
        $WORK
    }
    return x + attempts;
}
