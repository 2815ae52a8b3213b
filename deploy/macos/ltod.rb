# frozen_string_literal: true

# Builds the checkout that this file is in. docs/install.md has the commands.
class Ltod < Formula
  desc "Linker that makes full LTO cheap enough to leave on"
  head "file://#{File.expand_path("../..", File.realpath(__dir__))}", using: :git

  depends_on "rust" => :build
  depends_on "lld@22"
  depends_on "llvm@22"
  depends_on :macos

  def install
    ENV["LLVM_SYS_221_PREFIX"] = Formula["llvm@22"].opt_prefix
    system "cargo", "install", *std_cargo_args(path: "client")
    system "cargo", "install", *std_cargo_args(path: "server")
    %w[ld64.ltod ld.ltod].each { |name| bin.install_symlink "ld64-ltod" => name }
    system bin/"ltoctl", "man", man1
    generate_completions_from_executable(bin/"ltoctl", "completions", base_name: "ltoctl")
    doc.install Dir["docs/*"]
    pkgshare.install "deploy/ltod.toml", "deploy/macos/ltod.plist", "deploy/monitoring"
  end

  test do
    ENV["LTOD_DIR"] = testpath/"cache"
    ENV["LTOD_FALLBACK"] = "off"
    (testpath/"main.c").write "int answer(void); int main(void) { return answer(); }"
    (testpath/"answer.c").write "int answer(void) { return 42; }"
    system ENV.cc, "-O2", "-flto", "--ld-path=#{bin}/ld64.ltod", "main.c", "answer.c", "-o", "app"
    system bin/"ltoctl", "stop"
    shell_output(testpath/"app", 42)
  end
end
