// A constructor now writes a global that looked constant. Constructors may run in any order.
unsigned base = $K, registered;
__attribute__((constructor)) static void register_first(void) { registered += $K; }
//---
extern unsigned base, registered;
+__attribute__((constructor)) static void register_second(void) {
+   base += $K;
+   registered += $K;
+}
//---
extern unsigned base, registered;
unsigned new_constructor(unsigned x) {
    $CALL
    return x * base + registered;
}
