import Glibc
import P2PSecurity
import P2PSystem
import TestSupport
import Testing

@Suite struct KeyFileTests {
  private static let hex = Array(UInt8(0)..<32).hex

  @Test func opensTheSample() throws {
    #expect(try KeyFile(contentsOf: BytePath(Repository.fixture("team.key"))).hex == Self.hex)
  }

  @Test(arguments: [
    hex, hex.uppercased(), "\u{FEFF}\(hex)\r\n\r\n", "\n  \(hex.prefix(31))\n\t\(hex.dropFirst(31))\u{A0}",
  ])
  func theWayItWasSavedDoesNotMatter(text: String) throws {
    #expect(try KeyFile(text: Array(text.utf8)).hex == Self.hex)
  }

  @Test(arguments: [
    (" \n", "is empty"), (String(hex.dropLast()), "63 hex digits"), (hex + hex, "128 hex digits"),
    (hex.dropLast() + "g", "more than hex digits"), ("p2pcp key 2\n" + hex, "newer version"),
    ("p2pcp identity 1\n" + hex, "identity file"), (hex + String(repeating: " ", count: 5000), "too large"),
  ])
  func aRefusalNamesTheCauseAndNotTheKey(text: String, cause: String) throws {
    let error = try #require(securityRefusal { try KeyFile(text: Array(text.utf8)) })
    #expect(error.message.contains(cause))
    #expect(!error.message.contains(Self.hex.prefix(12)))
  }

  @Test func utf16IsNamed() {
    let little: [UInt8] = Self.hex.utf8.flatMap { [$0, 0] }
    let big: [UInt8] = Self.hex.utf8.flatMap { [0, $0] }
    for text in [little, big, [0xFF, 0xFE] + little, [0xFE, 0xFF] + big] {
      #expect(securityRefusal { try KeyFile(text: text) }?.message.contains("UTF-16") == true)
    }
  }

  @Test func readsAPipeThroughALink() async throws {
    let scratch = try Scratch()
    #expect(mkfifo(scratch["pipe"], 0o600) == 0)
    try scratch.open().makeLink("link", to: "pipe")
    try spawn("writer") {
      let pipe = Descriptor(owning: open(scratch["pipe"], O_WRONLY | O_CLOEXEC))
      for digit in Self.hex.utf8 { try? [digit].withUnsafeBytes { try pipe.write($0) } }
    }
    #expect(try await offload("reader") { try KeyFile(contentsOf: BytePath(scratch["link"])) }.hex == Self.hex)
  }

  @Test func whatCannotBeReadIsNamed() throws {
    let scratch = try Scratch()
    for path in [scratch["missing"], scratch.path] {
      let error = securityRefusal { try KeyFile(contentsOf: BytePath(path)) }
      #expect(error?.message.hasPrefix("cannot read the key file \(path): ") == true)
    }
  }

  @Test func aNewKeyIsPrivateAndReplacesNothing() throws {
    let (scratch, key) = (try Scratch(), KeyFile())
    try key.write(toNew: BytePath(scratch["key"]))
    try scratch.open().makeLink("dangling", to: "nowhere")
    for name in ["key", "dangling"] {
      let error = securityRefusal { try KeyFile().write(toNew: BytePath(scratch[name])) }
      #expect(error?.message == "\(scratch[name]) exists already")
    }
    #expect(try scratch.text("key") == key.hex + "\n")
    #expect(try scratch.open().status(of: "key")?.mode == 0o600)
    #expect(!scratch.exists("nowhere"))
    #expect(KeyFile().key != key.key)
  }
}
