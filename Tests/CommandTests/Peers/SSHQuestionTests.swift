import Foundation
import TestSupport
import Testing

/// Logins that ask something, with a real ssh and sshd. Each has a key with a passphrase of its own, which ssh asks for
/// as it does for a password.
@Suite(.takesTurns, .needsNamespaces) struct SSHQuestionTests {
  private static let asking = ["one", "two", "three"]

  let host: LabHost
  private let settings: String

  init() async throws {
    host = try await Lab().host("beta")
    let usual = try await host.startSSH()
    let key = try await host.shell("sed -n 's/.*IdentityFile //p' \(usual)").trimmingCharacters(in: .newlines)
    var text = ""
    for name in Self.asking {
      try await host.shell("cp \(key) \(name).key; ssh-keygen -q -p -a 1 -N '\(Self.secret(of: name))' -f \(name).key")
      text += """
        Host \(name)
          HostName \(host.address)
          HostKeyAlias \(name)
          IdentityFile \(host.home[name + ".key"])
          UserKnownHostsFile \(host.home[name + ".known"])
          NumberOfPasswordPrompts 1

        """
    }
    settings = try host.home.write("ssh_config", text + "Host *\nInclude \(usual)\n")
    try host.home.write("file", "text")
  }

  private static func secret(of name: String) -> String { " secret of \(name) " }

  private func send(to names: [String]) -> Command {
    let peers = names.flatMap { ["--to", "\($0):in-\($0)/"] }
    return host.command(
      .p2pcp(["send", "file", "--ssh", "ssh -F \(settings)", "--remote-p2pcp", Program.path] + peers))
  }

  @Test(arguments: ["", "2>log"])
  func eachQuestionComesAloneWithItsHostAndNoSecretIsShown(redirection: String) async throws {
    let sender = try await send(to: Self.asking + [host.address])
      .under(["sh", "-c", "exec \"$@\" \(redirection)", "sh"]).onTerminal(columns: 200).start()
    try await waitUntil("the login that asks nothing") { host.home.exists("in-\(host.address)/file") }
    var answered: [String] = []
    while answered.count < 2 * Self.asking.count {
      let (name, question) = try await eventually("a new question: \(sender.output)") {
        // An open question is on the last line, and is shown again below whatever else is said.
        sender.output.firstMatch(of: /ssh (\w+): (Are you sure|Enter passphrase)[^\r\n]*$/)
          .flatMap { answered.contains("\($0.1) \($0.2)") ? nil : (String($0.1), String($0.2)) }
      }
      let asked = Set(sender.output.matches(of: /ssh \w+: (?:Are you sure|Enter passphrase)/).map(\.0))
      #expect(asked.count == answered.count + 1, "\(sender.output)")
      answered.append("\(name) \(question)")
      try await sender.write((question == "Are you sure" ? "yes" : Self.secret(of: name)) + "\n")
    }
    let screen = try await sender.finish().expect(0).output
    #expect(!screen.contains("secret of") && screen.ranges(of: "yes\r\n").count == Self.asking.count, "\(screen)")
    for name in Self.asking { try expectSame(host.home["in-\(name)/file"], as: host.home["file"]) }
  }

  @Test func aSinglePeerHasTheTerminalToItself() async throws {
    let sender = try await send(to: ["one"]).onTerminal().start()
    try await sender.answer("\nAre you sure", with: "yes")
    try await sender.answer("Enter passphrase", with: Self.secret(of: "one"))
    #expect(try await !sender.finish().expect(0).output.contains("secret of"))
  }

  /// A script stands in for an ssh that gives up while it asks, as one does whose jump host takes too long.
  @Test(arguments: ["", "[peer one]\nlimit 1M"]) func whatIsTypedForALoginThatHasEndedGoesToNoOther(config: String)
    async throws
  {
    try host.home.write(".config/p2pcp/config", config)
    let login = try host.home.write(
      "login",
      """
      echo $$ > "$3.pid"; exec < /dev/tty > /dev/tty
      stty -echo; printf 'Password: '; read -r answer; echo "$answer" > "$3.answer"; exit 255
      """)
    let sender = try await host.p2pcp("send", "file", "--to", "one:", "--to", "two:", "--ssh", "sh \(login)")
      .onTerminal().start()
    let first = try await sender.waitForScreen(/ssh (\w+): Password/).1
    let second = first == "one" ? "two" : "one"
    try await host.shell("kill $(cat \(first).pid)")
    try await sender.waitForScreen(Regex("Press Return|ssh \(second): Password"))
    try await sender.write("meant for the first\n")
    try await sender.answer("ssh \(second): Password", with: "meant for the second")
    #expect(try await !sender.finish().output.contains("meant for"))
    #expect(try host.home.text(second + ".answer") == "meant for the second\n")
  }

  @Test func typingShowsAgainAfterAnInterruptedQuestion() async throws {
    let accepting = try "StrictHostKeyChecking accept-new\n" + host.home.text("ssh_config")
    try host.home.write("ssh_config", accepting)
    let script = #"trap : INT; "$@"; echo "status $?"; stty -a"#
    let sender = try await send(to: Self.asking).under(["sh", "-c", script, "sh"]).onTerminal().start()
    try await waitUntil("a question: \(sender.output)") { sender.output.contains("Enter passphrase") }
    try await sender.write("half a secret\u{3}")
    let screen = try await sender.finish().expect(0, saying: "status 130", " echo ").output
    #expect(!screen.contains("half a secret"))
  }
}
