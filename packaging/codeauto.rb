class Codeauto < Formula
  desc "Terminal coding agent that you can leave alone overnight"
  version "@VERSION@"
  license "MIT"

  on_macos do
    on_arm do
      url "@URL@/codeauto-@VERSION@-aarch64-apple-darwin.tar.gz"
      sha256 "@aarch64-apple-darwin@"
    end
    on_intel do
      url "@URL@/codeauto-@VERSION@-x86_64-apple-darwin.tar.gz"
      sha256 "@x86_64-apple-darwin@"
    end
  end

  on_linux do
    on_arm do
      url "@URL@/codeauto-@VERSION@-aarch64-unknown-linux-musl.tar.gz"
      sha256 "@aarch64-unknown-linux-musl@"
    end
    on_intel do
      url "@URL@/codeauto-@VERSION@-x86_64-unknown-linux-musl.tar.gz"
      sha256 "@x86_64-unknown-linux-musl@"
    end
  end

  def install
    bin.install "codeauto"
    man1.install Dir["man/*.1"]
    generate_completions_from_executable(bin/"codeauto", "completions")
  end

  test do
    assert_match version.to_s, shell_output("#{bin}/codeauto --version")
  end
end
