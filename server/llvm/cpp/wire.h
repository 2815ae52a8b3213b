// Postcard, as far as the types of `ltod_jobs` need it. A structure lists its fields in `fields`.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <array>
#include <optional>
#include <string>
#include <vector>

#define LTOD_FIELDS(...)                                                                           \
  template <typename Wire> void fields(Wire &Each) { Each(__VA_ARGS__); }

namespace ltod {

class Writer {
public:
  template <typename... T> void operator()(const T &...Values) { (write(Values), ...); }

  std::string Bytes;

private:
  template <typename T> void write(const T &Value) {
    if constexpr (!std::is_integral_v<T> && !std::is_enum_v<T>) {
      const_cast<T &>(Value).fields(*this);
    } else if constexpr (sizeof(T) == 1) {
      Bytes += char(Value);
    } else {
      uint64_t Rest = Value;
      for (; Rest >= 0x80; Rest >>= 7)
        Bytes += char(Rest | 0x80);
      Bytes += char(Rest);
    }
  }
  void write(int64_t Signed) { write(uint64_t(Signed) << 1 ^ uint64_t(Signed >> 63)); }
  void write(llvm::StringRef Text) {
    write(Text.size());
    Bytes += Text;
  }
  void write(const std::string &Text) { write(llvm::StringRef(Text)); }
  template <size_t N> void write(const std::array<uint8_t, N> &Raw) {
    Bytes.append(Raw.begin(), Raw.end());
  }
  template <typename A, typename B> void write(const std::pair<A, B> &Both) {
    (*this)(Both.first, Both.second);
  }
  template <typename T> void write(const std::optional<T> &Maybe) {
    write(Maybe.has_value());
    if (Maybe)
      write(*Maybe);
  }
  template <typename T> void write(const std::vector<T> &List) {
    write(List.size());
    for (const T &Each : List)
      write(Each);
  }
};

template <typename... T> std::string encode(const T &...Values) {
  Writer Out;
  Out(Values...);
  return std::move(Out.Bytes);
}

/// For what Rust has just encoded. Strings point into the input.
class Reader {
public:
  explicit Reader(llvm::StringRef Bytes) : Rest(Bytes) {}

  template <typename... T> void operator()(T &...Values) { (read(Values), ...); }

  /// False if the two sides disagree on a type.
  bool endedExactly() const { return Rest.empty() && !RanOut; }

private:
  llvm::StringRef take(size_t Size) {
    RanOut |= Size > Rest.size();
    llvm::StringRef Taken = Rest.take_front(Size);
    Rest = Rest.substr(Size);
    return Taken;
  }
  uint64_t number(bool IsByte = false) {
    uint64_t Value = 0;
    for (unsigned Shift = 0;; Shift += 7) {
      llvm::StringRef Next = take(1);
      uint8_t Byte = Next.empty() ? 0 : Next[0];
      if (IsByte)
        return Byte;
      Value |= uint64_t(Byte & 0x7f) << (Shift & 63);
      if (Byte < 0x80)
        return Value;
    }
  }
  template <typename T> void read(T &Value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>)
      Value = T(number(sizeof(T) == 1));
    else
      Value.fields(*this);
  }
  void read(int64_t &Signed) {
    uint64_t Folded = number();
    Signed = Folded >> 1 ^ -(Folded & 1);
  }
  void read(llvm::StringRef &Text) { Text = take(number()); }
  template <size_t N> void read(std::array<uint8_t, N> &Raw) {
    llvm::StringRef Taken = take(N);
    std::copy(Taken.begin(), Taken.end(), Raw.begin());
  }
  template <typename A, typename B> void read(std::pair<A, B> &Both) {
    (*this)(Both.first, Both.second);
  }
  template <typename T> void read(std::optional<T> &Maybe) {
    if (number())
      read(Maybe.emplace());
  }
  template <typename T> void read(std::vector<T> &List) {
    for (uint64_t Left = number(); Left && !RanOut; --Left)
      read(List.emplace_back());
  }

  llvm::StringRef Rest;
  bool RanOut = false;
};

} // namespace ltod
