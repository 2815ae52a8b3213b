// One more module has statics by the names that two others use.
+static unsigned total = $K;
+$APART static unsigned add(unsigned x) { return total += x; }
unsigned third_account(unsigned x) {
+   x = add(x);
    return x;
}
//---
static unsigned total = $K;
$APART static unsigned add(unsigned x) { return total += x; }
unsigned second_account(unsigned x) { return add(add(x)); }
//---
unsigned second_account(unsigned), third_account(unsigned);
static unsigned total = $K;
$APART static unsigned add(unsigned x) { return total += x * $K; }
unsigned same_named_statics(unsigned x) {
    $CALL
    return add(third_account(second_account(add(x))));
}
