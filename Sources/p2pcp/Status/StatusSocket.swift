import P2PSecurity
import P2PSystem

/// How `p2pcp status` reaches a listener: a socket in the home, which gives one answer to each connection and takes
/// nothing.
struct StatusSocket {
  /// Both forms of what a listener is doing.
  struct Answer {
    var sentences: [String] = []
    var events: [String] = []
  }

  static let patience = Duration.seconds(2)
  private static let largestAnswer = 4 << 20
  /// Machines may share a home, and each sees the others' sockets as dead.
  private static let mark = Array(BytePath(Machine.hostName).bytes.filter { $0 != .slash }) + Array("@".utf8)

  private let socket: Socket
  private let path: BytePath

  /// It blocks.
  init(in home: Home) throws {
    _ = Self.connect(in: home)
    let name = BytePath(Self.mark + Machine.randomBytes(4).hex.utf8)
    socket = try Socket(listeningPrivatelyAs: name, in: Self.folder(in: home))
    path = Self.folder(in: home).appending(name)
  }

  func serve(_ answer: @escaping @Sendable () -> Answer) throws {
    try spawn("status") { [socket] in
      while socket.wait(until: .readable, by: .never) {
        do { if let asker = try socket.accept() { try Self.send(answer(), to: asker) } } catch {
          // The asker has left, or descriptors have run out.
          Machine.sleep(.milliseconds(10))
        }
      }
    }
  }

  func close() { try? LinuxHandle.workingFolder.remove(path) }

  /// To each listener of this machine with that home. It removes what killed ones have left, and it blocks.
  static func connect(in home: Home) -> [Socket] {
    let (folder, disk) = (folder(in: home), LinuxHandle.workingFolder)
    var sockets: [Socket] = []
    guard let listing = try? disk.open(folder, .folder(following: false)) else { return [] }
    try? listing.forEachName { name in
      guard name.bytes.starts(with: mark), try listing.status(of: name.path)?.kind == .special else { return }
      do throws(SystemError) { sockets.append(try Socket(connectingTo: name.path, in: folder)) } catch {
        if error == .connectionRefused { try? listing.remove(name.path) }
      }
    }
    return sockets
  }

  /// Nil if no whole answer has come in time. It blocks.
  static func receive(from listener: Socket, by deadline: Instant) -> Answer? {
    var text: [UInt8] = []
    let buffer = Buffer(size: 1 << 16)
    while text.suffix(2) != [.newline, .newline] {
      guard text.count < largestAnswer, listener.wait(until: .readable, by: deadline),
        let count = try? listener.receive(into: buffer.bytes)
      else { return nil }
      text += buffer.prefix(count)
    }
    // Under sudo, the words are another account's.
    let lines = text.split(separator: .newline).map { printable($0) }
    return Answer(
      sentences: lines.filter { $0.first == " " }.map { String($0.dropFirst()) },
      events: lines.filter { $0.first == "{" })
  }

  /// A sentence stands behind a space, and an empty line is the end.
  private static func send(_ answer: Answer, to asker: Socket) throws {
    var rest = Array(((answer.sentences.map { " " + $0 } + answer.events).joined(separator: "\n") + "\n\n").utf8)[...]
    let deadline = Instant.now + patience / 4
    while !rest.isEmpty, asker.wait(until: .writable, by: deadline) {
      rest = rest.dropFirst(try rest.withUnsafeBytes { try asker.send($0) })
    }
  }

  private static func folder(in home: Home) -> BytePath { home.path.appending("listeners") }
}
