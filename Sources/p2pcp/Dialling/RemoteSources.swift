import P2PSystem

/// The paths that `get` or `ls` wants of one peer.
struct RemoteSources {
  /// Nil until the user has picked a peer.
  var route: NamedPeer?
  var paths: [BytePath]

  /// Those that stand for what a folder holds. Unless it is mirrored, a home folder is instead fetched as the things that
  /// it holds, which keeps its dot names out of the folder here.
  static func contents(among operands: [BytePath], _ arguments: Arguments) -> [BytePath] {
    operands.filter { $0.meansContents || arguments.has(.delete) && [".", "~"].contains($0.remoteParts?.path ?? "") }
  }

  /// What the one source is called here, if not by its own name.
  static func newName(for operands: [BytePath], _ arguments: Arguments) -> BytePath? {
    arguments[.as] ?? (arguments.isSCP && !contents(among: operands, arguments).isEmpty ? "." : nil)
  }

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
      let base = login.isAtOtherHome ? login.folder.components[0] : "."
      let plain =
        base == "." ? login.plainFolder : BytePath(login.folder.bytes.dropFirst(base.length).drop { $0 == .slash })
      guard base == "." || !plain.isEmpty || operand.bytes.last == .slash || !arguments.isSCP else {
        throw .usage("\"\(operand)\" is not supported as a source", hint: "Give its whole path, or write \(operand)/.")
      }
      login.folder = base
      if let index = all.firstIndex(where: { $0.route?.ssh?.target == login }) {
        all[index].paths.append(plain)
      } else {
        let route = NamedPeer(name: login.name, ssh: try SSHRoute(to: login, arguments))
        all.append(RemoteSources(route: route, paths: [plain]))
      }
    }
    return all
  }
}
