import P2PSystem

/// A peer as the command line names it.
struct NamedPeer {
  /// As typed, which is all that is known of a peer that is never reached.
  let name: String
  var ssh: SSHRoute?
  var local: LocalRoute?

  init(name: String, ssh: SSHRoute? = nil) { (self.name, self.ssh) = (name, ssh) }

  init(_ word: BytePath, after option: Option, _ arguments: Arguments) throws(Failure) {
    if word.isRemotePath {
      self.init(name: String(decoding: word.bytes, as: UTF8.self), ssh: try SSHRoute(to: SSHTarget(word), arguments))
    } else if word.isLocalPath, option == .to {
      try self.init(folder: word, arguments)
    } else {
      self.init(name: try word.text(for: option).trimmed)
    }
  }

  init(folder: BytePath, _ arguments: Arguments) throws(Failure) {
    // "Sent to beta" would pass for a machine.
    let isBareWord = !folder.isLocalPath && !folder.bytes.contains(.slash)
    self.init(name: (isBareWord ? "./" : "") + String(decoding: folder.bytes, as: UTF8.self))
    local = try LocalRoute(to: folder.expandingHome, arguments)
  }

  /// A receiver that runs by itself, and so has its own options and needs a key.
  var isReceiver: Bool { ssh == nil && local == nil }

  /// Equal for two ways of typing one peer.
  var key: BytePath {
    if let folder = local?.folder { return (try? folder.resolved()) ?? folder }
    return ssh == nil ? BytePath(name.lowercased()) : BytePath(Array(name.utf8) + (ssh?.target.folder.bytes ?? []))
  }
}
