import P2PSystem
import P2PWeb

extension Command {
  static let all: [Command] = [
    Command(
      "send", "Send files, folders, standard input or URLs",
      operands: Operands(synopsis: "SOURCE... --to PEER", count: 0...Int.max, completion: .file),
      options: [.to, .peersFrom, .noForward, .senderKey, .bothWays, .as, .into, .exec] + choosing + [
        .follow, .backupDir, .remoteConflict,
      ] + tuning
        + reaching + showing + configuring, run: Send.run),
    Command(
      "get", "Fetch what a peer shares, or files through ssh",
      operands: Operands(synopsis: "[PATH...] --from PEER", count: 0...Int.max, completion: .folder),
      options: [.source, .senderKey, .dir, .perHost, .as, .into] + choosing
        + [.backupDir, .conflict, .maxSize, .chmod, .onReceive, .stdout, .noSync] + tuning + reaching + showing
        + configuring,
      run: Get.run),
    Command(
      "ls", "List what a peer shares", operands: Operands(synopsis: "[PATH] --from PEER", count: 0...1),
      options: [.source, .senderKey, .recursive, .long] + reaching + [.json] + configuring, run: List.run),
    Command(
      "recv", "Receive from any number of senders, until stopped",
      operands: Operands(synopsis: "[DIR]", count: 0...1, completion: .folder),
      options: [.dir, .defaultDir, .mkpath] + listening + [
        .bothWays, .from, .ask, .conflict, .backupDir, .allow, .perSender, .chmod, .onReceive, .maxSize, .stdout,
        .noSync, .share, .snapshot, .keep, .noNotify,
      ] + sharing + browsers + showing + configuring, run: Listen.receive),
    Command(
      "share", "Let peers list and fetch files, until stopped",
      operands: Operands(synopsis: "PATH...", count: 1...Int.max, completion: .file),
      options: listening + sharing + [.allow] + browsers + showing + configuring, run: Listen.share),
    Command(
      "relay", "Connect machines on different networks, until stopped",
      options: [.tokenFile, .relayPort, .bind, .roomLimit] + showing + configuring, run: RunRelay.run),
    Command("status", "Show what the running receiver is doing", options: [.json], run: ShowStatus.run),
    Command(
      "verify", "Compare a copy with its source, reading both from the disk",
      operands: Operands(synopsis: "SOURCE... DEST", count: 0...Int.max, completion: .file),
      options: [
        .to, .source, .dir, .senderKey, .as, .into, .exclude, .excludeFrom, .include, .gitignore, .filesFrom, .null,
        .minAge, .oneFileSystem, .followLinks, .perms, .archive, .numericIDs, .delete, .checksum, .checksums,
        .snapshot, .keep,
      ] + reaching + showing + configuring, ownHelp: Verify.help, run: Verify.run),
    Command(
      SSHSetup.newestCommand, "List the snapshots in a folder",
      operands: Operands(synopsis: "DIR", count: 1...1, completion: .folder), options: reaching + [.json] + configuring,
      run: SnapshotList.run),
    Command(
      "serve-ssh", "Restrict an ssh key to one folder, in authorized_keys",
      operands: Operands(synopsis: "DIR", count: 1...1, completion: .folder),
      options: [.readOnly, .writeOnly, .allow, .conflict, .backupDir, .chmod, .maxSize, .snapshot, .keep],
      run: ServeSSH.run),
    Command(
      "peers", "List nearby and paired peers", options: [.wait, .watch, .interface, .json] + configuring, run: Peers.run
    ),
    Command("id", "Print the fingerprint of this machine", run: Trust.showIdentity),
    Command(
      "pair", "Make the running receiver offer a pairing code", options: [.peerName, .bothWays, .json] + configuring,
      run: Trust.offerCode),
    Command(
      "trust", "Allow a peer to send and receive, without a code",
      operands: Operands(synopsis: "NAME | FINGERPRINT --name NAME", count: 1...1, completion: .peer),
      options: [.peerName], run: Trust.add),
    Command(
      "forget", "Unpair a machine", operands: Operands(synopsis: "NAME", count: 1...1, completion: .peer),
      run: Trust.forget),
    Command(
      "keygen", "Make a shared key for scripts, or a token for a relay",
      operands: Operands(synopsis: "FILE", count: 1...1, completion: .file),
      run: Trust.writeKey),
    Command(
      "partials", "List or remove unfinished transfers", options: [.partialsDir, .discard, .json] + configuring,
      run: Partials.run),
    Command(
      "backups", "List, restore or remove the files that were replaced",
      options: [.partialsDir, .restore, .discardBackups, .olderThan, .backupsIn, .json] + configuring, run: Backups.run),
    Command(
      "completions", "Print completions for a shell",
      operands: Operands(synopsis: "bash|zsh|fish", count: 1...1, completion: .oneOf(["bash", "zsh", "fish"])),
      run: Completions.run),
    Command(
      "help", "Describe a command",
      operands: Operands(synopsis: "[COMMAND | copy]", count: 0...1, completion: .command),
      run: Help.run),
    Command(Completions.namesCommand, nil, run: Completions.listPairedNames),
    Command(SSHSetup.command, nil, run: SSHReceiver.run),
    Command(PictureScaler.command, nil, operands: Operands(count: 1...1)) { arguments, _ in
      try Int32(arguments.operands[0].description).map(PictureScaler.run) == true ? .success : .failed
    },
  ]

