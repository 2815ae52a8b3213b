// A constant's value is now computed at start-up.
volatile unsigned entropy = $K;
$APART unsigned draw() { return entropy * $K; }
//---
unsigned draw();
extern const unsigned salt;
-const unsigned salt = $K;
+const unsigned salt = draw();
//---
extern const unsigned salt;
unsigned dynamic_initializer(unsigned x) {
    $CALL
    return x ^ salt;
}
