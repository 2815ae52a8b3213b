// A constant that other modules fold gets another value.
extern const unsigned factors[3];
-const unsigned factors[3] = {$K, $K, $K};
+const unsigned factors[3] = {$K, $K, $K};
//---
extern const unsigned factors[3];
unsigned constant_changes(unsigned x) {
    $CALL
    return x * factors[1] + factors[x % 3];
}
