// A second module instantiates a template, so that another copy may prevail.
#include "pool.h"
$APART unsigned borrow(unsigned x) {
+   x = Pool<unsigned>::take(x);
    return x + $K;
}
//--- pool.h
template <class T> struct Pool {
    static inline T taken = $K;
    $APART static T take(T x) { return taken += x; }
};
//---
#include "pool.h"
unsigned borrow(unsigned);
unsigned second_instantiation(unsigned x) {
    $CALL
    return Pool<unsigned>::take(borrow(x));
}
