import P2PSystem
import PeerTransfer

/// This end's half of the talk with a `StartScript`.
struct HelperUpload {
  let host: String
  let isAllowed: Bool
  let console: Console
  /// Why the helper is not sent.
  private var obstacle: Failure?
  private var isSent = false

  private static let folder = "~/.cache/p2pcp"
  private static let piece = 1 << 16

  init(to host: String, isAllowed: Bool, console: Console) {
    (self.host, self.isAllowed, self.console) = (host, isAllowed, console)
  }

  /// Answers one line of the script's. Returns whether p2pcp is now starting. It blocks.
  mutating func answer(_ line: String, to script: Descriptor, noteProgress: () -> Void) throws -> Bool {
    let word = line.prefix { $0 != " " }
    let rest = String(line.dropFirst(word.count + 1))
    // If the script has failed, its next line says more than a broken pipe.
    switch word {
    case "wanted":
      obstacle = obstacle(on: rest)
      try? script.write(Array((obstacle == nil ? "send\n" : "no\n").utf8))
    case "ready" where obstacle == nil && isSent.turnOn():
      console.say("Sending the helper to \(Self.folder) on \(host), which has no p2pcp. This is needed once.")
      let helper = try Helper.own.get()
      let packed = rest == "gzip" ? try? helper.bytes(packed: true) : nil
      let bytes = try packed ?? helper.bytes(packed: false)
      try? script.write(Array("\(bytes.count) \(packed == nil ? "cat" : "gzip")\n".utf8))
      for start in stride(from: 0, to: bytes.count, by: Self.piece) {
        guard (try? script.write(Array(bytes[start...].prefix(Self.piece)))) != nil else { break }
        noteProgress()
      }
    case "starting":
      return true
    default:
      throw failure(named: word)
    }
    return false
  }

  private func obstacle(on system: String) -> Failure? {
    guard isAllowed else {
      return lack(
        "and --no-install forbids the helper", hint: "Install it there, or give its path with --remote-p2pcp.")
    }
    switch Helper.own {
    case .failure(let failure):
      return lack("and " + failure.message, hint: failure.hint)
    case .success(let helper) where helper.system != system:
      return lack(
        "and it is \(system), while the helper is for \(helper.system)",
        hint: "Build p2pcp for that processor and system. Install it there, or name it in P2PCP_HELPER.")
    case .success:
      return nil
    }
  }

  private func failure(named cause: Substring) -> Failure {
    switch cause {
    case "absent": obstacle ?? lack("nor the helper")
    case "unchecked": lack("nor sha256sum to check the helper with")
    case "noexec": lack("and no program may run from \(Self.folder) there, perhaps because it is mounted noexec")
    case "damaged": lack("and the helper has arrived damaged", hint: "Run the same command again.")
    case "unwritten": lack("and the helper cannot be written to \(Self.folder) there")
    default: Failure(.protocolViolation, "a line that came through ssh is damaged")
    }
  }

  private func lack(
    _ cause: String, hint: String? = "Install p2pcp there, or put the static one anywhere and give --remote-p2pcp."
  ) -> Failure {
    Failure(.configuration, "p2pcp is not installed on \(host), \(cause)", hint: hint)
  }
}
