import P2PSystem
import P2PWire

/// The configuration folder, with this machine's identity and its list of peers.
///
/// A file that cannot be understood is an error, and is never replaced.
package struct Home: Sendable {
  package let path: BytePath
  /// It is the command's by default, and was not named by an application.
  private let isCommands: Bool

  /// Without a path: `$P2PCP_HOME`, else `$XDG_CONFIG_HOME/p2pcp`, else `~/.config/p2pcp`. Touches no disk.
  package init(path: BytePath?) throws {
    isCommands = path == nil
    guard let path = path ?? Self.usualPath(environment: Machine.environment, userHome: Machine.home) else {
      throw SecurityError.unusableHome("this user has no home folder to keep an identity in")
    }
    self.path = path
  }

  package static func usualPath(environment: (String) -> BytePath?, userHome: @autoclosure () -> BytePath?) -> BytePath?
  {
    environment("P2PCP_HOME")
      ?? (environment("XDG_CONFIG_HOME") ?? userHome()?.appending(".config"))?.appending("p2pcp")
  }

  package var hasIdentity: Bool { (try? LinuxHandle.workingFolder.status(of: file(Identity.format))) != nil }

  /// Made on first use. Processes that race for it all get the same one.
  package func identity() throws -> Identity {
    if let identity = try storedIdentity() { return identity }
    return try changing {
      if let identity = try storedIdentity() { return identity }
      let identity = Identity()
      try writing { try file(Identity.format).replacePrivateFile(with: identity.text) }
      return identity
    }
  }

  /// Made on first use, and again only once it has expired, so that a browser warns about it only once.
  package func webCertificate() throws -> WebCertificate {
    let file = file(WebCertificate.format)
    func stored() throws -> WebCertificate? {
      let certificate = try read(WebCertificate.format).map { try WebCertificate(parsing: $0, subject: "\(file)") }
      return certificate?.hasExpired == false ? certificate : nil
    }
    if let certificate = try stored() { return certificate }
    return try changing {
      if let certificate = try stored() { return certificate }
      let text = try WebCertificate.makeSelfSigned()
      try writing { try file.replacePrivateFile(with: text) }
      return try WebCertificate(parsing: text, subject: "\(file)")
    }
  }

  /// Read afresh, so that a running receiver sees what other commands have changed.
  package func peers() throws -> PeerList {
    let (list, readers, relays) = (PeerList.format, PeerList.readersFormat, PeerList.relaysFormat)
    var peers = try read(list).map { try PeerList(parsing: $0, subject: "\(file(list))") } ?? PeerList()
    if let text = try read(readers) { peers = try peers.addingReaders(parsing: text, subject: "\(file(readers))") }
    if let text = try read(relays) { peers = try peers.addingRelays(parsing: text, subject: "\(file(relays))") }
    if let text = try read(PeerList.listenersFormat) {
      peers = try peers.addingListenerNames(parsing: text, subject: "\(file(PeerList.listenersFormat))")
    }
    return peers
  }

  /// Runs `change` once, while no other thread or process can change the list, and stores the result if it differs.
  @discardableResult
  package func updatePeers<Result>(_ change: (inout PeerList) throws -> Result) throws -> Result {
    try changing {
      let before = try peers()
      var after = before
      let result = try change(&after)
      if isCommands { try noteOwnPeers(changingFrom: before, to: after) }
      try store(after, over: before)
      return result
    }
  }

  /// Only while `changing`.
  func store(_ peers: PeerList, over former: PeerList) throws {
    let files = [
      (PeerList.format, \PeerList.text), (PeerList.readersFormat, \.readersText), (PeerList.relaysFormat, \.relaysText),
      (PeerList.listenersFormat, \.listenersText),
    ]
    for (format, text) in files {
      guard case let new = peers[keyPath: text], new != former[keyPath: text] else { continue }
      guard new.count <= format.largest else { throw SecurityError("\(file(format)) is full", hint: Hint.forgetSome) }
      try writing { try file(format).replacePrivateFile(with: new) }
    }
  }

  /// A role that only one thread or process has at a time, for as long as this lives.
  package final class Claim: Sendable {
    private let file: any Handle

    fileprivate init(_ file: any Handle) { self.file = file }

    /// Closing is not enough: a child process that is just being started shares the handle, and so its lock.
    deinit { _ = try? file.lock(byte: 0, .none, wait: false) }
  }

  /// Nil if somebody else has the role.
  package func claim(_ role: String) throws -> Claim? {
    let file = try openShared(BytePath(role + ".lock"))
    return try writing { try file.lock(byte: 0, .exclusive, wait: false) } ? Claim(file) : nil
  }

  /// Opens a private file for reading, writing and locking. Makes it, and the folder, if need be.
  func openShared(_ name: BytePath) throws -> any Handle {
    try writing { try path.openPrivateFile(named: name) }
  }

  /// Reports a failed system call as a home that cannot be written.
  func writing<Result>(_ body: () throws -> Result) throws -> Result {
    do {
      return try body()
    } catch let error as SystemError {
      throw SecurityError.unusableHome("cannot write to \(path): \(error)")
    }
  }

  func file(_ format: StoredFormat) -> BytePath { path.appending(BytePath(format.kind)) }

  /// The lock is a file of its own because the others are replaced, and a lock would stay with the old one.
  func changing<Result>(_ body: () throws -> Result) throws -> Result {
    try writing { try openShared("lock").takingTurns { Swift.Result(catching: body) } }.get()
  }

  func storedIdentity() throws -> Identity? {
    try read(Identity.format).map { try Identity(parsing: $0, subject: "\(file(Identity.format))") }
  }

  /// Nil if there is no such file. Stops one byte past the format's limit.
  func read(_ format: StoredFormat) throws -> [UInt8]? {
    let (disk, file) = (LinuxHandle.workingFolder, file(format))
    do {
      guard try disk.status(of: file) != nil else { return nil }
    } catch {
      if error == .notAFolder { return nil }
      throw SecurityError.unusableHome("cannot open \(path): \(error)")
    }
    do {
      let handle = try disk.open(file, .read(following: true))
      return try handle.read(Int(min(handle.status().size, UInt64(format.largest))) + 1, at: 0)
    } catch {
      throw SecurityError("cannot read \(file): \(error)")
    }
  }
}

extension Handle {
  /// Runs `body` while no other handle of this file does. A holder that was stopped does not hold us up for ever.
  func takingTurns<Result>(_ body: () throws -> Result) throws -> Result {
    let deadline = Instant.now + .seconds(30)
    while try !lock(byte: 0, .exclusive, wait: false) {
      guard Instant.now < deadline else {
        throw SecurityError(
          "another p2pcp has kept the configuration locked for 30 s", hint: "Resume or end it, and try again.")
      }
      Machine.sleep(.milliseconds(2))
    }
    defer { _ = try? lock(byte: 0, .none, wait: false) }
    return try body()
  }
}
