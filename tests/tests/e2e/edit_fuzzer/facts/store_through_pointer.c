// A table that looks constant is written through a pointer that another table holds.
unsigned weights[4] = {$K, $K, $K, $K};
$APART unsigned weigh(unsigned x) { return x * weights[x % 4] + weights[1]; }
//---
extern unsigned weights[4];
static unsigned spare_weight;
-unsigned *adjustable[2] = {&spare_weight, &spare_weight};
+unsigned *adjustable[2] = {&spare_weight, &weights[1]};
//---
extern unsigned *adjustable[2];
unsigned weigh(unsigned);
unsigned store_through_pointer(unsigned x) {
    *adjustable[x % 2] += x;
    $CALL
    return weigh(x);
}
