// A function that was only called, with one argument, is compared and called through a pointer.
typedef unsigned twin(unsigned, unsigned);
$APART unsigned left_twin(unsigned x, unsigned y) { return x * 77 + y; }
$APART unsigned right_twin(unsigned x, unsigned y) { return x * 77 + y; }
//---
typedef unsigned twin(unsigned, unsigned);
twin left_twin, right_twin;
$APART unsigned examine(twin *given, unsigned x) {
+   twin *volatile hidden = left_twin;
+   x = hidden(x, $K) + (hidden == given) + 2 * (hidden == left_twin);
    return x + 4 * (given == right_twin);
}
//---
typedef unsigned twin(unsigned, unsigned);
twin left_twin, right_twin;
unsigned examine(twin *, unsigned);
unsigned address_taken(unsigned x) {
    $CALL
    return examine(right_twin, left_twin(x, 5));
}
