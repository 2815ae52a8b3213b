#include "shapes.h"

extern "C" int plain(int);

namespace Ünits {
template <class F> struct Holder {
  F function;
};

template <class F> __attribute__((noinline)) int Call(F function) {
  Holder<F> holder{function};
  return holder.function(plain(2));
}
} // namespace Ünits

int main(int count, char **) {
  int first = Ünits::Call([count](int side) { return area(side) + count; });
  return Ünits::Call([first](int side) { return side - first; });
}
