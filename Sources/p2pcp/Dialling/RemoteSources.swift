import P2PSystem

/// The paths that `get` or `ls` wants of one peer.
struct RemoteSources {
  /// Nil until the user has picked a peer.
  var route: NamedPeer?
  var paths: [BytePath]

  /// One for `--from`, or else one for each login among operands in scp's spelling.
  static func all(_ operands: [BytePath], _ arguments: Arguments) throws(Failure) -> [RemoteSources] {
    guard arguments.all(.source).count <= 1 else { throw .usage("--from names a single peer") }
    if let word = arguments[.source] {
      return [RemoteSources(route: try NamedPeer(word, after: .source, arguments), paths: operands)]
    }
    guard operands.contains(where: \.isRemotePath) else { return [RemoteSources(paths: operands)] }
    var all: [RemoteSources] = []
    for operand in operands {
      guard operand.isRemotePath else {
        throw .usage("\"\(operand)\" names no peer", hint: "Write each as host:path, and the folder here as --dir DIR.")
      }
      var login = try SSHTarget(operand)
      let path = exchange(&login.folder, with: ".")
      let plain = path.isAbsolute ? path : BytePath(path.bytes.dropFirst(2))
      if let index = all.firstIndex(where: { $0.route?.ssh?.target == login }) {
        all[index].paths.append(plain)
      } else {
        let name = (login.user.map { $0 + "@" } ?? "") + login.host
        all.append(RemoteSources(route: NamedPeer(name: name, ssh: try SSHRoute(to: login, arguments)), paths: [plain]))
      }
    }
    return all
  }
}
