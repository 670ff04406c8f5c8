import P2PSystem
import P2PWire
import PeerTransfer

extension SSHSetup.Errand {
  /// These are about this machine, or about the logins.
  private static let leftOut: [Option] =
    [
      .ssh, .remoteProgram, .noInstall, .sudo, .senderKey, .config, .noConfig,
    ] + Option.patterns

  /// These are no business of the source's.
  private static let destinationsOwn: [Option] = [.onReceive, .backupDir, .into]

  /// It reads the files of patterns, and so blocks.
  init(_ arguments: Arguments, wantsProgress: Bool) throws {
    var words = arguments.given.filter { !Self.leftOut.contains($0.option) }.map { option, value in
      Array(option.flag.utf8) + (option.placeholder == nil ? [] : "=".utf8 + Array(value.bytes))
    }
    let sources = try RemoteSources.all(arguments.operands.dropLast(), arguments).flatMap(\.paths)
    words += try arguments.patterns(for: sources).filter { $0.first != UInt8(ascii: "#") }.map {
      "--exclude=".utf8 + Array($0)
    }
    // A dry run lists its entries only without JSON.
    if wantsProgress, !arguments.has(.dryRun) { words.append(Array(Option.json.flag.utf8)) }
    words += (["--"] + arguments.operands.dropLast()).map { Array($0.bytes) }
    self.init(
      words: words.map(\.hex), isRsync: arguments.borrowed.isRsync,
      archiveParts: arguments.borrowed.archiveParts.rawValue, verifies: arguments.verifies)
  }

  /// For the source, which calls the destination at one of `addresses`.
  func forSource(calling addresses: [String]) -> Self {
    let starts = Self.destinationsOwn.map { "\($0.flag)=".utf8.hex }
    return Self(
      words: words.filter { !starts.contains(where: $0.hasPrefix) }, isRsync: isRsync, archiveParts: archiveParts,
      verifies: verifies, addresses: addresses)
  }

  /// With the sources as the only operands.
  func arguments(as get: Command) throws(Failure) -> Arguments {
    var arguments = try Arguments(parsing: words.compactMap(BytePath.init(hex:))[...], for: get, isSCP: true)
    arguments.borrowed = BorrowedOptions(isRsync: isRsync, archiveParts: NotKept(rawValue: archiveParts))
    arguments.verifies = verifies == true
    return arguments
  }

  /// As `LoginShare.only`.
  func wants(as get: Command) throws -> (paths: [BytePath], name: BytePath?, options: SendOptions) {
    let arguments = try arguments(as: get)
    guard !arguments.has(.excludeFrom) else {
      throw Failure.usage("a copy between two servers cannot read patterns from a file at a server")
    }
    var options = try SendOptions(arguments)
    try options.readPatterns(arguments)
    let name = RemoteSources.newName(for: arguments.operands, arguments)
    return (try RemoteSources.all(arguments.operands, arguments).flatMap(\.paths), name, options)
  }
}
