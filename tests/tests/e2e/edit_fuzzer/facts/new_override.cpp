// A virtual method that had one implementation gains another.
#include "shape.h"
unsigned Shape::area(unsigned x) const { return x * $K; }
//--- shape.h
struct Shape {
    virtual unsigned area(unsigned) const;
};
//---
#include "shape.h"
struct Square : Shape {
+   unsigned area(unsigned x) const override { return x * x + $K; }
};
static const Square square{};
$APART const Shape &some_shape() { return square; }
//---
#include "shape.h"
const Shape &some_shape();
unsigned new_override(unsigned x) {
    $CALL
    return some_shape().area(x);
}
