import P2PSystem
import P2PWire
import PeerTransfer

/// `p2pcp a:src b:dst`, on the user's machine: b fetches from a one-time listener at a, and its output is shown here.
///
/// b gets a key that opens only those sources, and takes only what it has asked for. This machine joins the two logins
/// into a tunnel, for the case that neither server reaches the other.
struct ServerCopy {
  private let arguments: Arguments
  private let console: Console
  private var source: SSHRoute
  private var destination: SSHRoute
  private let typedDestination: BytePath
  private let patience: Duration?

  /// Nil for any other line.
  init?(_ line: Arguments, _ console: Console) throws(Failure) {
    guard line.isSCP, !line.has(.dir), line.operands.count > 1, line.operands.allSatisfy(\.isRemotePath),
      let last = line.operands.last
    else { return nil }
    // Each login has its own section of the config file, and the copy has both.
    let arguments = line.configured(for: line.operands)
    if let option = [Option.stdout, .interface, .perHost, .filesFrom, .checksums].first(where: arguments.has) {
      throw .usage("\(option.flag) does not apply to a copy between two servers")
    }
    guard !last.exists else {
      throw .usage("\"\(last)\" is both a path at a server, and a name here", hint: "Write ./\(last) for the one here.")
    }
    let sources = try RemoteSources.all(line.operands.dropLast(), line.configured(for: [line.operands[0]]))
    guard sources.count == 1, let route = sources[0].route?.ssh else {
      throw .usage("a copy between servers takes its sources from one login", hint: "Use a separate command for each.")
    }
    let ambiguous = AmbiguousLines(arguments)
    for word in arguments.operands.dropLast() { try ambiguous.check(source: word, isRemote: true) }
    try ambiguous.check(remoteDestination: last)
    _ = (try SendOptions(arguments), try ReceiveOptions(arguments))
    (self.arguments, self.console, typedDestination) = (arguments, console, last)
    (source, destination) = (route, try SSHRoute(to: SSHTarget(last), line.configured(for: [last])))
    (source.reads, source.login.prefersOwnRelease, destination.login.prefersOwnRelease) = (true, true, true)
    patience = try arguments.timeout(.senderTimeout)
  }

  func run() async -> ExitCode {
    let output = ErrandOutput(
      of: destination.target.host, console, title: arguments.operands[0].components.last?.description ?? "files")
    let outcome = await Result { try await promptly(grace: .milliseconds(1500)) { try await copy(showing: output) } }
    output.end()
    do { return try outcome.get() } catch {
      var failure = Failure(error)
      if failure.isInterruption { failure.hint = Hint.forCommand(Hint.resume) }
      return TransferReport(.fetcher, peer: source.target.name, console: console).finish(failure)
    }
  }

  private func copy(showing output: ErrandOutput) async throws -> ExitCode {
    let (key, timeout) = (SharedKey(), patience ?? .seconds(60))
    let errand = try await offload("list") { try SSHSetup.Errand(arguments, wantsProgress: console.showsProgress) }
    console.tellOfOmissions(arguments)
    var request = destination.request(with: key, timeout: timeout)
    request.errand = errand
    let isReached = Locked(false)
    do {
      return try await destination.withListener(request, patience: patience, console: console) { fetcher, reply in
        isReached.value = true
        fetcher.divertErrors(to: output.show)
        var request = source.request(with: key, timeout: timeout)
        request.errand = errand.forSource(calling: try await addresses(of: destination, reply))
        return try await source.withListener(request, patience: patience, console: console) { sharer, reply in
          var reply = reply
          reply.otherAddresses = try await addresses(of: source, reply)
          return try await join(fetcher, to: sharer, at: reply)
        }
      }
    } catch var failure as Failure where !isReached.value && failure.exitCode == .lost {
      failure.hint = "For a file on this machine whose name holds a colon, write ./\(typedDestination)"
      throw failure
    }
  }

  private func addresses(of route: SSHRoute, _ reply: SSHSetup.Reply) async throws -> [String] {
    guard route.allowsDirect, reply.port != 0 else { return [] }
    let own = reply.ownAddresses
    let named = try await within(.seconds(1)) { try await offload("look up", route.namedAddresses(port: reply.port)) }
    return (own + (named ?? []).filter { !own.contains($0) }).map(\.description)
  }

  private func join(_ fetcher: SSHProcess, to sharer: SSHProcess, at reply: SSHSetup.Reply) async throws -> ExitCode {
    try fetcher.child.input.write(reply.line())
    for (from, to) in [(fetcher.child, sharer.child), (sharer.child, fetcher.child)] {
      try spawn("relay") {
        let buffer = Buffer(size: 1 << 18)
        while let count = try? from.output.read(into: buffer.bytes), count > 0,
          (try? to.input.write(buffer.prefix(count).readOnly)) != nil
        {}
      }
    }
    return try await race {
      guard let code = ExitCode(rawValue: try await fetcher.ending()) else { throw try await fetcher.loss() }
      return code
    } against: {
      throw try await sharer.loss()
    }
  }
}
