#include "shapes.h"

extern "C" int remembered(int);

namespace shapes {
enum class Kind : char { Square = 1, Circle };
volatile Kind kind = Kind::Square;

template <class F> struct Twice {
  F function;
  int operator()(int side) const { return function(function(side)); }
};

template <class F> OUT_OF_LINE int apply(F function) {
  static volatile int uses;
  uses = uses + 1;
  return Twice<F>{function}(scale);
}
} // namespace shapes

using shapes::apply;

int main(int count, char **) {
  int first = apply([count](int side) { return area(side) + count; });
  int second = apply([](int side) { return measure(side); });
  return checked(tally(first) + remembered(second) + int(shapes::kind));
}
