// Two equal constants, which could have been one, have their addresses compared.
extern const unsigned primes[3];
const unsigned primes[3] = {2, 3, 5};
//---
extern const unsigned fibonacci[3];
const unsigned fibonacci[3] = {2, 3, 5};
//---
extern const unsigned primes[3], fibonacci[3];
unsigned constants_compared(unsigned x) {
    $CALL
+   const unsigned *volatile one = primes, *volatile other = fibonacci;
+   x += one == other ? 0 : $K;
    return x * primes[x % 3] + fibonacci[x / 3 % 3];
}
