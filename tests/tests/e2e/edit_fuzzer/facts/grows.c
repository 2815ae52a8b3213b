// A function with callers in two modules grows past the limit for inlining.
unsigned swelling(unsigned x) {
+   $BULK
    return x + $K;
}
//---
unsigned swelling(unsigned);
$APART unsigned swell_twice(unsigned x) { return swelling(swelling(x) ^ $K); }
//---
unsigned swelling(unsigned), swell_twice(unsigned);
unsigned grows(unsigned x) {
    $CALL
    return swelling(swell_twice(x));
}
