import P2PSystem

extension Command {
  static let all: [Command] = [
    Command(
      "send", "Send files, folders, standard input or URLs",
      operands: Operands(synopsis: "SOURCE... --to PEER", count: 0...Int.max, completion: .file),
      options: [
        .to, .senderKey, .as, .into, .exclude, .excludeFrom, .filesFrom, .null, .checksum, .followLinks, .dryRun,
        .limit, .senderTimeout, .streams, .chunkSize, .compress, .ssh, .remoteProgram, .remoteConflict, .quiet,
        .verbose, .json,
      ], run: Send.run),
    Command(
      "recv", "Receive from any number of senders, until stopped",
      options: [
        .dir, .ownName, .port, .bind, .once, .receiverTimeout, .pair, .noPair, .receiverKey, .from, .ask, .conflict,
        .maxSize, .stdout, .noAdvertise, .noSync, .quiet, .verbose, .json,
      ], run: Receive.run),
    Command("peers", "List nearby and paired peers", options: [.wait, .watch, .json], run: Peers.run),
    Command("id", "Print the fingerprint of this machine", run: Trust.showIdentity),
    Command("pair", "Make the running receiver offer a pairing code", options: [.json], run: Trust.offerCode),
    Command(
      "trust", "Trust a key without a pairing code",
      operands: Operands(synopsis: "FINGERPRINT --name NAME", count: 1...1), options: [.peerName], run: Trust.add),
    Command(
      "forget", "Undo pairing and trust", operands: Operands(synopsis: "NAME", count: 1...1, completion: .peer),
      run: Trust.forget),
    Command(
      "keygen", "Write a new shared key", operands: Operands(synopsis: "FILE", count: 1...1, completion: .file),
      run: Trust.writeKey),
    Command(
      "partials", "List or remove unfinished transfers", options: [.partialsDir, .discard, .json], run: Partials.run),
    Command(
      "completions", "Print completions for a shell",
      operands: Operands(synopsis: "bash|zsh|fish", count: 1...1, completion: .oneOf(["bash", "zsh", "fish"])),
      run: Completions.run),
    Command(
      "help", "Describe a command", operands: Operands(synopsis: "[COMMAND]", count: 0...1, completion: .command),
      run: Help.run),
    Command(Completions.namesCommand, nil, run: Completions.listPairedNames),
    Command(SSHSetup.command, nil, run: SSHReceiver.run),
  ]

  static var listed: [Command] { all.filter { $0.summary != nil } }

  static func named(_ word: BytePath) throws(Failure) -> Command {
    if let command = all.first(where: { BytePath($0.name) == word }) { return command }
    guard word.bytes.first != .dash else {
      throw .usage("a command must come before \(word)", hint: "`p2pcp help` lists the commands.")
    }
    let guess = nearest(to: word.description, among: listed.map(\.name) + ["receive"])
    throw .usage(
      "there is no command \"\(word)\"",
      hint: guess.map { "Did you mean `p2pcp \($0 == "receive" ? "recv" : $0)`?" } ?? "`p2pcp help` lists the commands."
    )
  }
}
