import P2PSystem
import TestSupport

/// Two ends on loopback that share a key file and a working folder, each with its own home and no system bus.
///
///     let site = try Site()
///     try site.files.write("photos/a", "text")
///     let receiver = try await site.receiver()
///     try await site.send(["photos"], to: receiver.address).run().expect(0)
///     try site.expectCopy(of: "photos")
struct Site: Sendable {
  enum End: String { case sender, receiver }

  /// The working folder of both ends. The receiver's DIR is `inbox`.
  let files: Scratch
  let homes: Scratch

  init() throws {
    files = try Scratch()
    homes = try Scratch()
    // A key of its own, since the port of a receiver that has ended may go to another test's.
    try homes.write("team.key", Machine.randomBytes(32).hex + "\n")
    for end in [End.sender, .receiver] { try homes.makeFolder(end.rawValue) }
  }

  var keyFile: String { homes["team.key"] }
  func home(of end: End) -> String { homes[end.rawValue] }

  /// Any command of one end, without the key file.
  func p2pcp(_ arguments: [any Argument], at end: End = .sender) -> Command {
    Command.p2pcp(arguments).with {
      $0.folder = files.path
      $0.environment["HOME"] = home(of: end)
      $0.environment["DBUS_SYSTEM_BUS_ADDRESS"] = "unix:path=" + homes["no-bus"]
    }
  }

  /// `send --json` with the key file.
  func send(_ arguments: [any Argument], to address: String) -> Command {
    guard BothWays.isFetching else {
      return p2pcp(["send", "--json", "--key-file", keyFile, "--to", address] + arguments)
    }
    let share = BytePath(files.path).components.last!
    let words = zip([""] + arguments, arguments).map { before, argument in
      let isSource = files.exists(argument.word.description) && !["--as", "--into", "--exclude"].contains(before.word)
      return isSource ? share.appending(argument.word) : argument.word
    }
    return get(words, from: address)
  }

  /// `get --json` with the key file, into `inbox`.
  func get(_ arguments: [any Argument], from address: String) -> Command {
    p2pcp(["get", "--json", "--key-file", keyFile, "--from", address, "--dir", "inbox"] + arguments)
  }

  /// `share --json` with the key file, on a free port.
  func share(_ arguments: [String]) -> Command {
    p2pcp(["share", "--json", "--bind", "127.0.0.1", "--port", "0", "--key-file", keyFile] + arguments, at: .receiver)
  }

  func sharer(_ arguments: String...) async throws -> Receiver { try await Receiver(share(arguments)) }

  /// `recv --json` with the key file, into `inbox`, on a free port. `options` may name another folder or address.
  func recv(_ options: [String] = []) -> Command {
    if BothWays.isFetching { return share([files.path] + options.filter { !$0.hasPrefix("--allow=") }) }
    var usual = [["--bind", "127.0.0.1"], ["--port", "0"], ["--key-file", keyFile]]
    if !options.contains("--stdout") { usual.append(["--dir", "inbox"]) }
    return p2pcp(["recv", "--json"] + usual.filter { !options.contains($0[0]) }.joined() + options, at: .receiver)
  }

  func receiver(_ options: [String] = []) async throws -> Receiver { try await Receiver(recv(options)) }

  /// Runs a script that must succeed in the working folder, and returns its output.
  @discardableResult
  func shell(_ script: String) async throws -> String {
    try await Command.shell(script).with { $0.folder = files.path }.check()
  }
}

/// A `recv --json` that has begun to listen. It is killed with the last reference.
struct Receiver: Sendable {
  let process: Child
  let listening: Event
  let port: UInt16

  init(_ command: Command) async throws {
    process = try await command.start()
    listening = try await process.waitForEvent("listening")
    port = UInt16(listening.number("port") ?? 0)
  }

  var address: String { "127.0.0.1:\(port)" }
}
