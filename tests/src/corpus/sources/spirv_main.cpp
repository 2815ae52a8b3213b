// Assembles SPIR-V text from stdin, validates it and prints it again.
#include <iostream>
#include <iterator>

#include "spirv-tools/libspirv.hpp"

int main() {
    spvtools::SpirvTools tools(SPV_ENV_UNIVERSAL_1_6);
    tools.SetMessageConsumer([](spv_message_level_t, const char *, const spv_position_t &at, const char *message) {
        std::cerr << at.line << ": " << message << '\n';
    });
    std::string text(std::istreambuf_iterator<char>(std::cin), {});
    std::vector<uint32_t> words;
    if (!tools.Assemble(text, &words) || !tools.Validate(words) || !tools.Disassemble(words, &text))
        return 1;
    std::cout << text;
}
