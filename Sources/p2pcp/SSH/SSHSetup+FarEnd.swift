import P2PSystem
import PeerTransfer

extension SSHSetup.Request {
  /// From standard input.
  static func receive() async throws -> Self {
    guard let line = try await offload("request", { Descriptor.standardInput.readLine(limit: SSHSetup.longestLine) }),
      let request = try Self(line: line), request.path != nil, request.policy != nil,
      (0...1e9).contains(request.timeout)
    else { throw Failure.usage("this command is for a p2pcp to run through ssh, and got no valid request") }
    return request
  }

  var path: BytePath! { BytePath(hex: folder) }
  var policy: ConflictPolicy! { ConflictPolicy.byName[chosenPolicy ?? onConflict] }
  /// False if `policy` is only the default.
  var choosesPolicy: Bool { policy != .backup || chosenPolicy != nil }

  /// A path of the request, as this account finds it.
  func whole(_ path: BytePath) throws(Failure) -> BytePath {
    guard !path.isAbsolute else { return path }
    // sudo sets HOME for root, but leaves the working folder, which is the login's home.
    var (names, home) = (path.components, (isUnderSudo == true ? try? BytePath(".").resolved() : Machine.home) ?? ".")
    if path.bytes.first == UInt8(ascii: "~") {
      let user = BytePath(names.removeFirst().bytes.dropFirst())
      guard let found = Accounts.home(of: user) else { throw .usage("there is no user \"\(user)\"") }
      home = found
    }
    return names.reduce(home) { $0.appending($1) }
  }
}

extension SSHSetup.Reply {
  /// This machine's.
  init(port: UInt16, hasFolder: Bool) {
    // `SSH_CONNECTION` holds the client's address and port, then the server's.
    let address = Machine.environment("SSH_CONNECTION")?.description.split(separator: " ").dropFirst(2).first
    self.init(port: port, address: address.map(String.init), hasFolder: hasFolder, level: SSHSetup.level)
  }

  /// The listener's at `address`, or none.
  var ownAddresses: [SocketAddress] { [address.flatMap { SocketAddress(host: $0, port: port) }].compactMap { $0 } }

  /// To standard output, where a login script may have left its last line open.
  func send() throws { try Descriptor.standardOutput.write([.newline] + line()) }
}

extension BytePath {
  init?(hex: String) {
    guard let bytes = [UInt8](hex: hex), !bytes.contains(0) else { return nil }
    self.init(bytes)
  }
}
