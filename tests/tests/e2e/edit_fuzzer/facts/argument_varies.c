// An argument that was always one constant, and is passed on, now varies.
$APART unsigned scaled(unsigned x, unsigned scale) {
    $WORK
    return x * scale + x / scale;
}
//---
unsigned scaled(unsigned, unsigned);
$APART unsigned rescaled(unsigned x, unsigned scale) {
    x = scaled(x, scale);
    $WORK
    return x;
}
//---
unsigned rescaled(unsigned, unsigned);
unsigned argument_varies(unsigned x) {
    $CALL
    x = rescaled(x, 7);
-   return rescaled(x, 7);
+   return rescaled(x, x % 5 + 1);
}
