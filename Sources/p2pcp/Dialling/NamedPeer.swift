import P2PSystem

/// A peer as the command line names it.
struct NamedPeer {
  /// As typed, which is all that is known of a peer that is never reached.
  let name: String
  var ssh: SSHRoute?

  init(name: String, ssh: SSHRoute? = nil) { (self.name, self.ssh) = (name, ssh) }

  init(_ word: BytePath, after option: Option, _ arguments: Arguments) throws(Failure) {
    if word.isRemotePath {
      self.init(name: String(decoding: word.bytes, as: UTF8.self), ssh: try SSHRoute(to: SSHTarget(word), arguments))
    } else {
      self.init(name: try word.text(for: option).trimmed)
    }
  }

  /// Equal for two ways of typing one peer.
  var key: BytePath {
    ssh == nil ? BytePath(name.lowercased()) : BytePath(Array(name.utf8) + (ssh?.target.folder.bytes ?? []))
  }
}