  private static let choosing: [Option] = [
    .exclude, .excludeFrom, .include, .gitignore, .filesFrom, .null, .minAge, .oneFileSystem, .followLinks, .checksum,
    .update, .perms, .archive, .numericIDs, .delete, .maxDelete, .allowEmpty, .mkpath, .dryRun, .snapshot, .keep,
    .checksums, .removeSource,
  ]
  private static let tuning: [Option] = [.limit, .streams, .chunkSize, .compress]
  private static let reaching: [Option] = [
    .interface, .senderTimeout, .ssh, .remoteProgram, .noInstall, .sudo, .noDirect, .remotePort,
  ]
  private static let listening: [Option] = [
    .ownName, .port, .bind, .interface, .once, .receiverTimeout, .pair, .noPair, .receiverKey, .noAdvertise, .relay,
    .relayToken,
  ]
  private static let browsers: [Option] = [.web, .webPort, .webCertificate, .webKey]
  static let sharing: [Option] = [.with, .exclude, .excludeFrom, .include, .limit]
  private static let showing: [Option] = [.quiet, .verbose, .json]

  private static let configuring: [Option] = [.config, .noConfig]

  var listens: Bool { options.contains(.port) }
  /// Under sudo, these are about the system service.
  var concernsService: Bool { ["status", "pair", "trust", "forget", "peers", "id"].contains(name) }

  static var listed: [Command] { all.filter { $0.summary != nil } }

  /// The command that a line in scp's spelling stands for, if it is one.
  static func implied(by words: [BytePath]) -> Command? {
    guard !all.contains(where: { BytePath($0.name) == words.first }),
      !words.contains(where: { $0 == "--to" || $0 == "--from" })
    else { return nil }
    guard words.contains(where: \.isRemotePath) else { return isLocalCopy(words) ? try? named("send") : nil }
    let parsed = ["get", "send"].lazy.compactMap { try? Arguments(typed: words[...], for: named($0), isSCP: true) }
      .first
    let operands = parsed?.operands ?? words.filter { $0.bytes.first != .dash }
    // On a line that cannot be parsed, the value of an option may come before the first operand.
    let sources = parsed == nil ? operands.dropLast() : operands.prefix(1)
    let isSendsOwn = words.contains { $0 == "--exec" || $0.bytes.starts(with: "--exec=".utf8) }
    let fetches = !isSendsOwn && (operands.count == 1 || sources.contains { $0.isRemotePath && !$0.exists })
    return try? named(fetches ? "get" : "send")
  }

  /// A first word that could be a command is a source only if it exists, and a command may also follow its options.
  private static func isLocalCopy(_ words: [BytePath]) -> Bool {
    let parsed = try? Arguments(typed: words[...], for: named("send"), isSCP: true)
    let operands = parsed?.operands ?? words.filter { $0.bytes.first != .dash }
    let hasOtherSource = parsed?.has(.filesFrom) == true || parsed?.has(.exec) == true
    guard let first = operands.first, operands.count > 1 || hasOtherSource else { return false }
    let mayBeCommand = !first.isEmpty && first.description.allSatisfy(\.isLetter) && !hasOtherSource
    return !mayBeCommand || first.exists || first != words[0] && likeliest(for: first) == nil
  }

  /// The command that a word which is none was most likely meant as.
  static func likeliest(for word: BytePath) -> String? {
    let synonyms = ["receive": "recv", "fetch": "get", "pull": "get", "list": "ls", "serve": "share"]
    return nearest(to: word.description, among: listed.map(\.name) + Array(synonyms.keys)).map { synonyms[$0] ?? $0 }
  }

  static func named(_ word: BytePath) throws(Failure) -> Command {
    if let command = all.first(where: { BytePath($0.name) == word }) { return command }
    guard word.bytes.first != .dash else {
      throw .usage(
        "a command must come before \(word), unless you give a source and a destination",
        hint: "`p2pcp help` lists the commands.")
    }
    guard !word.exists else {
      throw .usage(
        "there is no command \"\(word)\", and a copy needs a destination",
        hint: "To copy it, write `p2pcp send FILE --to PEER`, `p2pcp FILE host:dir` or `p2pcp FILE DIR`.")
    }
    guard !Help.copyTopics.contains(word.description) else {
      throw .usage(
        "there is no command \"\(word)\"", hint: "Leave it out: `p2pcp SOURCE... DEST`. `p2pcp help copy` has more.")
    }
    throw .usage(
      "there is no command \"\(word)\", and no file of that name",
      hint: likeliest(for: word).map { "Did you mean `p2pcp \($0)`?" } ?? "`p2pcp help` lists the commands.")
  }
}
